"""The planner's result. It travels in Temporal payloads, so a new field needs a default."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from podfit.api.base import Json
from podfit.api.size import Resource, Size, Sizes
from podfit.rules.model.gates import Probe
from podfit.rules.model.reasons import STEPS, Obstacle, Reason


class Action(StrEnum):
    RESIZE = "resize"
    EVICT = "evict"
    ANNOTATE = "annotate"
    """Ask with Katalyst's annotations."""
    NOTE = "note"
    """Only bring the pod's record up to date."""


class Phase(StrEnum):
    STEADY = "Steady"
    TRYING = "Trying"
    WATCHING = "Watching"
    RESTORING = "Restoring"


class ContainerChange(NamedTuple):
    name: str
    size: Size
    """Only the values that change."""
    sidecar: bool = False


class Step(NamedTuple):
    """What to do to one pod."""

    action: Action
    pod: str
    uid: str
    version: str
    reason: Reason
    """One of `STEPS`, unless it is only a note."""
    disruptive: bool = False
    containers: tuple[ContainerChange, ...] = ()
    annotations: dict[str, str | None] | None = None
    annotate_first: bool = False
    """The annotations must be there before the pod changes. Only an answer to harm goes on without them."""
    refusal_record: str = ""
    """The pod's record to store, with the cause added, if the API server refuses."""
    message: str = ""
    """For the pod's event."""
    cuts: bool = False
    budgets: tuple[str, ...] = ()
    """The PodDisruptionBudgets in which it needs room."""

    def resize_patch(self) -> Json:
        spec: Json = {}
        for change in self.containers:
            container: Json = {"name": change.name, "resources": change.size.to_resources()}
            spec.setdefault("initContainers" if change.sidecar else "containers", []).append(container)
        return spec


class Adjusted(NamedTuple):
    """One line of the answer to "why this size"."""

    by: str
    container: str
    resource: Resource
    before: Size
    after: Size
    reason: Reason | None
    detail: str
    until: float | None


class Verdict(NamedTuple):
    pod: str
    reason: Reason
    detail: str
    wanted: Sizes | None
    trail: tuple[Adjusted, ...] = ()
    recommended: Sizes | None = None
    """Its target, before anything holds it back."""


class Count(NamedTuple):
    pods: int
    example: str = ""
    """One pod's name and detail."""


Tally = dict[Reason, Count]


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for reason, count in (item for tally in tallies for item in tally.items()):
        before = total.get(reason, Count(0))
        total[reason] = Count(before.pods + count.pods, before.example or count.example)
    return dict(sorted(total.items()))


def with_failures(planned: Tally, failures: Tally) -> Tally:
    """Counts the pods whose step failed under the cause instead."""
    tally, failed = dict(planned), sum(count.pods for count in failures.values())
    for reason in STEPS:
        count = tally.pop(reason, Count(0))
        if count.pods > failed:
            tally[reason] = Count(count.pods - failed, count.example)
        failed = max(failed - count.pods, 0)
    return add_tallies([tally, failures])


def only(tally: Tally, reasons: Iterable[Reason]) -> Tally:
    return {reason: tally[reason] for reason in sorted(tally.keys() & set(reasons))}


def describe_tally(tally: Tally, *, examples: bool = False) -> str:
    return ", ".join(
        f"{count.pods} {reason}" + (f" ({count.example})" if examples and count.example else "")
        for reason, count in tally.items()
    )


class Notice(NamedTuple):
    """Becomes an event on the VPA, once for as long as it stands."""

    key: str
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True, kw_only=True)
class Plan:
    steps: list[Step] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    """One for each pod. Left out of payloads, where the tally is enough."""
    tally: Tally = field(default_factory=dict)
    hold: Reason | None = None
    """Why the whole VPA changes nothing, if so."""
    hold_detail: str = ""
    state: str | None = None
    """The state annotation to store before acting: None if unchanged."""
    fingerprint: str = ""
    """Names the state without its clocks, so that two plans can be told to be the same."""
    trouble: Obstacle | None = None
    """What an operator has to know first: pods that suffer, a rollback, or what blocks the VPA."""
    refused: Obstacle | None = None
    """What the API server answered when such steps were last tried."""
    phase: Phase = Phase.STEADY
    notices: list[Notice] = field(default_factory=list)
    """Those not yet reported."""
    standing: list[Notice] = field(default_factory=list)
    """Reported or not. Left out of payloads."""
    rollout: str = ""
    """The stage and its counts, while there is one."""
    look_again_at: float | None = None
    stay_open: bool = False
    """Whether the workflow itself should keep the timer for `look_again_at`."""
    probe: Probe | None = None
    """What to ask Prometheus before planning again. Without its readings the watch does not end."""
    too_large: bool = False
    """The VPA has more pods than podfit plans for."""

    def describe(self) -> str:
        counts = describe_tally(self.tally) or "no pods"
        counts = f"{self.rollout}; {counts}" if self.rollout else counts
        return f"{self.trouble.reason}: {counts}. {self.trouble.detail}" if self.trouble else counts
