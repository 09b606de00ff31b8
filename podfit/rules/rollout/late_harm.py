"""Harm that comes at any time to a pod that runs under its template's size: a release, a restart, a full node."""

from collections.abc import Iterator
from math import floor, inf

from podfit.api.pod import Container, Failure, Pod
from podfit.api.records.state import VpaState
from podfit.api.size import UNSET, Size, Sizes
from podfit.rules.model.compare import cuts
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.harm import LOOP_RESTARTS, LOOP_SECONDS, STRAY_SHARE, Failing, Harm, start_up_of
from podfit.rules.rollout.replica_groups import where
from podfit.rules.rollout.template import under_template
from podfit.rules.rollout.tracking import APPLY_SECONDS, STARTING_SECONDS, Tracked


def find_late_harm(inputs: PlanInput, state: VpaState, pods: list[Tracked]) -> Harm:
    """A failed start is harm unless it is a stray one among many pods. A crash loop always is."""
    unwell = where(lambda each: _is_unwell(each.pod, inputs.now), pods)
    start_up = start_up_of([each.pod for each in pods]) if unwell else 0
    signs = [sign for each in unwell for sign in _signs(inputs, state, each, start_up)]
    failing = [each for each in signs if isinstance(each, Failing)]
    tolerated = floor(sum(each.pod.live for each in pods) * STRAY_SHARE) if failing else 0
    if len(failing) <= tolerated:
        failing = [each for each in failing if each.conclusive]
    return Harm(failing, tolerated, min((each for each in signs if isinstance(each, float)), default=None))


def _signs(inputs: PlanInput, state: VpaState, tracked: Tracked, start_up: int) -> Iterator[Failing | float]:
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
    """How often it has ended at its present size, if it did so lately and was not doing so before the cut."""
    pod, record = tracked.pod, tracked.record
    resized_at = max(pod.resizers.resized_at, record.at if record and record.before else 0)
    if container.ended_at <= max(since, now - LOOP_SECONDS, resized_at + APPLY_SECONDS):
        return 0
    expected = record.restarts.get(container.name, 0) if record else 0
    crashes = container.runs_ended - expected
    # One that was cut as it started was not ready, but had not failed.
    was_starting = record and record.at < pod.created + STARTING_SECONDS and expected <= bool(container.restarts_for)
    failed_before = record and not (record.healthy or was_starting) and cuts(record.before, record.to)
    # Fewer crashes than a loop would have had since then show that it has been well in between.
    return 0 if record and failed_before and now < record.at + (crashes + 1) * 2 * LOOP_SECONDS else max(crashes, 0)


def _has_never_been_ready(tracked: Tracked) -> bool:
    """And has had its size from the start."""
    pod, record = tracked.pod, tracked.record
    from_the_start = record is not None and record.healthy and not record.before
    return from_the_start and not pod.ready and 0 < pod.ready_changed <= pod.started + APPLY_SECONDS


def _is_unwell(pod: Pod, now: float) -> bool:
    return bool(pod.failure) or not pod.ready or any(each.ended_at > now - LOOP_SECONDS for each in pod.resizable)
