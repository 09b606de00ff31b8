"""What other settings would do to a workload's sizes. The advice is a scan's."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from cli.plan.preview import Effect, Move, WorkloadChange
from cli.scan.run import Reading
from cli.shared.vpa_plan import with_recommendation
from podfit.api.advised import OWN_NAME, AdvisedVpa, asks_for, summarize_advised
from podfit.api.base import Json
from podfit.api.constraints import says_paused
from podfit.api.size import RESOURCES, Resource, Sizes
from podfit.api.translate import translate
from podfit.api.vpa import Flavor, Mode, Vpa
from podfit.api.workload import Workload
from podfit.rules.admission.end_size import end_size
from podfit.rules.admission.preview import pod_from_template
from podfit.rules.advice.advisor import Advisor
from podfit.rules.advice.containers import containers_of
from podfit.rules.advice.remarks import Remark, what_holds
from podfit.rules.advice.survey import Evidence, Survey
from podfit.rules.model.compare import differing, growth_only, mixed
from podfit.rules.policy.settings import WorkloadSettings
from podfit.rules.savings.footprint import Footprint


class Case(NamedTuple):
    settings: WorkloadSettings
    flavor: Flavor
    has: Json | None
    gets: Json | None
    """Its VPA now, and with the policies applied."""
    move: Move


class _Target(NamedTuple):
    sizes: Sizes
    footprint: Footprint
    remarks: list[Remark]


def change_of(case: Case, reading: Reading, *, keep_sizes: bool) -> WorkloadChange:
    workload, state = case.settings.workload, reading.inventory.state
    vpa = translate(case.flavor, case.gets) if case.gets else None
    acts, would_act = (each is not None and each.mode is not Mode.OFF for each in (case.settings.vpa, vpa))
    target, footprint, remarks = _target(workload, case.flavor, case.gets or case.has, reading)
    current, template = footprint.current, pod_from_template(workload, state).sizes
    # What has grown is taken to be needed, and stays.
    restored = current | growth_only(current, template)

    if vpa and would_act:
        effect, sizes = Effect.RESIZE, current | target
        if acts:
            former = _target(workload, case.flavor, case.has, reading).sizes
            # Pods that are off a target which stays the same owe that to something else.
            sizes = mixed(current, sizes, differing(current | former, sizes))
            sizes = mixed(sizes, restored, _let_go(vpa, current))
        if says_paused(vpa.annotations):
            remarks = [Remark("Paused", f"{vpa.title} is paused, so its pods wait until that is lifted"), *remarks]
    elif acts:
        effect, sizes, remarks = Effect.RESTORE, current if keep_sizes else restored, []
    elif vpa:
        effect, sizes = Effect.RECOMMEND, current | target
    else:
        effect, sizes, remarks = Effect.NONE, current, []
    return WorkloadChange(
        workload,
        case.move,
        Effect.NONE if sizes == current else effect,
        sum(pod.live for pod in state.pods_under(workload.namespace, workload.ref)),
        current,
        sizes,
        footprint.requested({}).minus(footprint.requested(sizes)),
        remarks,
        case.settings.wanted.overruled,
    )


def _let_go(vpa: Vpa, sizes: Sizes) -> Iterator[tuple[str, Resource]]:
    """A standard VPA gives back what it has cut and no longer controls."""
    for name in sizes if vpa.standard else ():
        rule = vpa.rule_for(name)
        yield from ((name, each) for each in compress(RESOURCES, (not rule.sizes_cpu, not rule.sizes_memory)))


def _target(workload: Workload, flavor: Flavor, raw: Json | None, reading: Reading) -> _Target:
    state, advised, now = reading.inventory.state, summarize_advised(flavor, raw) if raw else None, reading.usage.at
    evidence, vpa = reading.usage.evidence[workload.uid], translate(flavor, raw) if raw else None
    if advised and vpa and not vpa.doubt and reading.usage.source != "prometheus":
        evidence = evidence | _remembered(advised, reading)
    found = Survey(workload, state, reading.advice, reading.options, advised).finding(evidence, now)
    if not (raw and vpa and advised) or _is_podfits_to_advise(advised, raw):
        # With too little usage nothing is cut, but growth does not wait.
        grown = growth_only(found.footprint.current, found.estimated)
        return _Target(grown | found.recommended, found.footprint, found.remarks)
    # Another recommender has the word, and a policy only bounds what that says.
    vpa = with_recommendation(vpa, state, now)
    end = end_size(vpa, pod_from_template(workload, state), state, reading.options, now)
    remarks = [each for name in end.sizes for each in what_holds(name, end, vpa)]
    remarks += [Remark("Unsupported", end.problem)] * bool(end.problem)
    remarks += [Remark("NoRecommendation", f"{vpa.title} has none, and does not ask podfit")] * (not vpa.targets)
    return _Target(end.sizes, found.footprint, remarks)


def _is_podfits_to_advise(advised: AdvisedVpa, raw: Json) -> bool:
    """Only podfit's recommender leaves a summary, under whichever name it serves."""
    return not advised.other_writer and (bool(advised.summary) or asks_for(advised.vpa.flavor, raw, OWN_NAME))


def _remembered(advised: AdvisedVpa, reading: Reading) -> dict[str, Evidence]:
    """Without Prometheus, what podfit's recommender keeps on the VPA tells more than a snapshot."""
    advisor = Advisor(advised, reading.advice)
    advisor.workload = containers_of(advised.vpa, reading.inventory.state)
    with suppress(ValueError):  # The recommender reports it.
        advisor.restore(reading.usage.at)
        advisor.go_on_from(advised.entries)
    for history in advisor.histories.values():
        history.sound = True  # Or its VPA would tell of a doubt.
    return {name: Evidence(history) for name, history in advisor.histories.items()}
