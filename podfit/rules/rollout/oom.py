"""An OOM kill sets a floor at the memory that the container ran with, whoever chose that."""

from collections.abc import Iterator
from math import ceil

from podfit.api.pod import Container
from podfit.api.records.state import Floor, VpaState
from podfit.api.size import UNSET, Size, format_amount
from podfit.api.vpa import ContainerRule, Mode, digest
from podfit.rules.model.compare import memory_of, memory_rank, without_shrinking
from podfit.rules.model.limits import follows_request
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.floors import floor_at, floor_under_cut, way_back_from_harm
from podfit.rules.rollout.template import back_to_template, whose_doing
from podfit.rules.rollout.tracking import APPLY_SECONDS, Tracked
from podfit.rules.sizing.pod_cgroup import raises_are_spent

_MEBIBYTE = 2**20
_OUTGROWN = 1.15


def floors_for_kills(inputs: PlanInput, state: VpaState, tracked: Tracked) -> Iterator[Floor]:
    """A cut is taken back, to the template at least. Where that gives no more memory, memory is raised."""
    pod = tracked.pod
    # Once its floor has expired, a kill must set a new one all the same, or the pod could be cut.
    floored = any(each.resource == "memory" and each.pod in ("", pod.name) for each in state.floors)
    if floored and raises_are_spent(pod, tracked.record, state):
        return
    for container in (each for each in pod.resizable if each.oom_killed):
        ran = _size_at_kill(inputs, state, tracked, container)
        own = (each for each in state.floors if (each.pod, each.container) == (pod.name, container.name))
        answered = max((memory_of(each.too_little) for each in own if not each.proven), default=0)
        if ran is None or memory_of(ran) <= answered:
            continue
        name, way_back = container.name, way_back_from_harm(inputs, tracked, container.name)
        at_fault = Size(memory_limit=ran.memory_limit) if ran.memory_limit else Size(memory_request=ran.memory_request)
        cause = (
            f"container {name} of pod {pod.name} was OOM-killed at {format_amount('memory', memory_of(ran))}; "
            f"{whose_doing(state, tracked.record, name, 'memory', at_fault, way_back)}"
        )
        facts = {
            "incident": digest(pod.uid, name, container.ended_at),
            "killed_at": container.ended_at,
            "until": int(min(container.ended_at, inputs.now) + inputs.options.floor_lifetime),
        }
        cut = ran.of_resource("memory").lower_than(way_back)
        cured = at_fault.only(cut) != UNSET
        back: list[Floor] = []
        if cut != UNSET:
            floor = floor_under_cut(inputs, state, tracked, name, "memory", at_fault if cured else cut, cause)
            back = list(_for_whom(inputs, state, tracked, floor.but(**facts)))
        yield from back
        keeps_request = inputs.vpa.generated and not follows_request(ran, "memory", guaranteed=False)
        raised = _raised(ran, inputs.vpa.rule_for(name), keeps_request=keeps_request)
        floor = floor_at(inputs, pod, name, "memory", at_fault, raised, cause).but(**facts, proven=False)
        if not cured:
            yield floor.but(pod=pod.name) if _is_alone(inputs, state, tracked, floor) else floor
        elif not floor.pod and all(each.pod for each in back) and not _is_alone(inputs, state, tracked, floor):
            # Its way back is its own, and the other replicas have what it was killed with.
            yield floor


def shared_by_two(inputs: PlanInput, floors: list[Floor]) -> Iterator[Floor]:
    """Two replicas may each have seemed alone as they were killed."""
    own = [each for each in floors if each.pod and not each.proven and each.pod not in inputs.vpa.pod_targets]
    for each in own:
        others = (one for one in own if one.container == each.container and one is not each)
        if any(memory_of(one.too_little) >= memory_of(each.too_little) for one in others):
            yield each.but(pod="")


def _for_whom(inputs: PlanInput, state: VpaState, tracked: Tracked, floor: Floor) -> Iterator[Floor]:
    """A way back far above every other replica's, as after a leak, is this pod's alone."""
    pod, name = tracked.pod, floor.container
    template = back_to_template(inputs, pod, tracked.record)[name]
    usual = without_shrinking(state.proven.get(name, template), template).of_resource("memory")
    theirs = [each.sizes.get(name, UNSET) for each in inputs.pod_set.pods if each.live and each.name != pod.name]
    in_place = inputs.vpa.mode not in (Mode.RECREATE, Mode.INITIAL)
    if (
        floor.pod
        or not (in_place and theirs)
        or memory_of(floor.instead) < _OUTGROWN * max(map(memory_of, (usual, *theirs)))
    ):
        yield floor
        return
    if floor.too_little.lower_than(usual) == floor.too_little:
        yield floor.but(instead=usual)
    yield floor.but(pod=pod.name)


def _is_alone(inputs: PlanInput, state: VpaState, tracked: Tracked, floor: Floor) -> bool:
    """Whether it has outgrown a raise that is enough for the other replicas. Then the next, in place, is its own."""
    if inputs.vpa.mode in (Mode.RECREATE, Mode.INITIAL):
        return False
    pod, name, had = tracked.pod, floor.container, memory_of(floor.too_little)
    raises = {each.pod: each for each in state.floors if each.container == name and not each.proven}
    shared, others = raises.pop("", None), [each for each in inputs.pod_set.pods if each.name != pod.name]
    theirs = [memory_of(each.sizes[name]) for each in others if each.live and name in each.sizes]
    # The shared floor may have expired, or been lifted, while the leak went on.
    outgrown = bool(theirs) and had >= _OUTGROWN * max(*theirs, memory_of(inputs.template.get(name, UNSET)))
    # A canary has more than the others only until their turn comes.
    outgrown &= not (tracked.on_trial and memory_of(tracked.way_back[name]) < had)
    if not (outgrown or (shared and had > memory_of(shared.too_little) and pod.live and theirs)):
        return False
    since = shared.killed_at + APPLY_SECONDS if shared else 0
    killed = (one for each in others for one in each.resizable if one.name == name and one.oom_killed)
    sizes = [each.current for each in killed if each.ended_at > since]
    return all(memory_of(size) < had for size in (*sizes, *(each.too_little for each in raises.values())))


def _size_at_kill(inputs: PlanInput, state: VpaState, tracked: Tracked, container: Container) -> Size | None:
    """None if the kill is history, has been answered, or was at a size that nothing tells any more."""
    pod, record, name, killed_at = tracked.pod, tracked.record, container.name, container.ended_at
    answered = max(record.oom if record else 0, state.forced_at)
    if killed_at <= answered or inputs.now >= killed_at + inputs.options.floor_lifetime:
        return None
    recorded = record is not None and record.to.get(name) == container.spec
    resized_at = max(pod.resizers.resized_at, record.at if record and record.before and recorded else 0)
    floors = [each for each in state.floors if (each.container, each.resource) == (name, "memory")]
    # The proven size is only a guess at what a pod without a record had, and may have been raised since.
    if record is None and floors and killed_at <= resized_at:
        return None
    second_kill = record is not None and container.runs_ended - record.restarts.get(name, 0) > 1
    # A kill that came with podfit's own raise was at the size before it, whoever has resized the pod since.
    before = record.before if record and not second_kill and killed_at <= record.at + APPLY_SECONDS else {}
    if not container.applied:
        running = container.current
        return running if recorded else min(running, before.get(name, running), key=memory_rank)
    if record and recorded and any(killed_at <= each.pending_at for each in floors):
        return min(container.current, record.before.get(name, container.current), key=memory_rank)
    # With no record to say so, a kill that brought the present size must not be blamed on it.
    if not recorded and (resized_at or record) and any(killed_at <= each.killed_at for each in floors):
        return None
    if (recorded and second_kill) or killed_at > resized_at + APPLY_SECONDS:
        return container.current
    # A person's resize hides whether a raise ever reached a container that was down. If it did, other pods will tell.
    if record and not recorded and name in record.raised_while_down:
        before = record.before
    earlier = ((record.before if recorded else record.to) if record else state.proven).get(name, container.current)
    earlier = min(earlier, before.get(name, earlier), key=memory_rank)
    if memory_rank(earlier) < memory_rank(container.current):
        return earlier
    return container.current if recorded or killed_at >= resized_at else None


def _raised(ran: Size, rule: ContainerRule, *, keeps_request: bool) -> Size:
    """Otherwise the request grows in proportion, which keeps the pod's QoS class."""
    had = memory_of(ran)
    wanted = max(ceil(had * rule.oom_ratio), had + rule.oom_bytes, had)
    if wanted == had:
        return ran
    wanted = -(-wanted // _MEBIBYTE) * _MEBIBYTE
    if not ran.memory_limit:
        return ran._replace(memory_request=wanted)
    if keeps_request:
        return Size(memory_limit=wanted)
    request = ran.memory_request and -(-ran.memory_request * wanted // (had * _MEBIBYTE)) * _MEBIBYTE
    if request and ran.memory_request != had:
        request = max(min(request, wanted - _MEBIBYTE), ran.memory_request or 0)
    return ran.with_resource("memory", request, wanted)
