"""Inputs and results of the VPA steps. Open workflows hold them, so add fields with defaults.

An `alias` is the name under which a field is stored.
"""

from dataclasses import dataclass, field, replace

from activities.key import Key
from podfit.api.base import Json
from podfit.api.hpa import Hpa
from podfit.api.vpa import Flavor, Vpa
from podfit.kube.events import About, Event
from podfit.rules.katalyst.upkeep import Upkeep
from podfit.rules.model.context import VpaContext
from podfit.rules.model.gates import Reading
from podfit.rules.model.plan import Plan, Step, Tally, add_tallies


@dataclass(frozen=True, kw_only=True)
class FetchRequest:
    key: Key
    urgent: bool = False
    """A pod is being harmed, so its requests go ahead of those that wait for the client's rate limit."""


@dataclass(frozen=True, kw_only=True)
class Fetched:
    context: VpaContext | None = field(default=None, metadata={"alias": "subject"})
    """None when the VPA is gone."""
    upkeep: Upkeep = field(default_factory=Upkeep)
    hpas: list[str] = field(default_factory=list)
    """Those that may have to be converted or restored."""


@dataclass(frozen=True, kw_only=True)
class UpkeepRequest:
    key: Key
    version: str
    upkeep: Upkeep


@dataclass(frozen=True, kw_only=True)
class UpkeepResult:
    version: str
    """The VPA's, afterwards."""
    refusal: str = ""
    problem: str = ""
    """Why the links have to be tried again."""


@dataclass(frozen=True, kw_only=True)
class ListRequest:
    context: VpaContext = field(metadata={"alias": "subject"})
    urgent: bool = False


@dataclass(frozen=True, kw_only=True)
class Listed:
    count: int = 0
    handle: str = ""
    """Under which the worker keeps the pods."""
    token: str = ""
    """Only in the histories of earlier releases, where another page follows."""


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    context: VpaContext = field(metadata={"alias": "subject"})
    listed: Listed
    readings: list[Reading] | None = None
    urgent: bool = False
    flapping: bool = field(default=False, metadata={"alias": "restless"})


@dataclass(frozen=True, kw_only=True)
class Planned:
    plan: Plan = field(default_factory=Plan)
    at: float = 0
    intent: str = ""
    resource_lists: Json = field(default_factory=dict)
    """The lists of a Katalyst VPA's status whose `current` has changed."""
    resource_lists_after: Json | None = None
    """Likewise once every step is done, if there are any. Writing these saves a second pass."""
    more: bool = False
    """The plan had more steps than a payload holds, so another pass has to follow."""


@dataclass(frozen=True, kw_only=True)
class VpaHandle:
    flavor: Flavor
    namespace: str
    name: str
    uid: str
    version: str

    @staticmethod
    def of(vpa: Vpa, version: str = "") -> "VpaHandle":
        version = version or vpa.version
        return VpaHandle(flavor=vpa.flavor, namespace=vpa.namespace, name=vpa.name, uid=vpa.uid, version=version)

    @property
    def about(self) -> About:
        return About(self.flavor.kind, self.namespace, self.name, self.uid)


@dataclass(frozen=True, kw_only=True)
class HpaRequest:
    key: Key
    context: VpaContext | None = field(metadata={"alias": "subject"})
    listed: Listed
    names: list[str]


@dataclass(frozen=True, kw_only=True)
class Tended:
    hpas: list[Hpa] = field(default_factory=list)
    """As they are afterwards."""
    unsent: list[Event] = field(default_factory=list)
    problem: str = ""
    """Why it has to be tried again."""

    def applied_to(self, context: VpaContext) -> VpaContext:
        fresh = {each.name: each for each in self.hpas}
        hpas = [fresh.get(each.name, each) for each in context.surroundings.hpas]
        return replace(context, surroundings=replace(context.surroundings, hpas=hpas))


@dataclass(frozen=True, kw_only=True)
class StateRequest:
    vpa: VpaHandle
    plan: Plan
    replaces: str | None = None
    """The state as it was read, or empty. Given for a flapping VPA, whose version is outdated as soon as it is read."""
    urgent: bool = False


@dataclass(frozen=True, kw_only=True)
class Batch:
    vpa: VpaHandle
    intent: str
    """What the VPA asked for when the steps were planned."""
    planned_at: float
    steps: list[Step]
    observed_at: float = 0
    """When the bridge saw the change behind this pass."""
    flapping: bool = field(default=False, metadata={"alias": "restless"})
    """Its target is rewritten all the time, and `intent` leaves that out."""
    retries: int = 0
    """How many passes in a row have failed on some pod."""


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    outdated: bool = False
    """It stopped, or never began, because the plan no longer holds."""
    done: Tally = field(default_factory=dict)
    """By the steps' reasons."""
    failed: dict[str, str] = field(default_factory=dict)
    """By pod, the reason. Every other pod of the batch is done."""
    failures: Tally = field(default_factory=dict)
    retry_after: float = 0
    unsent: list[Event] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Report:
    context: VpaContext = field(metadata={"alias": "subject"})
    version: str
    planned: Planned = field(default_factory=Planned)
    done: Tally = field(default_factory=dict)
    failures: Tally = field(default_factory=dict)
    failure: str = ""
    """Why a whole step could not be done."""
    unsent: list[Event] = field(default_factory=list)
    """Events of earlier steps and passes that have yet to be published."""

    def with_plan(self, planned: Planned) -> "Report":
        return replace(self, planned=replace(planned, plan=replace(planned.plan, steps=[])))

    def with_results(self, results: list[BatchResult], unsent: list[Event]) -> "Report":
        done, failures = add_tallies(each.done for each in results), add_tallies(each.failures for each in results)
        return replace(self, done=done, failures=failures, unsent=unsent)


@dataclass(frozen=True, kw_only=True)
class Reported:
    unsent: list[Event] = field(default_factory=list)
    problem: str = ""
    """Why it has to be tried again."""
