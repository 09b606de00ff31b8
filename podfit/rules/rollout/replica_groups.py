"""A replica group is the pods that no rule can tell apart. A rule is asked about one of them, and answers for all.

A rule that comes to read one of the fields in `_PER_POD` needs a line in `_group_key`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import compress
from operator import attrgetter
from typing import Protocol, TypeVar

from podfit.api.annotations import LAST_CHANGE
from podfit.api.pod import Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.reading import last_change_of, undated
from podfit.api.records.state import VpaState
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.tracking import Tracked, is_unproven, on_our_clock, track
from podfit.rules.rollout.worth import ripe_at

_IDENTITY = ("version", "name", "uid", "labels")
_PER_POD = (*_IDENTITY, "annotations", "node", "created", "started", "ready_changed", "resizers")
_other_fields = attrgetter(*(name for name in Pod._fields if name not in _PER_POD))


class _Replica(Protocol):
    @property
    def group(self) -> Hashable: ...


R = TypeVar("R", bound=_Replica)
T = TypeVar("T")


def by_group(rule: Callable[[R], T], replicas: Iterable[R]) -> dict[Hashable, T]:
    """For each group, the rule's answer for its first replica. The answer must not name the pod."""
    answers: dict[Hashable, T] = {}
    for each in replicas:
        if (group := each.group) not in answers:
            answers[group] = rule(each)
    return answers


def for_each(rule: Callable[[R], T], replicas: list[R]) -> list[T]:
    """For each replica, the answer for its group."""
    answers = by_group(rule, replicas)
    return [answers[each.group] for each in replicas]


def where(rule: Callable[[R], bool], replicas: list[R]) -> list[R]:
    return list(compress(replicas, for_each(rule, replicas)))


def track_all(inputs: PlanInput, state: VpaState, pods: Iterable[Pod]) -> Iterator[Tracked]:
    """Sorts the pods into groups, each named after its first pod."""
    firsts: dict[Hashable, Tracked] = {}
    named = inputs.vpa.pod_targets.keys() | {each.pod for each in state.floors}
    for pod in pods:
        record = last_change_of(pod)
        settled = record is not None and _is_settled(inputs, state, pod, record)
        key = pod.name if pod.name in named else _group_key(inputs, state, pod, record, dated=not settled)
        if first := firsts.get(key):
            yield first._replace(pod=on_our_clock(pod, first.record), record=record if settled else first.record)
        else:
            yield firsts.setdefault(key, track(inputs, state, pod))


def _is_settled(inputs: PlanInput, state: VpaState, pod: Pod, record: LastChange) -> bool:
    """Whether its last change is so far behind it that the date tells only the pod's age."""
    went_well = pod.ready and pod.applied and not (record.eventful or is_unproven(record, state))
    # A request that is only spelt anew stores the same record again.
    return went_well and not asks_by_annotation(inputs.vpa, inputs.options)


def _group_key(inputs: PlanInput, state: VpaState, pod: Pod, record: LastChange | None, *, dated: bool) -> Hashable:
    """Every field, but of those in which replicas always differ, only what the rules make of it."""
    # Its own times matter to a boost, to a pod that was changed as it started, and to a resize that is not podfit's.
    if pod.boosted or (record and not (record.healthy and record.to == pod.sizes)):
        return pod.name
    annotations = pod.annotations if dated else pod.annotations | {LAST_CHANGE: undated(pod.annotations[LAST_CHANGE])}
    cooling_down = state.disrupting_since and inputs.now < pod.created + inputs.options.disruption_cooldown
    return (
        _other_fields(pod),
        (dated, *annotations.items()),
        tuple(inputs.pod_set.covered.get(pod.name, ())),
        # A kubelet that cannot resize is named.
        pod.node if any(each.running and each.actual is None for each in pod.containers) else bool(pod.node),
        pod.created >= state.proven_at,
        cooling_down and pod.created,
        inputs.vpa.standard and (bool(pod.started), inputs.now >= ripe_at(inputs, pod, record)),
        None if pod.ready else pod.ready_changed,
        (bool(pod.resizers.resized_at), pod.resizers.edited_at, pod.resizers.edited),
    )
