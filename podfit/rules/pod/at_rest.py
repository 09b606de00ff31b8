"""Why a pod that gets no new size is as it is. It reads as on target only if nothing else is true of it."""

from podfit.api.pod import Pod
from podfit.api.quantity import Quantity
from podfit.api.vpa import Mode, Targets
from podfit.rules.model.compare import differing, size_moved
from podfit.rules.model.reasons import OBSTACLES, Obstacle, Reason
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.suffering import if_unhealthy
from podfit.rules.pod.trouble import silent_gate
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.worth import judge, requests_of, was_injected


def at_rest(assignment: Assignment) -> Decision:
    pod, sizing = assignment.pod, assignment.sizing
    if obstacle := assignment.waits or _unproven(assignment) or _held_off_target(assignment) or _left_out(assignment):
        return Decision(assignment, *obstacle)
    if not sizing.goals:
        unsized, vpa = Decision(assignment, Reason.NO_RECOMMENDATION), assignment.given.inputs.vpa
        # The other pods' targets would make the VPA read healthy.
        return if_unhealthy(unsized) if vpa.targets or vpa.pod_targets else unsized
    if sizing.sizes != pod.sizes:
        return if_unhealthy(Decision(assignment, Reason.WITHIN_TOLERANCE))
    if _has_earlier_target(assignment):
        return if_unhealthy(
            Decision(assignment, Reason.WAITING_FOR_STAGE, "an earlier target's rollout has to end first")
        )
    if other := _other_resource_off_target(pod, sizing.goals):
        return Decision(assignment, Reason.UNSUPPORTED_RESOURCE, f"only cpu and memory can be resized, not {other}")
    if pod.phase == "Pending":
        return Decision(assignment, Reason.PENDING, "its containers have not started")
    return if_unhealthy(Decision(assignment, Reason.ON_TARGET))


def _has_earlier_target(assignment: Assignment) -> bool:
    """Stages hold a candidate still, though the target drifts on."""
    given, vpa = assignment.given, assignment.given.inputs.vpa
    today = vpa.targets | vpa.pod_targets.get(assignment.pod.name, {}) if given.state.trial else {}
    held = ((goal.size, today[name].size) for name, goal in given.targets.items() if name in today)
    return any(size_moved(*pair, given.inputs.tolerance) for pair in held)


def _unproven(assignment: Assignment) -> Obstacle | None:
    """In the last stage no pod waits for a check that cannot be read, so those on trial say it."""
    state, stages = assignment.given.state, assignment.given.inputs.controls.stages
    last = state.trial is not None and state.trial.stage >= len(stages) - 1
    return silent_gate(state) if last and assignment.tracked.on_trial else None


def _held_off_target(assignment: Assignment) -> Obstacle | None:
    # A step that is not worth taking yet holds nothing back.
    to_come = differing(assignment.pod.sizes, assignment.sizing.sizes)
    held = [e for part, e in assignment.sizing.held().items() if e.reason is not Reason.MAX_STEP or part not in to_come]
    first = min(
        held, key=lambda each: (each.reason is not Reason.ROLLED_BACK, each.reason not in OBSTACLES), default=None
    )
    return Obstacle(first.reason, first.detail) if first and first.reason else None


def _left_out(assignment: Assignment) -> Obstacle | None:
    inputs, tracked, sizing = assignment.given.inputs, assignment.tracked, assignment.sizing
    pod, vpa = tracked.pod, inputs.vpa
    named = vpa.targets | vpa.pod_targets.get(pod.name, {})
    for each in pod.containers:
        goal = named.get(each.name)
        if goal and each.name not in assignment.given.targets and each.spec.overlaid(goal.size) != each.spec:
            why = (
                "an init container is not sized"
                if each.role == "init"
                else "Katalyst's annotation cannot size a sidecar"
            )
            return Obstacle(Reason.LEFT_OUT, f"container {each.name} has a target, but {why}")
    if vpa.mode is Mode.RECREATE and sizing.sizes != pod.sizes:
        everything = requests_of(tracked, sizing, sizing.sizes, by_eviction=False)
        injected = [each for each in everything if was_injected(each.container, pod, tracked.record)]
        if why := judge(inputs, tracked, injected).why:
            return Obstacle(
                Reason.LEFT_OUT, f"{why}, but it is injected after the webhook; only an in-place mode sizes it"
            )
    return None


def _other_resource_off_target(pod: Pod, goals: Targets) -> str:
    for container in pod.containers:
        goal = goals.get(container.name)
        for side, resource, value in goal.other if goal else ():
            has = (Quantity.parse(each[2]) for each in container.other if each[:2] == (side, resource))
            if next(has, None) != Quantity.parse(value):
                return resource
    return ""
