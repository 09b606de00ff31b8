"""What podfit would recommend for a workload if it had the label: the rule behind `podfit scan`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from podfit.api.advised import Entry, summarize_advised
from podfit.api.hpa import Hpa
from podfit.api.pod import Pod
from podfit.api.records.state import VpaState
from podfit.api.size import RESOURCES, UNSET, Peak, Resource, Size, format_amount
from podfit.api.times import format_duration, format_time
from podfit.api.vpa import Flavor
from podfit.api.workload import Workload
from podfit.rules.advice.advisor import Advisor, Trouble
from podfit.rules.advice.entry import Doubt, doubt_about, is_often_throttled
from podfit.rules.advice.history import History
from podfit.rules.advice.memory import GROWS_AT, KILL_COUNTS_SECONDS
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.advice.roster import Member, roster_with, unboosted
from podfit.rules.model.limits import sized_apart
from podfit.rules.onboarding.generated import Choice, OnboardingOptions, new_vpa
from podfit.rules.savings.prices import Requests
from podfit.rules.sizing.runtimes import describe, with_room_for

KNOWN_PEAK = "KnownPeak"


class Risk(StrEnum):
    OOM_KILLED = "OOMKilled"
    THROTTLED = "Throttled"
    NO_REQUESTS = "NoRequests"


class Remark(NamedTuple):
    reason: str
    message: str


class Evidence(NamedTuple):
    """What a source has of one container."""

    history: History | None = None
    trouble: Trouble | None = None
    killed_at: int = 0
    """In a pod that may be gone, so that the memory which it had is not known."""
    days: Sequence[tuple[float, float, float]] = ()
    """Times, with the cores of a busiest hour and the highest bytes."""


@dataclass(frozen=True, kw_only=True)
class ContainerFinding:
    name: str
    current: Size
    """What most of its pods have."""
    recommended: Size | None
    """None where the data does not suffice."""
    estimate: Size | None
    """From whatever usage there is, before doubt or an HPA holds it."""
    peak: Peak = field(default_factory=Peak)
    pods: int
    requested: Requests
    seconds: float
    risks: list[Remark]
    remarks: list[Remark]

    def saved_at(self, size: Size | None) -> Requests:
        """A request that stays as most pods have it saves nothing, whatever the others have."""
        saved = self.requested.minus(Requests.of(size or UNSET, self.pods))
        moves = (size is not None and size.request(each) != self.current.request(each) for each in RESOURCES)
        return Requests(*(amount * moved for amount, moved in zip(saved, moves, strict=True)))


@dataclass(frozen=True)
class Finding:
    workload: Workload
    pods: int
    containers: list[ContainerFinding]
    problem: str = ""

    @property
    def requested(self) -> Requests:
        return Requests.total(each.requested for each in self.containers)

    @property
    def saved(self) -> Requests:
        return Requests.total(each.saved_at(each.recommended) for each in self.containers)

    @property
    def unconfirmed(self) -> Requests:
        """What the estimates would save where there is no recommendation."""
        return Requests.total(each.saved_at(each.estimate) for each in self.containers if not each.recommended)

    @property
    def is_advised(self) -> bool:
        return any(each.recommended for each in self.containers)

    @property
    def risks(self) -> list[Remark]:
        return [risk for each in self.containers for risk in each.risks]

    @property
    def remarks(self) -> list[Remark]:
        own = [Remark("Unsupported", self.problem)] if self.problem else []
        return list(dict.fromkeys([*own, *(remark for each in self.containers for remark in each.remarks)]))


class Survey:
    def __init__(self, workload: Workload, pods: list[Pod], hpas: list[Hpa], options: AdviceOptions) -> None:
        self.workload, self.hpas, self._options = workload, hpas, options
        self.pods = [pod for pod in pods if pod.live]
        advised = summarize_advised(Flavor.STANDARD, new_vpa(workload, Choice.RECOMMEND, OnboardingOptions()))
        self._advisor = Advisor(advised, options)
        self._advisor.roster = roster_with(advised.vpa, VpaState(), workload.template, pods)
        self.members = self._advisor.members

    def finding(self, evidence: dict[str, Evidence], now: float) -> Finding:
        advisor = self._advisor
        advisor.histories = {name: each.history for name, each in evidence.items() if each.history}
        for name, each in evidence.items():
            advisor.recall(name, each.days, each.killed_at)
        advisor.end_round(None, now)
        entries = advisor.entries({})
        containers = [self._container(each, evidence[each.name], entries.get(each.name), now) for each in self.members]
        advisor.histories.clear()
        advisor.peaks.clear()
        return Finding(self.workload, len(self.pods), containers, advisor.roster.problem)

    def _container(self, member: Member, evidence: Evidence, entry: Entry | None, now: float) -> ContainerFinding:
        sizes = [unboosted(c, c.current) for pod in self.pods for c in pod.resizable if c.name == member.name]
        current = Counter(sizes).most_common(1)[0][0] if sizes else member.declared.defaulted()
        history, killed_at = evidence.history, max(member.kill[0], evidence.killed_at)
        killed_at = killed_at if killed_at > now - KILL_COUNTS_SECONDS else 0
        doubt = evidence.trouble or (self._thinness(member.name, history) if history else None)
        remarks = [Remark(str(doubt.doubt), doubt.message)] if doubt else []
        peak = self._advisor.peaks[member.name].peak
        estimate = self._with_limits(entry.uncapped, member, peak) if entry and history else None
        recommended = covered = (
            self._with_limits(entry.target, member, peak) if entry and history and not doubt else None
        )
        heap = next((c.heap for pod in self.pods for c in pod.resizable if c.name == member.name and c.heap), None)
        if recommended and heap and not heap.from_limit:
            roomy = with_room_for(heap, current, recommended)
            remarks += [Remark("Heap", f"container {member.name}: {describe(heap)}")] if roomy != recommended else []
            recommended = roomy
        for hpa, resource in (
            (one, each) for one in self.hpas for each in RESOURCES if one.scales_on(member.name, each)
        ):
            remarks.append(_about_an_hpa(hpa, resource))
            if recommended and not (killed_at and resource == "memory"):
                recommended = recommended.taking(resource, current)
        if entry and recommended and covered:
            remarks += [
                _about_the_peak(member.name, each, peak, entry.target, covered)
                for each in RESOURCES
                if covered.request(each) == recommended.request(each)
                and (covered.request(each) or 0) > GROWS_AT * (entry.target.request(each) or 0)
            ]
        return ContainerFinding(
            name=member.name,
            current=current,
            recommended=recommended,
            estimate=estimate,
            peak=peak,
            pods=len(sizes),
            requested=Requests.total(map(Requests.of, sizes)),
            seconds=history.seconds if history else 0,
            risks=_risks(member.name, current, history, killed_at),
            remarks=remarks,
        )

    def _with_limits(self, target: Size, member: Member, peak: Peak) -> Size:
        size = member.declared
        for each in RESOURCES:
            size = sized_apart(size, each, target.request(each) or 0, peak, guaranteed=self._advisor.roster.guaranteed)
        return size

    def _thinness(self, name: str, history: History) -> Trouble | None:
        doubt, needed = doubt_about(history, self._options), format_duration(self._options.min_history)
        if doubt is Doubt.TOO_SHORT:
            seen = format_duration(history.seconds)
            return Trouble(doubt, f"container {name} has {seen} of usage, and a recommendation needs {needed}")
        if doubt is Doubt.GAP:
            return Trouble(doubt, f"container {name} has under an hour of usage since a long gap")
        return None


def _about_the_peak(name: str, resource: Resource, peak: Peak, target: Size, size: Size) -> Remark:
    amounts = (peak.of(resource), target.request(resource), size.request(resource))
    highest, wanted, kept = (format_amount(resource, each) for each in amounts)
    return Remark(
        KNOWN_PEAK,
        f"container {name}'s {resource} limit equals its request, so both are {kept} to cover its known peak of "
        f"{highest}; set the limit above the request, and the request can be {wanted}",
    )


def _about_an_hpa(hpa: Hpa, resource: str) -> Remark:
    return Remark(
        "HPA",
        f"HorizontalPodAutoscaler {hpa.name} would answer a lower {resource} request with more replicas, "
        f"so {resource} is left as it is",
    )


def _risks(name: str, current: Size, history: History | None, killed_at: int) -> list[Remark]:
    risks = {
        Risk.OOM_KILLED: killed_at and f"was OOM-killed on {format_time(killed_at)[:10]}",
        Risk.THROTTLED: history and is_often_throttled(history) and "is often throttled at its CPU limit",
        Risk.NO_REQUESTS: (lacks := " or ".join(each for each in RESOURCES if not current.request(each)))
        and f"has no {lacks} request, so the scheduler keeps no room for it",
    }
    return [Remark(str(risk), f"container {name} {what}") for risk, what in risks.items() if what]
