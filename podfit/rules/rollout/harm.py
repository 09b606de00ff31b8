"""Whether a size does harm: on trial, or at any time while it is under the template's. OOM kills are judged apart."""

from collections.abc import Iterator
from functools import partial
from math import floor, inf
from typing import NamedTuple

from podfit.api.pod import Container, Failure, Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.state import Outcome, VpaState
from podfit.api.size import UNSET, Size, Sizes
from podfit.api.times import format_duration
from podfit.rules.model.compare import cuts, differing, mixed
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.replica_groups import by_group, where
from podfit.rules.rollout.template import under_template
from podfit.rules.rollout.tracking import APPLY_SECONDS, LOOP_SECONDS, Tracked
from podfit.rules.sizing.floors import floors_over

# This share of the changed pods may fail for reasons of their own, beyond the share that does so anyway.
STRAY_SHARE = 0.05
LOOP_RESTARTS = 3
_LONGEST_BACK_OFF_SECONDS = 300
_LONGEST_START_UP_SECONDS = 1800


class Failing(NamedTuple):
    tracked: Tracked
    cause: str
    cut: Sizes
    """The values to blame. Empty if the change cut nothing."""
    looping: bool = False
    conclusive: bool = False
    """It is harm however many other pods are well."""


class Harm(NamedTuple):
    failing: list[Failing]
    """Empty unless they are more than chance explains."""
    tolerated: int
    look_again_at: float | None


def find_harm(inputs: PlanInput, state: VpaState, pods: list[Tracked]) -> Harm:
    """Whether the pods on trial do worse than the workload did without the change."""
    watched = where(partial(_is_watched, inputs, state), pods)
    if not watched:
        return Harm([], 0, None)
    start_up = state.trial.start_up if state.trial else start_up_of([each.pod for each in pods if not each.on_trial])
    sign = partial(_sign, inputs, start_up)
    shared = by_group(sign, watched)
    # A failure names its pod.
    signs = [sign(each) if isinstance(shared[each.group], Failing) else shared[each.group] for each in watched]
    failing = [each for each in signs if isinstance(each, Failing)]
    deadlines = [each for each in signs if isinstance(each, float)]
    usual = _usual_share(inputs, state, pods)
    tolerated = floor(len(watched) * (STRAY_SHARE + usual))
    if len(failing) <= tolerated:
        failing = [each for each in failing if each.conclusive or (each.looping and not usual)]
    return Harm(failing, tolerated, min(deadlines, default=None))


def restarted_share(pods: list[Tracked], since: float) -> float:
    return sum(_has_crashed(each, since) for each in pods) / (len(pods) or 1)


def start_up_of(pods: list[Pod]) -> int:
    """How long the slowest pod took to get ready. A new pod is not harmed for taking as long."""
    calm = (pod for pod in pods if pod.ready and pod.started and not any(each.restarts for each in pod.containers))
    return min(max([0, *(pod.ready_changed - pod.started for pod in calm)]), _LONGEST_START_UP_SECONDS)


def _has_crashed(tracked: Tracked, since: float) -> bool:
    """A restart that a resize asked for is no crash, and an OOM kill has had its own answer."""
    ended = (each for each in tracked.pod.resizable if each.restarts and each.ended_at >= since)
    return any(not (each.oom_killed or _ended_by_resize(tracked, each)) for each in ended)


def _ended_by_resize(tracked: Tracked, container: Container) -> bool:
    record = tracked.record
    resized_at = max(tracked.pod.resizers.resized_at, record.at if record and record.before else 0)
    return bool(container.restarts_for) and 0 <= container.ended_at - resized_at <= container.ran_for


def _is_watched(inputs: PlanInput, state: VpaState, tracked: Tracked) -> bool:
    """Only a size that the kubelet has applied can do harm, and a cut under a floor has taken its blame."""
    pod, record = tracked.pod, tracked.record
    if not tracked.on_trial or record is None or not (pod.live or pod.failure):
        return False
    tried = _tried(tracked, record)
    changed = differing(tracked.way_back, tried)
    floors = floors_over(pod, tried, state, inputs.tolerance)
    if not changed or any((each.container, each.resource) in changed for each in floors):
        return False
    # A failed pod stays as it is, long after its harm has been answered.
    answered = (each.at for each in state.history if each.outcome is Outcome.ROLLED_BACK)
    if not pod.live and record.at <= max([state.forced_at, *answered]):
        return False
    # A person's own size takes no blame for growing.
    staged = inputs.controls.stages and not (tracked.edited and tried == pod.sizes)
    return bool(staged or cuts(tracked.way_back, tried))


def _tried(tracked: Tracked, record: LastChange) -> Sizes:
    """Running without a raise's extra mebibyte, for now, is no cut. Nor is CPU that a boost still hides."""
    pod = tracked.pod
    untried = [] if pod.applied else [(name, "memory") for name in record.raised_again if name in tracked.way_back]
    untried += ((each.name, "cpu") for each in pod.resizable if each.boost) if pod.boosted else ()
    return mixed(tracked.tried, tracked.way_back, untried) if untried else tracked.tried


def _sign(inputs: PlanInput, start_up: int, tracked: Tracked) -> Failing | float | None:
    """What is wrong with the pod, or when its being unready will have lasted too long."""
    pod, record = tracked.pod, tracked.record
    if record is None or not record.healthy:
        return None
    cut = cuts(tracked.way_back, _tried(tracked, record))
    if pod.failure is Failure.MEMORY_PRESSURE:
        memory = {name: part for name, size in cut.items() if (part := size.of_resource("memory")) != UNSET}
        return Failing(tracked, f"pod {pod.name} was evicted for memory", memory or cut, conclusive=bool(memory))
    # More memory answers a kill, and what follows from it.
    if any(each.oom_killed and (each.ended_at > record.oom or each.down) for each in pod.resizable):
        return None
    if pod.failure:
        return Failing(tracked, f"pod {pod.name} failed", cut)
    for each in (each for each in pod.resizable if not each.oom_killed):
        # A person's resize restarts it as podfit's would.
        expected = record.restarts.get(each.name, 0) + (tracked.edited and _ended_by_resize(tracked, each))
        if (restarts := each.runs_ended - expected) > 0:
            own = {each.name: cut[each.name]} if each.name in cut else cut
            cause = f"container {each.name} of pod {pod.name} restarted"
            return Failing(tracked, cause, own, looping=restarts >= LOOP_RESTARTS)
    # No cut keeps a pod from being scheduled, or from pulling its image.
    pending = pod.phase == "Pending"
    if pod.ready or (pending and not (inputs.controls.stages and cuts(tracked.tried, tracked.way_back))):
        return None
    starting = not record.before or any(each.restarts_for for each in pod.resizable)
    limit = inputs.options.unready_limit
    # One that was down when it got this size has a back-off to sit out first.
    given_at = max(record.at, record.applied_at)
    killed_at = record.oom if pod.ready_changed <= record.oom + APPLY_SECONDS else 0
    down_at = max(killed_at, given_at if record.before and pod.ready_changed < given_at else 0)
    deadline = float(
        max(pod.ready_changed, record.at, down_at + _LONGEST_BACK_OFF_SECONDS) + limit + (start_up if starting else 0)
    )
    if inputs.now < deadline:
        return deadline
    return Failing(tracked, f"pod {pod.name} was not ready for {format_duration(limit)}", {} if pending else cut)


def _usual_share(inputs: PlanInput, state: VpaState, pods: list[Tracked]) -> float:
    """Of pods that fail without the change: shortly before it, or now among those that do not have it."""
    began = state.trial.started if state.trial else inputs.now - inputs.options.oom_watch
    others = [each for each in pods if each.pod.live and each.pod.phase == "Running" and not each.on_trial]
    down = (each.pod for each in others if not each.pod.ready and not each.pod.last_oom)
    unready = sum(pod.created < began <= pod.ready_changed for pod in down) / (len(others) or 1)
    return max(state.trial.restarting if state.trial else 0, restarted_share(others, began), unready)


def find_late_harm(inputs: PlanInput, state: VpaState, pods: list[Tracked]) -> Harm:
    """For pods under their template's size. A failed start is harm unless it is a stray one. A crash loop always is."""
    unwell = where(lambda each: _is_unwell(each.pod, inputs.now), pods)
    start_up = start_up_of([each.pod for each in pods]) if unwell else 0
    signs = [sign for each in unwell for sign in _late_signs(inputs, state, each, start_up)]
    failing = [each for each in signs if isinstance(each, Failing)]
    tolerated = floor(sum(each.pod.live for each in pods) * STRAY_SHARE) if failing else 0
    if len(failing) <= tolerated:
        failing = [each for each in failing if each.conclusive]
    return Harm(failing, tolerated, min((each for each in signs if isinstance(each, float)), default=None))


def _late_signs(inputs: PlanInput, state: VpaState, tracked: Tracked, start_up: int) -> Iterator[Failing | float]:
    """What is wrong with the pod, or when its start will have taken too long."""
    pod, now = tracked.pod, inputs.now
    if not pod.applied or not (under := under_template(inputs, pod, tracked.record)):
        return
    since = max(state.forced_at, now - inputs.options.floor_lifetime)
    # The watch judges all but a crash loop, which it would excuse while other pods restart too.
    watched = tracked.on_trial and cuts(tracked.way_back, pod.current_sizes)
    if not watched and pod.failure is Failure.MEMORY_PRESSURE and max(pod.ready_changed, pod.created) > since:
        memory = {name: Size(memory_request=size.memory_request) for name, size in under.items() if size.memory_request}
        if memory:
            yield Failing(tracked, f"pod {pod.name} was evicted for memory", memory, conclusive=True)
    if not pod.live or pod.phase != "Running":
        return
    for each in pod.resizable:
        # No crash comes from a low memory request, and a boost hides the CPU.
        size = under.get(each.name, UNSET)
        size = size if size.memory_limit else size.of_resource("cpu")
        blamed: Sizes = {each.name: size.of_resource("memory") if each.boost else size}
        if blamed[each.name] == UNSET or each.oom_killed or _may_be_its_resize(state, tracked, each):
            continue
        what, crashes = f"container {each.name} of pod {pod.name}", _crashes(tracked, each, since, now)
        if crashes >= LOOP_RESTARTS and each.ran_for < LOOP_SECONDS:
            yield Failing(tracked, f"{what} keeps restarting", blamed, looping=True, conclusive=True)
        elif watched:
            continue
        elif crashes and not pod.ready and pod.ready_changed < each.ended_at - each.ran_for + APPLY_SECONDS:
            yield Failing(tracked, f"{what} failed to start", blamed)
        elif blamed[each.name].cpu_limit and _has_never_been_ready(tracked) and pod.started > state.forced_at:
            deadline = float(pod.started + start_up + inputs.options.unready_limit)
            slow = Failing(tracked, f"{what} does not get ready", {each.name: size.of_resource("cpu")})
            yield deadline if now < deadline else slow


def _may_be_its_resize(state: VpaState, tracked: Tracked, container: Container) -> bool:
    """Kills that its record could not count, and then a late resize's restart, would pass for a crash loop."""
    since = tracked.record.at if tracked.record else inf
    uncounted = any(each.container == container.name and each.pending_at > since for each in state.floors)
    return uncounted and bool(container.restarts_for) and not container.backing_off


def _crashes(tracked: Tracked, container: Container, since: float, now: float) -> int:
    """How often it has ended at its present size, if it did so lately."""
    pod, record = tracked.pod, tracked.record
    resized_at = max(pod.resizers.resized_at, record.at if record and record.before else 0)
    if container.ended_at <= max(since, now - LOOP_SECONDS, resized_at + APPLY_SECONDS):
        return 0
    return max(container.runs_ended - (record.restarts.get(container.name, 0) if record else 0), 0)


def _has_never_been_ready(tracked: Tracked) -> bool:
    """And has had its size from the start."""
    pod, record = tracked.pod, tracked.record
    from_the_start = record is not None and record.healthy and not record.before
    return from_the_start and not pod.ready and 0 < pod.ready_changed <= pod.started + APPLY_SECONDS


def _is_unwell(pod: Pod, now: float) -> bool:
    return bool(pod.failure) or not pod.ready or any(each.ended_at > now - LOOP_SECONDS for each in pod.resizable)
