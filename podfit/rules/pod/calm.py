"""Follows the pods of a VPA at rest through changes that cannot bring work, at a cost that does not grow with them.

At rest, a pod's verdict depends on no other pod. So a pod keeps its verdict for as long as it is well, and a new one
gets that of a replica like it. This only ever repeats what the planner has said; in any doubt it gives up.
"""

from collections import Counter
from collections.abc import Hashable
from math import inf
from operator import attrgetter

from podfit.api import annotations as keys
from podfit.api.pod import Failure, Pod
from podfit.api.records.reading import last_change_of
from podfit.api.records.state import VpaState
from podfit.api.selector import selects
from podfit.api.vpa import Matching
from podfit.rules.model.compare import moved
from podfit.rules.model.context import VpaContext
from podfit.rules.model.controls import asks_by_annotation, read_controls
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Count, Phase, Plan, Tally, Verdict
from podfit.rules.model.reasons import SATISFIED, Reason
from podfit.rules.rollout.harm import LOOP_RESTARTS, LOOP_SECONDS

_of_container = attrgetter("name", "spec", "role", "other", "restarts_for", "heap", "memory_rounding", "image")
_WATCHING_ONLY = (Reason.OFF, Reason.INITIAL)
_WELL = SATISFIED | {Reason.NO_RECOMMENDATION, *_WATCHING_ONLY}
_LEAVING = frozenset({Reason.TERMINATING, Reason.TERMINATED})
_AT_REST = _WELL | _LEAVING | {Reason.PENDING, Reason.UNHEALTHY}
# A Katalyst VPA's conditions count pods only while some have another reason than these.
_UNCOUNTED = SATISFIED | _LEAVING


def calm_after(decided: Plan, context: VpaContext, pods: list[Pod], options: Options) -> "Calm | None":
    """None unless the plan is at rest."""
    vpa = context.vpa
    busy = decided.steps or decided.notices or decided.state or decided.probe or decided.stay_open
    if busy or decided.phase is not Phase.STEADY or decided.hold not in (None, *_WATCHING_ONLY):
        return None
    singles_out = vpa.pod_targets or vpa.status.get("podResources") or vpa.matching is not Matching.ALL
    if singles_out or context.match.problem or asks_by_annotation(vpa, options) or not decided.tally.keys() <= _AT_REST:
        return None
    state = read_controls(vpa, options).state
    if state.trial or state.floors or state.hold or state.evictions or state.unsized or state.template_raised:
        return None
    if state.refused or state.workload not in ("", str(vpa.target)) or not all(_is_settled(e, state) for e in pods):
        return None
    return Calm(decided, context, pods, state, options)


class Calm:
    """It changes in place, because a copy for each event would grow with the pods."""

    __slots__ = (
        "_builds",
        "_models",
        "_options",
        "_pods_may_change",
        "_ready",
        "_reasons",
        "_selector",
        "_standard",
        "_state",
        "_stores_proven",
        "tally",
        "unhealthy_at",
    )

    def __init__(self, decided: Plan, context: VpaContext, pods: list[Pod], state: VpaState, options: Options) -> None:
        self._state, self._options = state, options
        self._standard, self._selector = context.vpa.standard, context.match.selector
        self._stores_proven = decided.hold is not Reason.OFF
        # A notice may stand for the sake of a single pod.
        self._pods_may_change = not (decided.hold or decided.standing)
        self._reasons = {each.pod: each.reason for each in decided.verdicts}
        self.tally: Tally = decided.tally
        """Once it has changed, without examples."""
        self._builds = Counter(_build(pod) for pod in pods if pod.live)
        self._ready = [0, 0]
        """How many ready pods have another size than the proven one, and how many have that."""
        self._models: dict[Hashable, tuple[Reason, int]] = {}
        """By likeness, the reason of such a pod while it runs well, and the date of the oldest."""
        self.unhealthy_at: dict[str, float] = {}
        """By name, when a pod that has become unready since the plan calls for a new one."""
        verdicts = {each.pod: each for each in decided.verdicts}
        for pod in pods:
            self._count_ready(pod, 1)
            if self._pods_may_change:
                self._learn_from(pod, verdicts[pod.name])

    def absorbs(self, old: Pod | None, new: Pod | None, now: float) -> bool:
        """Whether a new plan would have no work either. Once it has said no, it is spent.

        The pod must be one that no other VPA might select.
        """
        pod = new or old
        before = self._reasons.get(old.name) if old else None
        if pod is None or (old and before is None) or _was_killed(old) or _was_killed(new):
            return False
        after = self._reason_for(old, new, before, now) if new else None
        if (new and after is None) or not self._recount(before, after) or not self._keeps_the_sizes(old, new):
            return False
        self.unhealthy_at.pop(pod.name, None)
        if after is None:
            del self._reasons[pod.name]
            return True
        self._reasons[pod.name] = after
        if pod.live and pod.phase == "Running" and not pod.ready and pod.ready_changed:
            self.unhealthy_at[pod.name] = pod.ready_changed + self._options.unready_limit
        return now < self.unhealthy_at.get(pod.name, inf)

    def _reason_for(self, old: Pod | None, new: Pod, before: Reason | None, now: float) -> Reason | None:
        if not (_is_the_same(old, new) if old else selects(self._selector, new.labels) and new.live):
            return None
        if new.failure is Failure.MEMORY_PRESSURE:
            return None
        if not new.live:
            return Reason.TERMINATING if new.active else Reason.TERMINATED
        if _may_suffer(new, now):
            return None
        if old and before in _WELL and (old.node, old.phase, old.started) == (new.node, new.phase, new.started):
            return before
        return self._reason_of_its_like(new)

    def _reason_of_its_like(self, pod: Pod) -> Reason | None:
        model = self._models.get(_likeness(pod, self._state))
        if model is None or pod.no_room_for or pod.phase not in ("Pending", "Running"):
            return None
        reason, oldest = model
        # Age can make a small change worth it, and the plan's own timer covers only pods as young as its model.
        if reason is Reason.WITHIN_TOLERANCE and min(pod.created, pod.started or pod.created) < oldest:
            return None
        waits = (self._standard and not pod.node) or (reason is Reason.ON_TARGET and pod.phase == "Pending")
        return Reason.PENDING if waits else reason

    def _learn_from(self, pod: Pod, verdict: Verdict) -> None:
        runs = verdict.reason in _WELL and pod.phase == "Running" and pod.started
        # What holds a size back may depend on the pod's phase or its node.
        if runs and not any(each.reason for each in verdict.trail) and (likeness := _likeness(pod, self._state)):
            record = last_change_of(pod)
            model = (verdict.reason, max(pod.created, pod.started, record.at if record else 0))
            self._models[likeness] = min(self._models.get(likeness, model), model, key=lambda each: each[1])

    def _recount(self, before: Reason | None, after: Reason | None) -> bool:
        if before is after:
            return True
        counts = {reason: count.pods - (reason is before) for reason, count in self.tally.items()}
        if after:
            counts[after] = counts.get(after, 0) + 1
        self.tally = {reason: Count(count) for reason, count in counts.items() if count}
        return self._pods_may_change and (self._standard or counts.keys() <= _UNCOUNTED)

    def _keeps_the_sizes(self, old: Pod | None, new: Pod | None) -> bool:
        """The last pod of a build is missed in a Katalyst VPA's status, and the last to run the proven size ends it."""
        was, stays = bool(old and old.live), bool(new and new.live)
        if (pod := new or old) and not (was and stays):
            self._builds[build := _build(pod)] += stays - was
            if not self._builds[build]:
                return False
        self._count_ready(old, -1)
        self._count_ready(new, 1)
        others, proven = self._ready
        return bool(proven or not others)

    def _count_ready(self, pod: Pod | None, change: int) -> None:
        if pod and pod.ready and pod.live and self._stores_proven:
            sizes, proven, tolerance = pod.sizes, self._state.proven, self._options.pod_update_threshold
            near = sizes == proven or (sizes.keys() == proven.keys() and not moved(proven, sizes, tolerance))
            self._ready[near] += change


def _is_settled(pod: Pod, state: VpaState) -> bool:
    """It runs its size, and that is not on trial: pods on trial are judged against the others."""
    if pod.boosted or (pod.active and not pod.applied):
        return False
    record = last_change_of(pod)
    if record is None or record.trying_since <= state.proven_at or record.way_back == pod.sizes:
        return True
    return pod.sizes == state.proven and pod.created >= state.proven_at


def _is_the_same(old: Pod, new: Pod) -> bool:
    """But for how far it is in its life, and how it does."""
    if _identity(old) != _identity(new) or (new.live and not old.live) or (new.active and not old.active):
        return False
    return old.containers is new.containers or (_build(old) == _build(new) and new.applied)


def _identity(pod: Pod) -> tuple[object, ...]:
    own = (pod.uid, pod.created, pod.owner, pod.labels, pod.annotations, pod.resizers)
    return (*own, pod.placement, pod.pod_level, pod.boosted, pod.resize)


def _build(pod: Pod) -> Hashable:
    return tuple(map(_of_container, pod.containers))


def _was_killed(pod: Pod | None) -> bool:
    return pod is not None and any(each.oom_killed for each in pod.containers)


def _may_suffer(pod: Pod, now: float) -> bool:
    """Or has a record that makes more of its restarts and its times."""
    record = last_change_of(pod)
    return bool(record and (record.clock_ahead or record.raised_while_down)) or any(
        each.backing_off
        or (each.runs_ended and not pod.ready)
        or (each.restarts >= LOOP_RESTARTS and each.ran_for < LOOP_SECONDS and now < each.ended_at + LOOP_SECONDS)
        for each in pod.containers
    )


def _likeness(pod: Pod, state: VpaState) -> Hashable:
    """All that its size is worked out from. None for a pod with a past of its own."""
    record = last_change_of(pod)
    if pod.boosted or pod.resize or pod.resizers.edited or _was_killed(pod) or not pod.applied:
        return None
    if record is None and keys.LAST_CHANGE in pod.annotations:
        return None
    if record:
        proven = record.trying_since <= state.proven_at or record.way_back == record.to
        if not proven or record.to != pod.sizes or record.raised or record.refusal or record.raised_again:
            return None
    origin = tuple(record.origin.items()) if record else ()
    observed = pod.annotations.get(keys.OBSERVED_CONTAINERS)
    return (pod.owner, _build(pod), origin, observed, pod.placement.key, pod.pod_level, pod.windows)
