"""Where each pod stands in a change: its way back, and whether it runs a size that is not proven yet."""

from collections.abc import Iterable
from math import ceil, inf
from typing import NamedTuple

from podfit.api.pod import Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.reading import last_change_of
from podfit.api.records.state import VpaState
from podfit.api.size import Sizes
from podfit.rules.model.compare import cuts, growth_only, restarted_by
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.template import has_new_image, template_as_it_came

# A run that ended this soon after a resize may not have had the new size yet.
APPLY_SECONDS = 2
_LATE_SECONDS = 30
STARTING_SECONDS = 60
# A crash loop starts its container at least every five minutes.
LOOP_SECONDS = 600
# Clocks that agree can still differ by this much, as times are whole seconds.
_CLOCK_SLACK_SECONDS = 2


class Tracked(NamedTuple):
    pod: Pod
    """With its node's times on podfit's clock."""
    record: LastChange | None
    way_back: Sizes
    on_trial: bool
    """It has been given a size that has yet to run through its watch."""
    note: LastChange | None = None
    """Its record as it should be stored, if that has gone out of date."""
    group: str = ""
    """Names its replica group."""

    @property
    def tried(self) -> Sizes:
        """What it ran when it last failed. A person may have rescued it since."""
        record, pod = self.record, self.pod
        if record is None or not self.edited or not pod.applied:
            return pod.current_sizes
        edited_at = max(pod.resizers.edited_at, pod.resizers.resized_at) or inf
        # The run that the edit itself has ended may follow one that failed.
        failures = [each.ended_at - (each.ran_for if each.restarts_for else 0) for each in pod.resizable]
        failed_at = max(0 if pod.ready else pod.ready_changed, *failures)
        return pod.sizes | _own(record.to, pod) if failed_at <= edited_at + APPLY_SECONDS else pod.current_sizes

    @property
    def edited(self) -> bool:
        """Whether someone has resized it since podfit did."""
        record, (_, edited_at, _) = self.record, self.pod.resizers
        if record is None or self.pod.sizes == record.to:
            return False
        return edited_at >= record.at or (bool(record.before) and self.pod.sizes != record.before)


def track(inputs: PlanInput, state: VpaState, pod: Pod) -> Tracked:
    stored = last_change_of(pod)
    record = _with_fresh_baseline(pod, stored, inputs.now)
    on_trial, way_back = False, pod.current_sizes
    if record and is_unproven(record, state):
        way_back = pod.sizes | _own(record.way_back, pod)
        # What an earlier image ran proves nothing of this one.
        if anew := has_new_image(state, pod):
            way_back = growth_only(way_back, template_as_it_came(inputs, pod, record))
        on_trial = way_back != pod.sizes
        if on_trial and not anew and only_catches_up(inputs, state, pod, way_back, pod.sizes):
            # It needs no trial, but an early OOM kill is still answered with what it had.
            on_trial = False
            way_back = way_back if inputs.now < record.at + inputs.options.oom_watch else pod.current_sizes
    if record and on_trial:
        record = _with_late_apply(pod, record, inputs.now)
        # It was not failing when it was changed, but had yet to get ready.
        if not record.healthy and record.before and pod.ready and is_starting(pod, record.at):
            record = record.but(healthy=True)
    record = _with_clock(pod, record, inputs.now, on_trial=on_trial)
    # This pass judges what has befallen the size that it runs. The pending one must not be blamed for that later.
    note = _with_restarts(pod, record) if record and not pod.applied else record
    if not pod.applied and pod.last_oom > (record.oom if record else 0):
        note = _with_kill(pod, note or _first_record(pod))
    return Tracked(on_our_clock(pod, record), record, way_back, on_trial, None if note is stored else note, pod.name)


def only_catches_up(inputs: PlanInput, state: VpaState, pod: Pod, had: Sizes, sizes: Sizes) -> bool:
    """Whether these are the proven sizes. A cut is still tried on a pod that sat out the trial that proved it."""
    if pod.name in inputs.vpa.pod_targets or not sizes.items() <= state.proven.items():
        return False
    return pod.created >= state.proven_at or not cuts(had, sizes)


def first_proven_at(inputs: PlanInput, pods: Iterable[Pod]) -> int:
    """For a VPA that remembers nothing: a change counts as proven if it was applied a whole watch ago."""
    unapplied = (record.trying_since - 1 for pod in pods if (record := last_change_of(pod)) and not pod.applied)
    return max(min([int(inputs.now - inputs.options.oom_watch) - 1, *unapplied]), 1)


def is_healthy(pod: Pod, record: LastChange | None, now: float) -> bool:
    """Ready, and not in a crash loop, which has its ready moments."""
    expected = record.restarts if record else {}
    return pod.ready and not any(
        now - each.ended_at < LOOP_SECONDS and each.restarts - expected.get(each.name, 0) >= 2 for each in pod.resizable
    )


def is_starting(pod: Pod, at: float) -> bool:
    """Whether it was new then, and has had no restart but that of a resize."""
    calm = all(each.runs_ended <= bool(each.restarts_for) and not each.oom_killed for each in pod.resizable)
    return calm and at < pod.created + STARTING_SECONDS


def is_unproven(record: LastChange, state: VpaState) -> bool:
    from_version_1 = bool(record.rollout) and state.trial is not None and state.trial.rollout == record.rollout
    return from_version_1 or record.trying_since > state.proven_at


def _first_record(pod: Pod) -> LastChange:
    """For a note on a pod whose resize is pending. A person's resize must not come to look like podfit's."""
    return LastChange(to=pod.current_sizes if pod.resizers.edited else pod.sizes)


def _own(sizes: Sizes, pod: Pod) -> Sizes:
    return {name: sizes[name] for name in pod.sizes if name in sizes}


def _with_fresh_baseline(pod: Pod, record: LastChange | None, now: float) -> LastChange | None:
    """What befalls a pod before the kubelet has applied a size is not that size's doing."""
    if record is None or pod.applied or pod.current_sizes != record.way_back or pod.sizes != record.to:
        return record
    fresh = _with_restarts(pod, record)
    # Being down may be the first sign of the resize itself.
    if any(each.restarts_for for each in pod.containers) or (fresh is record and pod.ready == record.healthy):
        return fresh
    healthy = is_healthy(pod, record, now) and (record.healthy or is_healthy(pod, None, now))
    return fresh if healthy == fresh.healthy else fresh.but(healthy=healthy)


def _with_restarts(pod: Pod, record: LastChange) -> LastChange:
    """Expects the runs that have ended so far, and the one that the pending resize will end."""
    restarting = restarted_by(pod, pod.sizes)
    counts = {each.name: each.runs_ended + (each.name in restarting) for each in pod.resizable}
    more = {name: count for name, count in counts.items() if count > record.restarts.get(name, 0)}
    return record.but(restarts=record.restarts | more) if more else record


def _with_late_apply(pod: Pod, record: LastChange, now: float) -> LastChange:
    """Being unready counts against a size from when it was applied, and no status tells when that was."""
    if pod.applied:
        return record.but(applied_at=int(now)) if record.late and not record.applied_at else record
    late = not (pod.ready or record.late) and now > record.at + _LATE_SECONDS
    return record.but(late=True) if late else record


def _with_kill(pod: Pod, record: LastChange) -> LastChange:
    """Once the kubelet has applied a resize, nothing else tells that an earlier kill was at the former size."""
    expected = {each.name: each.runs_ended + bool(each.restarts_for) for each in pod.resizable if each.oom_killed}
    return record.but(oom=pod.last_oom, restarts=record.restarts | expected)


def _with_clock(pod: Pod, record: LastChange | None, now: float, *, on_trial: bool) -> LastChange | None:
    """A time in the future counts from when it was first seen, which takes remembering how far ahead it was."""
    unready_since = pod.ready_changed if on_trial and not pod.ready else 0
    ahead = max(unready_since, pod.resize.since if pod.resize and not pod.applied else 0) - now
    if ahead <= (record.clock_ahead if record else 0) + _CLOCK_SLACK_SECONDS:
        return record
    return (record or _first_record(pod)).but(clock_ahead=min(ceil(ahead), 2**35))


def on_our_clock(pod: Pod, record: LastChange | None) -> Pod:
    if record is None or not record.clock_ahead:
        return pod
    resize = pod.resize and pod.resize._replace(since=max(pod.resize.since - record.clock_ahead, 0))
    return pod._replace(ready_changed=max(pod.ready_changed - record.clock_ahead, 0), resize=resize)
