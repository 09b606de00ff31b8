"""Whether an OOM kill's floors bind all replicas or one, so that one replica's leak does not raise them all."""

from collections.abc import Iterator

from podfit.api.records.state import Floor, VpaState
from podfit.api.size import UNSET
from podfit.api.vpa import Mode
from podfit.rules.model.compare import memory_of, without_shrinking
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.template import back_to_template
from podfit.rules.rollout.tracking import APPLY_SECONDS, Tracked

_OUTGROWN = 1.15


def for_whom(
    inputs: PlanInput, state: VpaState, tracked: Tracked, back: Floor | None, raised: Floor, *, cured: bool
) -> list[Floor]:
    """`back` takes back a cut, and `raised` gives more than killed. A pod that `back` has `cured` needs no raise."""
    floors = list(_way_back_for_whom(inputs, state, tracked, back)) if back else []
    if not cured:
        return [*floors, raised.but(pod=tracked.pod.name) if _is_alone(inputs, state, tracked, raised) else raised]
    # Its way back may be its own, while the other replicas have what it was killed with.
    exposed = not raised.pod and all(each.pod for each in floors)
    return [*floors, raised] if exposed and not _is_alone(inputs, state, tracked, raised) else floors


def shared_by_two(inputs: PlanInput, floors: list[Floor]) -> Iterator[Floor]:
    """Two replicas may each have seemed alone as they were killed."""
    own = [each for each in floors if each.pod and not each.proven and each.pod not in inputs.vpa.pod_targets]
    for each in own:
        others = (one for one in own if one.container == each.container and one is not each)
        if any(memory_of(one.too_little) >= memory_of(each.too_little) for one in others):
            yield each.but(pod="")


def _way_back_for_whom(inputs: PlanInput, state: VpaState, tracked: Tracked, floor: Floor) -> Iterator[Floor]:
    """A way back far above every other replica's, as after a leak, is this pod's alone."""
    pod, name = tracked.pod, floor.container
    template = back_to_template(inputs, pod, tracked.record)[name]
    usual = without_shrinking(state.proven.get(name, template), template).of_resource("memory")
    theirs = [each.sizes.get(name, UNSET) for each in inputs.pod_set.pods if each.live and each.name != pod.name]
    if (
        floor.pod
        or not (_in_place(inputs) and theirs)
        or memory_of(floor.instead) < _OUTGROWN * max(map(memory_of, (usual, *theirs)))
    ):
        yield floor
        return
    if floor.too_little.lower_than(usual) == floor.too_little:
        yield floor.but(instead=usual)
    yield floor.but(pod=pod.name)


def _is_alone(inputs: PlanInput, state: VpaState, tracked: Tracked, floor: Floor) -> bool:
    """Whether it has outgrown a raise that is enough for the other replicas. Then the next, in place, is its own."""
    if not _in_place(inputs):
        return False
    pod, name, had = tracked.pod, floor.container, memory_of(floor.too_little)
    raises = {each.pod: each for each in state.floors if each.container == name and not each.proven}
    shared, others = raises.pop("", None), [each for each in inputs.pod_set.pods if each.name != pod.name]
    theirs = [memory_of(each.sizes[name]) for each in others if each.live and name in each.sizes]
    # The others may be trying a cut, which makes no leak of the size that all had.
    usual = (memory_of(each.get(name, UNSET)) for each in (inputs.template, state.proven))
    # The shared floor may have expired, or been lifted, while the leak went on.
    outgrown = bool(theirs) and had >= _OUTGROWN * max(*theirs, *usual)
    # A canary has more than the others only until their turn comes.
    outgrown &= not (tracked.on_trial and memory_of(tracked.way_back[name]) < had)
    if not (outgrown or (shared and had > memory_of(shared.too_little) and pod.live and theirs)):
        return False
    since = shared.killed_at + APPLY_SECONDS if shared else 0
    killed = (one for each in others for one in each.resizable if one.name == name and one.oom_killed)
    sizes = [each.current for each in killed if each.ended_at > since]
    return all(memory_of(size) < had for size in (*sizes, *(each.too_little for each in raises.values())))


def _in_place(inputs: PlanInput) -> bool:
    """Otherwise a pod gets its size as it is created, when nothing tells whose successor it is."""
    return inputs.vpa.mode not in (Mode.RECREATE, Mode.INITIAL)
