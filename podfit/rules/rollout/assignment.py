"""The size that one pod should get now, before the stages say which pods go first."""

from collections.abc import Hashable
from enum import Enum
from typing import NamedTuple

from podfit.api.pod import Pod
from podfit.api.records.state import Floor, VpaState
from podfit.api.size import Sizes, format_amount
from podfit.api.times import format_time
from podfit.api.vpa import Mode
from podfit.rules.model.compare import cuts, differing, growth_only, mixed, moved, restarted_by, retreat
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.rollout.targets import is_staged, targets_for
from podfit.rules.rollout.template import has_new_image
from podfit.rules.rollout.tracking import LOOP_SECONDS, STARTING_SECONDS, Tracked, is_healthy, is_starting
from podfit.rules.rollout.worth import Worth, judge, requests_of, would_find_room
from podfit.rules.sizing.adjustments import Sizing
from podfit.rules.sizing.floors import floors_over
from podfit.rules.sizing.given import Given
from podfit.rules.sizing.let_go import LET_GO, cut_and_let_go
from podfit.rules.sizing.pod_cgroup import containers_to_raise_again


class Purpose(Enum):
    TARGET = Reason.RESIZE
    RESTORE = Reason.RESTORE
    """Back towards a size that it ran: after harm, an undo, or a target that was withdrawn."""
    RAISE = Reason.RAISE
    """More memory, after an OOM kill."""


class Move(NamedTuple):
    size: Sizes
    purpose: Purpose
    why: str
    way_back: Sizes
    """To be stored on the pod."""
    goes_on: bool = False
    """It carries on with what the pod is trying, so the watch need not begin again."""


class Assignment(NamedTuple):
    tracked: Tracked
    given: Given
    """Of the first pod in its replica group."""
    sizing: Sizing
    """Where it should end up."""
    floors: list[Floor]
    """Those that it runs under."""
    move: Move | None = None
    waits: Obstacle | None = None
    """Why a move that is due is not made now."""
    look_again_at: float | None = None

    @property
    def pod(self) -> Pod:
        return self.tracked.pod

    @property
    def group(self) -> Hashable:
        """Its replica group, of which a stage may hold a part back."""
        return self.tracked.group, self.waits


def given_for(inputs: PlanInput, state: VpaState, tracked: Tracked) -> Given:
    pod = tracked.pod
    return Given(inputs, state, pod, tracked.record, tracked.way_back, targets_for(inputs, state, pod))


def assign(tracked: Tracked, given: Given, sizing: Sizing) -> Assignment:
    inputs, state, pod = given.inputs, given.state, tracked.pod
    ends = min((each.until for each in sizing.trail if each.until), default=None)
    floors = floors_over(pod, pod.current_sizes, state, inputs.tolerance)
    assignment = Assignment(tracked, given, sizing, floors, look_again_at=ends)
    if sizing.sizes == pod.sizes:
        return assignment
    if answer := _answer_to_harm(assignment) or _raise_again(assignment) or _give_back(assignment):
        return assignment._replace(move=answer)
    back = move_back(assignment)
    if back and back.size == sizing.sizes:
        return assignment._replace(move=back)
    assignment = _towards_the_target(assignment)
    return assignment if assignment.move else assignment._replace(move=back)


def move_back(assignment: Assignment) -> Move | None:
    """For a pod that has gone further than is wanted now: a canary, or one whose resize is still pending."""
    tracked, inputs = assignment.tracked, assignment.given.inputs
    # A pod that tries only a new image has the proven size, which its replacement would get again.
    canary = tracked.record is not None and tracked.record.replacement
    futile = inputs.vpa.mode is Mode.RECREATE and has_new_image(assignment.given.state, tracked.pod) and not canary
    if tracked.on_trial and is_staged(inputs) and not (tracked.edited or futile):
        return _retreat(assignment, tracked.way_back, Purpose.RESTORE)
    return take_back_request(assignment)


def take_back_request(assignment: Assignment) -> Move | None:
    pod = assignment.pod
    return None if pod.applied else _retreat(assignment, pod.current_sizes, Purpose.TARGET)


def _retreat(assignment: Assignment, start: Sizes, purpose: Purpose) -> Move | None:
    has = assignment.pod.sizes
    size = retreat(has, assignment.sizing.sizes, start)
    if size == has or not (size == start or moved(has, size, assignment.given.inputs.tolerance)):
        return None
    return Move(size, purpose, "the target has moved back", assignment.tracked.way_back, goes_on=True)


def _answer_to_harm(assignment: Assignment) -> Move | None:
    """It moves only what a floor or a hold asks for, and waits for no stage, age or window."""
    inputs, state = assignment.given.inputs, assignment.given.state
    if not (state.floors or state.hold):
        return None
    pod, wanted, way_back = assignment.pod, assignment.sizing.sizes, assignment.tracked.way_back
    changes = differing(pod.sizes, wanted)
    under = floors_over(pod, pod.sizes, state, inputs.tolerance)
    floors = [each for each in under if (each.container, each.resource) in changes]
    purpose = Purpose.RESTORE if not floors or any(each.proven for each in floors) else Purpose.RAISE
    if state.hold:
        cause = "the last change is undone" if state.hold.undone else state.hold.cause
        # What someone else has asked for, and the pod has yet to run, is no way back.
        unrun = set(differing(pod.current_sizes, pod.sizes)) - set(changes)
        return Move(wanted, purpose, floors[-1].cause if floors else cause, mixed(wanted, way_back, unrun))
    if not floors:
        return None
    parts = [(each.container, each.resource) for each in floors]
    size = mixed(pod.sizes, wanted, parts)
    if inputs.vpa.standard and not is_staged(inputs) and _worth(assignment, wanted).why:
        grown = growth_only(size, wanted)
        # A restart may have to wait for its turn, and the answer to harm must not wait with it.
        if inputs.vpa.mode is Mode.RECREATE or restarted_by(pod, size) or not restarted_by(pod, grown):
            size = grown
    way_back = mixed(way_back, growth_only(way_back, size), differing(pod.sizes, size))
    return Move(size, purpose, floors[-1].cause, way_back, goes_on=True)


def _raise_again(assignment: Assignment) -> Move | None:
    has, parts = assignment.pod.sizes, [(name, "memory") for name in containers_to_raise_again(assignment.given)]
    size = growth_only(has, mixed(has, assignment.sizing.sizes, parts)) if parts else has
    why = "its last raise came while it was down, and may not have reached the pod"
    return (
        Move(size, Purpose.RAISE, why, mixed(assignment.tracked.way_back, size, parts), True) if size != has else None
    )


def _give_back(assignment: Assignment) -> Move | None:
    """The pod came with that size, so it needs no stage. A restart or an eviction waits for its turn as usual."""
    has, way_back, parts = assignment.pod.sizes, assignment.tracked.way_back, cut_and_let_go(assignment.given)
    size = growth_only(has, mixed(has, assignment.sizing.sizes, parts)) if parts else has
    if size == has:
        return None
    return Move(size, Purpose.TARGET, LET_GO, mixed(way_back, growth_only(way_back, size), parts), goes_on=True)


def _towards_the_target(assignment: Assignment) -> Assignment:
    inputs, trial, tracked = assignment.given.inputs, assignment.given.state.trial, assignment.tracked
    has, wanted = assignment.pod.sizes, assignment.sizing.sizes
    worth = _worth(assignment, wanted)
    if not worth.why:
        return assignment._replace(look_again_at=min(filter(None, (assignment.look_again_at, worth.at)), default=None))
    size, doubt = wanted, _doubt(assignment)
    if doubt or not inputs.window_open or (trial and trial.growth_only and is_staged(inputs)):
        # An eviction cannot give a part of the target.
        size = has if inputs.vpa.mode is Mode.RECREATE else growth_only(has, wanted)
        if size == has or not (worth := _worth(assignment, size)).why:
            waits, until = doubt or wait_for_window(inputs)
            return assignment._replace(waits=waits, look_again_at=until or assignment.look_again_at)
    # Measured from where the watch began too, or nudge after nudge would add up to a cut that nobody watched.
    starts = (has, trial.to) if trial and not (is_staged(inputs) or assignment.given.has_own_target) else ()
    nudge = bool(starts) and not any(moved(start, size, inputs.tolerance) for start in starts)
    goes_on = tracked.on_trial and (nudge or retreat(has, size, tracked.way_back) == size)
    return assignment._replace(move=Move(size, Purpose.TARGET, worth.why, tracked.way_back, goes_on))


def _doubt(assignment: Assignment) -> tuple[Obstacle, float | None] | None:
    """A further cut would hide what the last one did, or could take no blame itself."""
    tracked, wanted, inputs = assignment.tracked, assignment.sizing.sizes, assignment.given.inputs
    pod, record = tracked.pod, tracked.record
    if pod.phase != "Running" or is_healthy(pod, record, inputs.now) or not cuts(pod.current_sizes, wanted):
        return None
    # Growth may be the cure, and an eviction cannot give it alone.
    if inputs.vpa.mode is Mode.RECREATE and cuts(wanted, pod.current_sizes):
        return None
    if any(each.oom_killed for each in pod.resizable):
        return Obstacle(Reason.UNHEALTHY, "it shrinks once it has recovered from its OOM kill"), None
    if tracked.on_trial and record and record.healthy and cuts(tracked.way_back, pod.current_sizes):
        return Obstacle(Reason.UNHEALTHY, "it shrinks further once it is ready with its last cut"), None
    if is_starting(pod, inputs.now):
        return Obstacle(Reason.PENDING, "it shrinks once it has started"), pod.created + STARTING_SECONDS
    if (calm_at := max(each.ended_at for each in pod.resizable) + LOOP_SECONDS) > inputs.now:
        return Obstacle(Reason.UNHEALTHY, "it shrinks once it has stopped restarting"), calm_at
    return None


def wait_for_window(inputs: PlanInput) -> tuple[Obstacle, float | None]:
    window = inputs.controls.window
    if window is None or inputs.window_open:
        return Obstacle(Reason.WAITING_FOR_STAGE, "it shrinks once the rollout of its growth is done"), None
    opens_at = window.opens_at(inputs.now)
    return Obstacle(Reason.OUTSIDE_WINDOW, f"the window {window.text} opens at {format_time(opens_at)}"), opens_at


def _worth(assignment: Assignment, size: Sizes) -> Worth:
    inputs, tracked = assignment.given.inputs, assignment.tracked
    record, has = tracked.record, assignment.pod.sizes
    if not inputs.vpa.standard:
        return Worth("the target differs")
    lost = record and not record.failed and has == record.before != record.to
    if record and lost and not tracked.edited and not moved(record.to, size, inputs.tolerance):
        return Worth("its last resize did not arrive")
    if would_find_room(tracked, size) and moved(has, size, inputs.tolerance):
        return Worth("no node has room for it")
    for name, resource in assignment.given.targeted():
        limit, least = has[name].limit(resource), assignment.given.least_limit(name, resource)
        if limit and limit < min(least, size[name].limit(resource) or 0):
            return Worth(f"{name}'s {resource} limit is below {format_amount(resource, least)}")
    by_eviction = inputs.vpa.mode is Mode.RECREATE
    return judge(inputs, tracked, requests_of(tracked, assignment.sizing, size, by_eviction=by_eviction))
