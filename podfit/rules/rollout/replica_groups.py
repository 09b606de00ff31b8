"""Replicas are nearly always alike. Those that no rule for one pod can tell apart are twins, and are planned once.

A rule that comes to read one of the fields in `_APART` needs a line in `_likeness`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import TypeVar

from podfit.api.annotations import LAST_CHANGE
from podfit.api.pod import Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.reading import last_change_of, undated
from podfit.api.records.state import VpaState
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.tracking import Tracked, is_unproven, on_our_clock, track
from podfit.rules.rollout.worth import ripe_at

T = TypeVar("T")

_IDENTITY = ("version", "name", "uid", "labels")
_APART = (*_IDENTITY, "annotations", "node", "created", "started", "ready_changed", "resizers")
_other_fields = attrgetter(*(name for name in Pod._fields if name not in _APART))


def track_all(inputs: PlanInput, state: VpaState, pods: Iterable[Pod]) -> Iterator[Tracked]:
    firsts: dict[Hashable, Tracked] = {}
    named = inputs.vpa.pod_targets.keys() | {each.pod for each in state.floors}
    for pod in pods:
        record = last_change_of(pod)
        over = record is not None and _is_over(inputs, state, pod, record)
        likeness = pod.name if pod.name in named else _likeness(inputs, state, pod, record, dated=not over)
        if first := firsts.get(likeness):
            yield Tracked(on_our_clock(pod, first.record), record if over else first.record, *first[2:])
        else:
            yield firsts.setdefault(likeness, track(inputs, state, pod))


def ripens_apart(inputs: PlanInput, one: Tracked, other: Tracked) -> bool:
    """Twins that are too young to be changed may come of age at different times."""
    first, second = (max(ripe_at(inputs, each.pod, each.record), inputs.now) for each in (one, other))
    return inputs.vpa.standard and first != second


def per_group(rule: Callable[[Tracked], T]) -> Callable[[Tracked], T]:
    """For a rule whose answer does not name the pod."""
    answers: dict[str, T] = {}

    def answer(tracked: Tracked) -> T:
        if tracked.group not in answers:
            answers[tracked.group] = rule(tracked)
        return answers[tracked.group]

    return answer


def _is_over(inputs: PlanInput, state: VpaState, pod: Pod, record: LastChange) -> bool:
    """Whether its last change is so far behind it that the date tells only the pod's age."""
    calm = pod.ready and pod.applied and not (record.eventful or is_unproven(record, state))
    # A request that is only spelt anew stores the same record again.
    return calm and not asks_by_annotation(inputs.vpa, inputs.options)


def _likeness(inputs: PlanInput, state: VpaState, pod: Pod, record: LastChange | None, *, dated: bool) -> Hashable:
    """Every field, or of those in which replicas differ, as much as the rules make of it."""
    now, (resized_at, *edits) = inputs.now, pod.resizers
    # Its own times matter to a boost, to a pod that was changed as it started, and to a resize that is not podfit's.
    if pod.boosted or (record and not (record.healthy and record.to == pod.sizes)):
        return pod.name
    annotations = pod.annotations if dated else pod.annotations | {LAST_CHANGE: undated(pod.annotations[LAST_CHANGE])}
    cooling_down = state.disrupting_since and now < pod.created + inputs.options.disruption_cooldown
    return (
        _other_fields(pod),
        (dated, *annotations.items()),
        tuple(inputs.pod_set.covered.get(pod.name, ())),
        # A kubelet that cannot resize is named.
        pod.node if any(each.running and each.actual is None for each in pod.containers) else bool(pod.node),
        pod.created >= state.proven_at,
        cooling_down and pod.created,
        inputs.vpa.standard and (bool(pod.started), now >= ripe_at(inputs, pod, record)),
        None if pod.ready else pod.ready_changed,
        bool(resized_at),
        *edits,
    )
