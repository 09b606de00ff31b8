"""What a pod is given when the API server calls again, because a later webhook has changed it.

What the first call gave stands, and only the containers that have been injected since are sized.
"""

from podfit.api import annotations as keys
from podfit.api.pod import Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.reading import last_change_of
from podfit.api.size import Sizes
from podfit.cache.cluster import ClusterState
from podfit.rules.admission.new_pod import Admission, admit_pod, evictions_under_way, inputs_of
from podfit.rules.model.matching import winning_vpa
from podfit.rules.model.options import Options
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle
from podfit.rules.model.totals import pod_totals
from podfit.rules.pod.steps import standard_marks
from podfit.rules.sizing.nodes import node_refusal
from podfit.rules.sizing.qos import qos_class
from podfit.rules.sizing.refusals import creation_refusal, quota_refusal


def admit_again(pod: Pod, own: Sizes, state: ClusterState, options: Options, now: float) -> Admission:
    """`own` is what the containers that the first call saw came with."""
    vpa, record = winning_vpa(pod, state), last_change_of(pod)
    if vpa is None or pod.sizes.keys() <= own.keys():
        return Admission({}, {})
    unsized = _as_it_came(pod, own)
    inputs = inputs_of(vpa, unsized, state, options, now)
    afresh = admit_pod(unsized, state, options, None, bool(record and record.replacement), now)
    whole = unsized.sizes | (afresh.boosted or afresh.sizes)
    joined = pod.sizes | {name: size for name, size in whole.items() if name not in own}

    if joined == whole or (qos_class(pod, joined) == qos_class(pod, whole) and not _refusal(inputs, joined, state)):
        return _added(inputs, afresh, joined, own, record)
    refusal = _refusal(inputs, pod.sizes, state)
    if not refusal or _refusal(inputs, whole, state):
        return Admission({}, {})
    # With what was injected, the sizes of the first call would keep the pod from running.
    marks = (keys.LAST_CHANGE, keys.VPA_UPDATES, *(keys.BOOSTED + name for name in own))
    annotations = dict.fromkeys(marks) | afresh.annotations
    if record and (again := _record_in(afresh)):
        annotations[keys.LAST_CHANGE] = record.but(to=again.to, proven=again.proven, origin=again.origin).encode()
    return Admission(whole, annotations, f"{vpa.title}: with its injected containers, {refusal.detail}")


def _as_it_came(pod: Pod, own: Sizes) -> Pod:
    containers = tuple(c._replace(spec=own[c.name], boost=None) if c.name in own else c for c in pod.containers)
    return pod._replace(containers=containers, boosted=any(each.boost for each in containers))


def _added(inputs: PlanInput, afresh: Admission, joined: Sizes, own: Sizes, record: LastChange | None) -> Admission:
    """The first call's answer, and that part of a fresh one which is about the injected containers."""
    injected, again = [name for name in joined if name not in own], _record_in(afresh)
    boosts = (keys.BOOSTED + name for name in injected)
    annotations = {key: afresh.annotations[key] for key in boosts if key in afresh.annotations}
    if not (again or annotations):
        return Admission({}, {}, afresh.declined)
    if again:
        first = record or again.but(to=own, proven={}, origin=own if again.origin else {})
        to, way_back = again.to | first.to, again.way_back | first.way_back
        merged = first.but(to=to, proven={} if way_back == to else way_back, origin=again.origin | first.origin)
        annotations[keys.LAST_CHANGE] = merged.encode()
    if keys.OBSERVED_CONTAINERS in afresh.annotations:
        annotations[keys.OBSERVED_CONTAINERS] = afresh.annotations[keys.OBSERVED_CONTAINERS]
    if keys.VPA_UPDATES in afresh.annotations:
        annotations |= standard_marks(inputs.vpa, inputs.pod_set.pods[-1].sizes, joined)
    return Admission(joined, annotations, afresh.declined)


def _record_in(admission: Admission) -> LastChange | None:
    text = admission.annotations.get(keys.LAST_CHANGE)
    return LastChange.model_validate_json(text) if text else None


def _refusal(inputs: PlanInput, sizes: Sizes, state: ClusterState) -> Obstacle | None:
    pod = inputs.pod_set.pods[-1]
    # An evicted pod is about to free its share.
    quotas = [] if evictions_under_way(inputs) else state.quotas.in_namespace(pod.namespace)
    return (
        creation_refusal(pod, sizes, inputs.surroundings.limit_range)
        or quota_refusal(quotas, pod, pod_totals(pod, sizes))
        or node_refusal(inputs, pod, sizes)
    )
