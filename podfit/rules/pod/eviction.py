"""What forbids evicting or restarting one pod, whatever the budget says."""

from podfit.api import annotations as keys
from podfit.api.kinds import JOB
from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Size, Sizes, format_amount
from podfit.api.times import format_time
from podfit.rules.model.compare import cuts, differing
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.model.totals import pod_totals
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.progress import is_memory_in_use, resize_progress
from podfit.rules.rollout.assignment import Assignment, Purpose
from podfit.rules.rollout.worth import was_injected
from podfit.rules.sizing.floors import floors_over
from podfit.rules.sizing.limit_ranger import with_defaults
from podfit.rules.sizing.manual import raise_of
from podfit.rules.sizing.nodes import node_refusal
from podfit.rules.sizing.refusals import quota_refusal
from podfit.rules.sizing.replacement import replacement_refusal

_SHORT_RUN_SECONDS = 600


def disruption_obstacle(assignment: Assignment, purpose: Purpose) -> Decision | None:
    """Nothing here holds the rollback of a cut, more memory for a pod that is down anyway, or a pod with no node."""
    inputs, pod = assignment.given.inputs, assignment.pod
    if pod.no_room_for:
        return None
    if (job := job_obstacle(pod)) and not _needs_more(assignment, purpose):
        return Decision(assignment, *job)
    if purpose is Purpose.RESTORE or (purpose is Purpose.RAISE and not pod.ready):
        return None
    if obstacle := _opted_out_or_rolling(inputs, pod):
        return Decision(assignment, *obstacle)
    minimum, live = min_replicas(inputs), inputs.live_pods[str(pod.owner)]
    # Pods on their way back are the budget's concern.
    if max(live, inputs.pod_set.replicas.get(str(pod.owner), 0)) < minimum:
        return Decision(
            assignment, Reason.TOO_FEW_REPLICAS, f"{pod.owner} has {live} pods, and minReplicas is {minimum}"
        )
    return _cooling_down(assignment) if purpose is Purpose.TARGET else None


def eviction_obstacle(assignment: Assignment, purpose: Purpose) -> Decision | None:
    inputs, pod, wanted = assignment.given.inputs, assignment.pod, assignment.sizing.sizes
    defaulted = with_defaults(pod, wanted, inputs.surroundings.limit_range)
    obstacle = (
        _opted_out(pod)
        or _under_several_budgets(inputs, pod)
        or (None if purpose is Purpose.RESTORE else _unmet_requirements(assignment))
        or _replacement_fares_no_better(assignment, purpose)
        or replacement_refusal(assignment.given, wanted)
        or quota_refusal(inputs.surroundings.quotas, pod, growth_of(pod, defaulted))
        or node_refusal(inputs, pod, defaulted)
    )
    if obstacle:
        return Decision(assignment, *obstacle)
    # A person's raise would go with the pod.
    raised = raise_of(inputs, assignment.given.state, pod, assignment.tracked.record)
    if raised and (purpose is Purpose.TARGET or pod.ready):
        until = raised.at + inputs.options.manual_hold
        detail = f"a person raised it, so it is not evicted until {format_time(until)}"
        return Decision(assignment, Reason.MANUAL_HOLD, detail, look_again_at=until)
    return None


def job_obstacle(pod: Pod) -> Obstacle | None:
    if pod.owner is None or pod.owner.kind != JOB.name:
        return None
    return Obstacle(Reason.JOB_RUNNING, f"an eviction or a restart would lose its work for {pod.owner}")


def min_replicas(inputs: PlanInput) -> int:
    return (inputs.vpa.min_replicas or inputs.options.min_replicas) if inputs.vpa.standard else 0


def growth_of(pod: Pod, sizes: Sizes) -> Size:
    before, after = pod_totals(pod, {}), pod_totals(pod, sizes)
    return Size(*(max((new or 0) - (old or 0), 0) for old, new in zip(before, after, strict=True)))


def limits_in_use(assignment: Assignment) -> dict[str, int]:
    """By container, a memory limit that the kubelet has refused to go down to."""
    inputs, pod, record = assignment.given.inputs, assignment.pod, assignment.tracked.record
    progress, refusal = resize_progress(inputs, assignment.tracked), record.refusal if record else None
    asked: Sizes = {}
    if progress and progress.memory_in_use:
        asked = pod.sizes
    elif (
        refusal
        and is_memory_in_use(refusal.reason, refusal.resources)
        and refusal.at >= assignment.given.state.forced_at
    ):
        asked = refusal.sizes
    lower = {
        name: asked[name].lower_than(size).memory_limit for name, size in pod.current_sizes.items() if name in asked
    }
    return {name: limit for name, limit in lower.items() if limit}


def into_refused_limit(sizes: Sizes, refused: dict[str, int], tolerance: float) -> Obstacle | None:
    """A new pod would get the limit without being asked, and might be killed by it."""
    for name, limit in refused.items():
        if name in sizes and 0 < (sizes[name].memory_limit or 0) < limit * (1 + tolerance):
            amount = format_amount("memory", limit)
            return Obstacle(Reason.ERROR, f"the kubelet refused container {name} a memory limit of {amount}")
    return None


def _needs_more(assignment: Assignment, purpose: Purpose) -> bool:
    """Going back can be a cut too, as when growth is undone."""
    size = assignment.move.size if assignment.move else assignment.sizing.sizes
    return purpose is Purpose.RAISE or (purpose is Purpose.RESTORE and bool(cuts(size, assignment.pod.current_sizes)))


def _opted_out_or_rolling(inputs: PlanInput, pod: Pod) -> Obstacle | None:
    rolling = f"{inputs.vpa.target} is rolling out, so no pod is evicted or restarted meanwhile"
    return _opted_out(pod) or (Obstacle(Reason.WORKLOAD_ROLLING_OUT, rolling) if inputs.rolling_out else None)


def _opted_out(pod: Pod) -> Obstacle | None:
    if pod.annotations.get(keys.SAFE_TO_EVICT, "").lower() == "false":
        return Obstacle(Reason.DO_NOT_DISRUPT, f"it has the annotation {keys.SAFE_TO_EVICT}: false")
    if pod.annotations.get(keys.DO_NOT_DISRUPT, "false").lower() != "false":
        return Obstacle(Reason.DO_NOT_DISRUPT, f"it has the annotation {keys.DO_NOT_DISRUPT}")
    return None


def _under_several_budgets(inputs: PlanInput, pod: Pod) -> Obstacle | None:
    names = inputs.pod_set.covered.get(pod.name, [])
    if len(names) < 2 or pod.phase == "Pending":
        return None
    detail = (
        f"the PodDisruptionBudgets {' and '.join(names[:3])} select it, and Kubernetes evicts no pod that has several"
    )
    return Obstacle(Reason.SEVERAL_BUDGETS, detail)


def _cooling_down(assignment: Assignment) -> Decision | None:
    inputs, pod, since = assignment.given.inputs, assignment.pod, assignment.given.state.disrupting_since
    # A container in a crash loop has always just started, and more CPU may be the cure.
    expected = assignment.tracked.record.restarts if assignment.tracked.record else {}
    looping = {
        each.name
        for each in pod.resizable
        if not pod.ready and each.restarts > max(expected.get(each.name, 0), 1) and each.ran_for < _SHORT_RUN_SECONDS
    }
    stable = (each for each in pod.resizable if assignment.tracked.edited or each.name not in looping)
    started = max([pod.created, *(each.ended_at for each in stable)])
    until = started + inputs.options.disruption_cooldown
    if not since or started <= since or inputs.now >= until or not inputs.options.disruption_cooldown:
        return None
    detail = f"it has only just started, and --disruption-cooldown spares it until {format_time(until)}"
    return Decision(assignment, Reason.COOLDOWN, detail, look_again_at=until)


def _replacement_fares_no_better(assignment: Assignment, purpose: Purpose) -> Obstacle | None:
    inputs, pod, wanted = assignment.given.inputs, assignment.pod, assignment.sizing.sizes
    if pod.pod_level_resources and purpose is Purpose.TARGET:
        detail = "its pod-level resources are what its node keeps for it, so an eviction would save nothing"
        return Obstacle(Reason.POD_RESIZE_UNSUPPORTED, detail)
    changed = {name for name, _ in differing(pod.current_sizes, wanted)}
    # A pod that is older than the webhook shows nothing of it, but its newest sibling may.
    observed = pod if keys.OBSERVED_CONTAINERS in pod.annotations else inputs.newest_pod
    injected = {each.name for each in pod.resizable if was_injected(each, observed, assignment.tracked.record)}
    injected &= observed.sizes.keys()
    if purpose is not Purpose.TARGET and assignment.floors:
        changed = {each.container for each in assignment.floors}
    if changed and changed <= injected:
        return Obstacle(
            Reason.LEFT_OUT, f"container {min(changed)} is injected after the webhook, which cannot size it"
        )
    if purpose is not Purpose.TARGET and assignment.floors:
        return None
    if failed := floors_over(pod, wanted, assignment.given.state, tolerance=0):
        return Obstacle(Reason.RAISED_AFTER_OOM, f"it is not evicted into a size that has failed: {failed[0].cause}")
    return into_refused_limit(wanted, limits_in_use(assignment), inputs.tolerance)


def _unmet_requirements(assignment: Assignment) -> Obstacle | None:
    rules, wanted = assignment.given.inputs.vpa.eviction_rules, assignment.sizing.sizes
    if not rules:
        return None
    for name in assignment.sizing.goals.keys() | {each.container for each in assignment.floors}:
        size = assignment.pod.current_sizes[name]
        if not (size.cpu_request and size.memory_request):
            return None
        changes: dict[str, int] = {r: (wanted[name].request(r) or 0) - (size.request(r) or 0) for r in RESOURCES}
        if all(
            any(changes.get(r, 0) > 0 if rule.higher else changes.get(r, 0) < 0 for r in rule.resources)
            for rule in rules
        ):
            return None
    return Obstacle(Reason.EVICTION_REQUIREMENTS, "no container meets spec.updatePolicy.evictionRequirements")
