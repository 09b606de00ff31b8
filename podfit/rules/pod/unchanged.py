"""Why a pod that gets no new size is as it is. One that suffers says so, whatever else is true of it."""

from math import inf

from podfit.api.pod import Container, Pod
from podfit.api.quantity import Quantity
from podfit.api.size import format_amount
from podfit.api.times import format_duration
from podfit.api.vpa import Mode, Targets
from podfit.rules.model.compare import differing, memory_of, size_moved
from podfit.rules.model.plan import Notice
from podfit.rules.model.reasons import EXEMPT, OBSTACLES, SATISFIED, Obstacle, Reason
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.notices import silent_gate
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.harm import LOOP_RESTARTS
from podfit.rules.rollout.tracking import LOOP_SECONDS
from podfit.rules.rollout.worth import judge, requests_of, was_injected
from podfit.rules.sizing.floors import ceiling_on_memory, forbids_more_memory
from podfit.rules.sizing.growth import describe_bound, most_memory
from podfit.rules.sizing.pod_cgroup import MOST_RAISES_IN_A_ROW, raises_are_spent

_KILL_COUNTS_SECONDS = 3600
_ON_ITS_WAY = (Reason.IN_PROGRESS, Reason.REQUESTED, Reason.DISRUPTION_BUDGET, Reason.WAITING_FOR_REPLACEMENT)
_NO_OBSTACLE = SATISFIED | EXEMPT | {Reason.UNHEALTHY, Reason.RAISED_AFTER_OOM, Reason.ROLLED_BACK, Reason.SLOW_START}


def why_unchanged(assignment: Assignment) -> Decision:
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
    has, gets = assignment.pod.sizes, assignment.sizing.sizes
    to_come = [(name, r) for name, r in differing(has, gets) if has[name].request(r) != gets[name].request(r)]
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
        has = {(side, resource): value for side, resource, value in container.other}
        for side, resource, value in goal.other if goal else ():
            if (side, resource) not in has or Quantity.parse(has[side, resource]) != Quantity.parse(value):
                return resource
    return ""


def if_unhealthy(decision: Decision) -> Decision:
    inputs, pod, record = decision.inputs, decision.pod, decision.assignment.tracked.record
    for each in pod.resizable:
        restarts = each.restarts - (record.restarts.get(each.name, 0) if record else 0)
        stable_at = each.ended_at + LOOP_SECONDS
        if each.backing_off or (restarts >= LOOP_RESTARTS and each.ran_for < LOOP_SECONDS and inputs.now < stable_at):
            looping = decision.held(Reason.UNHEALTHY, f"container {each.name} keeps restarting")
            return looping._replace(look_again_at=stable_at)
    if pod.ready or not pod.ready_changed or pod.phase != "Running":
        return decision
    limit = inputs.options.unready_limit
    if inputs.now < pod.ready_changed + limit:
        return decision._replace(look_again_at=pod.ready_changed + limit)
    return decision.held(Reason.UNHEALTHY, f"it has not been ready for over {format_duration(limit)}")


def if_oom_killed(decision: Decision) -> Decision:
    """For a pod that was killed at the memory that it still has, and is not about to get more."""
    harmed = decision.assignment.floors or any(each.oom_killed for each in decision.pod.containers)
    if not harmed or decision.action or decision.answers_harm:
        return decision
    inputs, assignment = decision.inputs, decision.assignment
    if leak := _leak(decision):
        return decision.held(Reason.LEAKING, leak)
    killed = next((each for each in decision.pod.resizable if each.oom_killed and _lacks_memory(decision, each)), None)
    if killed is None:
        return decision
    if decision.reason in _ON_ITS_WAY and assignment.floors:
        since = max(each.until for each in assignment.floors) - inputs.options.floor_lifetime
        if inputs.now < (overdue_at := since + inputs.options.unready_limit):
            return decision._replace(look_again_at=min(decision.look_again_at or overdue_at, overdue_at))
    had = memory_of(killed.current)
    at = f" at {format_amount('memory', had)}" if had else ""
    detail = f"container {killed.name} was OOM-killed{at}, and gets no more memory: {_why_not(decision, killed)}"
    notices = decision.notices
    if decision.reason in OBSTACLES:
        notices += (Notice(decision.reason, decision.reason, decision.detail),)
    ends_at = killed.ended_at + _KILL_COUNTS_SECONDS
    look_again_at = min(decision.look_again_at or ends_at, ends_at) if killed.running else decision.look_again_at
    return decision.held(Reason.OOM_KILLED, detail)._replace(notices=notices, look_again_at=look_again_at)


def _leak(decision: Decision) -> str:
    """It stands for as long as the floor, because a slow leak is killed only now and then."""
    given, pod = decision.assignment.given, decision.pod
    causes = {each.container: each.cause for each in decision.assignment.floors if not each.proven}
    if pod.last_oom and _raises_have_not_helped(decision):
        causes = {each.name: "it keeps being OOM-killed" for each in pod.resizable if each.oom_killed} | causes
    bounded = (name for name in causes if memory_of(pod.current_sizes[name]) >= (most_memory(given, name) or inf))
    return next((f"{causes[name]}; {describe_bound(given, name)}" for name in bounded), "")


def _lacks_memory(decision: Decision, container: Container) -> bool:
    recent = decision.inputs.now < container.ended_at + _KILL_COUNTS_SECONDS
    floors = (
        each for each in decision.assignment.floors if (each.container, each.resource) == (container.name, "memory")
    )
    return (recent or not container.running) and (
        any(floors) or not memory_of(container.current) or _raises_have_not_helped(decision)
    )


def _raises_have_not_helped(decision: Decision) -> bool:
    return raises_are_spent(decision.pod, decision.assignment.tracked.record, decision.assignment.given.state)


def _why_not(decision: Decision, container: Container) -> str:
    given, name = decision.assignment.given, container.name
    if not memory_of(container.current):
        return "it has no memory request or limit to raise"
    if _raises_have_not_helped(decision):
        return f"{MOST_RAISES_IN_A_ROW} raises in a row have not helped, and may not be reaching it; delete the pod"
    if decision.reason not in _NO_OBSTACLE:
        return f"{decision.reason} ({decision.detail})" if decision.detail else str(decision.reason)
    ceilings = (ceiling_on_memory(given, name, each.instead) for each in decision.assignment.floors)
    causes = (cause for _, cause in ceilings if cause)
    return forbids_more_memory(given, name) or next(causes, "its policy turns the OOM bump off")
