"""A pod that suffers says so, whatever else is true of it."""

from math import inf

from podfit.api.pod import Container
from podfit.api.size import format_amount
from podfit.api.times import format_duration
from podfit.rules.model.compare import memory_of
from podfit.rules.model.plan import Notice
from podfit.rules.model.reasons import EXEMPT, OBSTACLES, SATISFIED, Reason
from podfit.rules.pod.decision import Decision
from podfit.rules.rollout.harm import LOOP_RESTARTS, LOOP_SECONDS
from podfit.rules.sizing.floors import ceiling_on_memory, forbids_more_memory
from podfit.rules.sizing.growth import describe_bound, most_memory
from podfit.rules.sizing.pod_cgroup import MOST_RAISES_IN_A_ROW, raises_are_spent

_KILL_COUNTS_SECONDS = 3600
_ON_ITS_WAY = (Reason.IN_PROGRESS, Reason.REQUESTED, Reason.DISRUPTION_BUDGET, Reason.WAITING_FOR_REPLACEMENT)
_NO_OBSTACLE = SATISFIED | EXEMPT | {Reason.UNHEALTHY, Reason.RAISED_AFTER_OOM, Reason.ROLLED_BACK, Reason.SLOW_START}


def if_unhealthy(decision: Decision) -> Decision:
    inputs, pod, record = decision.assignment.given.inputs, decision.pod, decision.assignment.tracked.record
    for each in pod.resizable:
        restarts = each.restarts - (record.restarts.get(each.name, 0) if record else 0)
        calm_at = each.ended_at + LOOP_SECONDS
        if each.backing_off or (restarts >= LOOP_RESTARTS and each.ran_for < LOOP_SECONDS and inputs.now < calm_at):
            looping = decision.held(Reason.UNHEALTHY, f"container {each.name} keeps restarting")
            return looping._replace(look_again_at=calm_at)
    if pod.ready or not pod.ready_changed or pod.phase != "Running":
        return decision
    limit = inputs.options.unready_limit
    if inputs.now < pod.ready_changed + limit:
        return decision._replace(look_again_at=pod.ready_changed + limit)
    return decision.held(Reason.UNHEALTHY, f"it has not been ready for over {format_duration(limit)}")


def if_oom_killed(decision: Decision) -> Decision:
    """For a pod that was killed at the memory that it still has, and is not about to get more."""
    if decision.action or decision.answers_harm:
        return decision
    inputs, assignment = decision.assignment.given.inputs, decision.assignment
    if leak := _leak(decision):
        return decision.held(Reason.LEAKING, leak)
    killed = next((each for each in decision.pod.resizable if each.oom_killed and _is_starving(decision, each)), None)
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
        notices += (Notice(decision.reason, decision.reason, f"pod {decision.pod.name}: {decision.detail}"),)
    ends_at = killed.ended_at + _KILL_COUNTS_SECONDS
    look_again_at = min(decision.look_again_at or ends_at, ends_at) if killed.running else decision.look_again_at
    return decision.held(Reason.OOM_KILLED, detail)._replace(notices=notices, look_again_at=look_again_at)


def _leak(decision: Decision) -> str:
    """It stands for as long as the floor, because a slow leak is killed only now and then."""
    given, pod = decision.assignment.given, decision.pod
    causes = {each.container: each.cause for each in decision.assignment.floors if not each.proven}
    if pod.last_oom and _is_spent(decision):
        causes = {each.name: "it keeps being OOM-killed" for each in pod.resizable if each.oom_killed} | causes
    bounded = (name for name in causes if memory_of(pod.current_sizes[name]) >= (most_memory(given, name) or inf))
    return next((f"{causes[name]}; {describe_bound(given, name)}" for name in bounded), "")


def _is_starving(decision: Decision, container: Container) -> bool:
    recent = decision.assignment.given.inputs.now < container.ended_at + _KILL_COUNTS_SECONDS
    floors = (
        each for each in decision.assignment.floors if (each.container, each.resource) == (container.name, "memory")
    )
    return (recent or not container.running) and (
        any(floors) or not memory_of(container.current) or _is_spent(decision)
    )


def _is_spent(decision: Decision) -> bool:
    return raises_are_spent(decision.pod, decision.assignment.tracked.record, decision.assignment.given.state)


def _why_not(decision: Decision, container: Container) -> str:
    given, name = decision.assignment.given, container.name
    if not memory_of(container.current):
        return "it has no memory request or limit to raise"
    if _is_spent(decision):
        return f"{MOST_RAISES_IN_A_ROW} raises in a row have not helped, and may not be reaching it; delete the pod"
    if decision.reason not in _NO_OBSTACLE:
        return f"{decision.reason} ({decision.detail})" if decision.detail else str(decision.reason)
    ceilings = (ceiling_on_memory(given, name, each.instead)[1] for each in decision.assignment.floors)
    return forbids_more_memory(given, name) or next(filter(None, ceilings), "its policy turns the OOM bump off")
