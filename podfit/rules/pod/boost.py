"""A boosted pod gets no ordinary update. Its boost ends on time, in place, in every mode.

The resize comes first, and the annotation goes only once the kubelet has applied it. A lost write is made again.
"""

from podfit.api.pod import Container, Pod
from podfit.api.size import Sizes
from podfit.api.times import format_time
from podfit.api.vpa import Mode
from podfit.cache.cluster import ClusterState
from podfit.rules.model.boosted import without_boost
from podfit.rules.model.compare import mixed, restarted_by
from podfit.rules.model.context import all_are_paused
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.model.matching import winning_vpa
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action, Step
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.decide import decide
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.eviction import job_obstacle
from podfit.rules.pod.progress import resize_progress
from podfit.rules.pod.steps import container_changes
from podfit.rules.rollout.assignment import Assignment, Move, Purpose
from podfit.rules.rollout.targets import is_staged
from podfit.rules.sizing.boost import BY_OPERATOR, boost_for
from podfit.rules.sizing.refusals import resize_refusal

# The workflow looks once more by itself, to remove the annotation without a signal from the bridge.
_APPLY_SECONDS = 5


def decide_boosted(assignment: Assignment) -> Decision:
    """For a VPA that changes running pods."""
    pod, move = assignment.pod, assignment.move
    if move and (move.purpose is not Purpose.TARGET or pod.no_room_for):
        # More memory does not wait for the boost to end, and does not end it.
        size = mixed(move.size, pod.sizes, ((each.name, "cpu") for each in pod.resizable if each.boost))
        if size != pod.sizes and (answer := decide(assignment._replace(move=move._replace(size=size)))).action:
            return answer
    return end_boost_on_time(assignment)


def end_boost_on_time(assignment: Assignment) -> Decision:
    inputs, pod = assignment.given.inputs, assignment.pod
    real = inputs.boosted[pod.name]
    own = _boosted_by_podfit(pod)
    if not own or asks_by_annotation(inputs.vpa, inputs.options):
        return Decision(assignment, Reason.BOOSTED, "another component has to end it" if own else BY_OPERATOR)
    ends = {each.name: _ends_at(inputs, pod, each) for each in own if (each.name, "cpu") not in pod.resizers.edited}
    over = [name for name, at in ends.items() if inputs.now >= at and real.sizes[name] != pod.sizes[name]]
    progress = None if real.applied else resize_progress(inputs, assignment.tracked._replace(pod=real))
    ends_at = min((at for at in ends.values() if inputs.now < at), default=None)
    # Less CPU may be what a resize that waits for room needs.
    if progress and not (over and (progress.stuck(inputs.now) or progress.reason is not Reason.IN_PROGRESS)):
        return Decision(assignment, progress.reason, progress.detail, look_again_at=ends_at or progress.stuck_at)
    if over:
        return _end(assignment, real, over)
    if ends_at:
        until = format_time(ends_at) if pod.ready else f"it is Ready, and {format_time(ends_at)} at the latest"
        detail = f"it keeps its start-up CPU until {until}"
        return Decision(assignment, Reason.BOOSTED, detail, look_again_at=ends_at, stay_open=True)
    return Decision(assignment, Reason.END_BOOST, "its start-up boost has ended", Action.NOTE, request=_removals(pod))


def _ends_at(inputs: PlanInput, pod: Pod, container: Container) -> float:
    """The API server's clock bounds it, so neither a flapping probe nor a node's clock can make it last."""
    latest = pod.created + inputs.options.startup_boost_limit
    return min(pod.ready_changed, latest) + boost_for(inputs, container).seconds if pod.ready else latest


def _end(assignment: Assignment, real: Pod, over: list[str]) -> Decision:
    inputs, pod, parts = assignment.given.inputs, assignment.pod, [(name, "cpu") for name in over]
    server, limit_range = inputs.surroundings.server, inputs.surroundings.limit_range
    why = "its start-up boost is over" if pod.ready else "it is not Ready within --startup-boost-limit"
    size = mixed(pod.sizes, _newest_size(assignment), parts)
    size = pod.sizes if resize_refusal(real, mixed(real.sizes, size, parts), server, limit_range) else size
    resized = mixed(real.sizes, size, parts)
    if obstacle := resize_refusal(real, resized, server, limit_range):
        return Decision(assignment, obstacle.reason, f"its start-up boost cannot be ended: {obstacle.detail}")
    move = Move(size, Purpose.TARGET, why, assignment.tracked.way_back, goes_on=size == pod.sizes)
    ending = Decision(assignment._replace(move=move), Reason.END_BOOST, why, Action.RESIZE, size)
    ending = ending._replace(restarting=restarted_by(real, resized), resized=resized)
    if ending.restarting and (job := job_obstacle(pod)):
        return Decision(assignment, job.reason, f"it keeps its start-up CPU, because {job.detail}")
    # One that a budget may hold, or the API server has refused, must not be tried that often.
    if ending.restarting or assignment.given.state.refused:
        return ending
    return ending._replace(look_again_at=inputs.now + _APPLY_SECONDS, stay_open=True)


def _newest_size(assignment: Assignment) -> Sizes:
    """The recommendation may have moved since the pod was created. Stages and windows say when it gets that."""
    inputs = assignment.given.inputs
    waits = inputs.vpa.mode is Mode.OFF or is_staged(inputs) or not inputs.window_open or assignment.waits
    return assignment.pod.sizes if waits else assignment.sizing.sizes


def is_left_behind(pod: Pod, vpa_name: str, state: ClusterState, options: Options) -> bool:
    """Whether its VPA was deleted during its boost, and no other VPA will end that.

    With no VPA there is no budget either, so a container that the resize would restart keeps its boost.
    """
    if (
        pod.boosted_for != vpa_name
        or not pod.live
        or not _boosted_by_podfit(pod)
        or restarted_by(pod, without_boost(pod).sizes)
    ):
        return False
    successor = winning_vpa(pod, state)
    return not all_are_paused(state, options) and (
        successor is None or (successor.standard and successor.name == vpa_name)
    )


def step_for_left_behind(pod: Pod) -> Step:
    steady = without_boost(pod).sizes
    sizes = {each.name: steady[each.name] for each in _boosted_by_podfit(pod)}
    step = Step(Action.RESIZE, pod.name, pod.uid, pod.version, Reason.END_BOOST)
    return step._replace(containers=container_changes(pod, sizes), annotations=_removals(pod))


def _removals(pod: Pod) -> dict[str, str | None]:
    return {each.boost.annotation: None for each in _boosted_by_podfit(pod) if each.boost}


def _boosted_by_podfit(pod: Pod) -> list[Container]:
    return [each for each in pod.resizable if each.boost and not each.boost.by_operator]
