"""Which workload a VPA means, which pods it selects, and which VPA wins a pod that several select."""

from collections.abc import Iterable
from typing import NamedTuple

from podfit.api.kinds import BUILT_IN_WORKLOADS
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.selector import Requirement, parse_selector, selector_text, selects
from podfit.api.vpa import Flavor, Matching, Mode, Vpa
from podfit.api.workload import PodSelector, Workload, is_argo_rollout, known_by_name
from podfit.cache.cluster import ClusterState, NoScale

# A selector has to fit in a URL.
_MOST_VALUES = 50


class Match(NamedTuple):
    """A VPA's workload. With a `problem` it has no pods, though the workload may exist."""

    workload: Workload | None
    selector: str = ""
    problem: str = ""


def match_workload(vpa: Vpa, state: ClusterState) -> Match:
    return match_found(vpa, state.workload(vpa.namespace, vpa.target), state)


def match_found(vpa: Vpa, workload: Workload | None, state: ClusterState) -> Match:
    """`workload` is the target as last read, if its kind is watched or it was seen to control a pod."""
    namespace, target = vpa.namespace, vpa.target
    if workload is None and is_presumed(vpa, state):
        return Match(None, problem=f"TargetRef workload not found: {target} does not exist, or controls nothing now")
    match = _match_target(vpa, workload, state)
    if match.workload and not _built_in(target, state) and _rolls_out_below(namespace, target, state):
        return match._replace(workload=match.workload._replace(rolling_out=True))
    return match


def is_presumed(vpa: Vpa, state: ClusterState) -> bool:
    """Whether the target is an owner that podfit cannot read, and nothing in the state shows that it exists."""
    if not vpa.standard or state.workload_kind(vpa.target) or _match_target(vpa, None, state).problem:
        return False
    unread = isinstance(state.scale(vpa.namespace, vpa.target), NoScale)
    return unread and not state.controls_anything(vpa.namespace, vpa.target)


def belongs_to(pod: Pod, workload: Workload, selector: str, state: ClusterState) -> bool:
    """Labels alone decide only for a pod with no controller."""
    if pod.namespace != workload.namespace or not selects(selector, pod.labels):
        return False
    if pod.owner is None:
        return bool(selector)
    return any(map(workload.ref.fits, state.chain(pod.namespace, pod.owner)))


def cached_pods(workload: Workload, selector: str, state: ClusterState) -> list[Pod]:
    namespace = workload.namespace
    pods = (*state.pods_under(namespace, workload.ref), *(state.pods_without_controller(namespace) if selector else ()))
    return [pod for pod in pods if selects(selector, pod.labels)]


def of_matching_age(vpa: Vpa, pod: Pod) -> bool:
    """A pod with no creation time is being admitted, so it is fresh."""
    fresh = not pod.created or pod.created >= vpa.created
    return vpa.matching is Matching.ALL or fresh == (vpa.matching is Matching.FRESH)


def candidate_vpas(pod: Pod, state: ClusterState) -> list[Vpa]:
    """Every VPA that might select the pod."""
    if pod.owner is None:
        return state.vpas[Flavor.KATALYST].in_namespace(pod.namespace)
    chain = state.chain(pod.namespace, pod.owner)
    return [vpa for ref in chain for vpa in state.vpas_targeting(pod.namespace, ref)]


def vpas_selecting(pod: Pod, state: ClusterState) -> list[Vpa]:
    """Whatever their mode, in order of precedence."""
    found = (vpa for vpa in candidate_vpas(pod, state) if _selects(vpa, pod, state))
    return sorted(found, key=lambda vpa: (not of_matching_age(vpa, pod), vpa.precedence))


def winning_vpa(pod: Pod, state: ClusterState, among: Iterable[Vpa] | None = None) -> Vpa | None:
    """The one VPA that may change the pod, at admission and afterwards."""
    for vpa in sorted(candidate_vpas(pod, state) if among is None else among, key=lambda each: each.precedence):
        acts = (vpa.mode is not Mode.OFF or vpa.asks_for_boost) and not vpa.deleting and of_matching_age(vpa, pod)
        if acts and _selects(vpa, pod, state):
            return vpa
    return None


def rivals_of(vpa: Vpa, pods: Iterable[Pod], state: ClusterState) -> dict[str, str]:
    """By pod name, the other VPA that wins it."""
    ahead: dict[Ref | None, list[Vpa]] = {}
    rivals = {}
    for pod in (each for each in pods if vpa.mode is not Mode.OFF or each.boosted):
        if pod.owner not in ahead:
            others = (each for each in candidate_vpas(pod, state) if (each.flavor, each.name) != (vpa.flavor, vpa.name))
            ahead[pod.owner] = [each for each in others if each.precedence < vpa.precedence]
        if ahead[pod.owner] and (winner := winning_vpa(pod, state, ahead[pod.owner])):
            rivals[pod.name] = winner.key
    return rivals


def _built_in(ref: Ref, state: ClusterState) -> bool:
    return state.workload_kind(ref) in BUILT_IN_WORKLOADS


def _selects(vpa: Vpa, pod: Pod, state: ClusterState) -> bool:
    """The pod itself shows that its owner exists, even if it is the first and has yet to be created."""
    match = _match_target(vpa, state.workload(vpa.namespace, vpa.target), state)
    if match.workload is None or match.problem or (vpa.standard and pod.owner is None):
        return False
    return belongs_to(pod, match.workload, match.selector, state)


def _match_target(vpa: Vpa, workload: Workload | None, state: ClusterState) -> Match:
    target = vpa.target
    if not target.kind or not target.name:
        return Match(None, problem="spec.targetRef needs a kind and a name")
    if vpa.standard and not _built_in(target, state) and target.short_kind != "node":
        scale = state.scale(vpa.namespace, target)
        if isinstance(scale, Workload):
            workload = scale._replace(owner=workload.owner, rolling_out=workload.rolling_out) if workload else scale
        elif scale.missing:
            return Match(None, problem=f"TargetRef workload not found: {target}; {scale.why}")
        elif not scale.certain:
            return Match(None, problem=f"{target} has no selector: {scale.why}")
        elif state.workload_kind(target) is None:
            workload = known_by_name(vpa.namespace, target)
        elif workload and (workload.selector.problem or not workload.template):
            # An operator's `spec.selector`, if it has one, may be about anything.
            workload = workload._replace(selector=PodSelector())
    elif state.workload_kind(target) is None:
        version = target.api_version if "/" in target.api_version else f"/{target.api_version}"
        return Match(None, problem=f"Unsupported targetRef kind: {version}, Kind={target.kind}")
    if workload is None:
        return Match(None, problem=f"TargetRef workload not found: {target}")

    selector = workload.selector if vpa.standard else workload.katalyst_selector
    if selector.problem:
        return Match(workload, problem=f"{target}: {selector.problem}")
    if vpa.standard and (problem := _only_a_part(workload, state)):
        return Match(workload, problem=problem)
    return Match(workload, selector.text)


def _only_a_part(workload: Workload, state: ClusterState) -> str:
    """One revision of a workload, or one run of a CronJob, is soon replaced, and its VPA would be left with nothing."""
    owner, kind = workload.owner, workload.ref.short_kind
    if owner is None:
        return ""
    if any(map(workload.ref.fits, state.chain(workload.namespace, owner))):
        return f"{workload.ref} is controlled by {owner}, which it controls in turn"
    if kind in ("replicaset", "replicationcontroller") and not _built_in(owner, state):
        scale = state.scale(workload.namespace, owner)
        if isinstance(scale, NoScale):
            return "" if scale.certain else f"{workload.ref} is controlled by {owner}, and {scale.why}"
    elif (owner.short_kind, kind) not in (("deployment", "replicaset"), ("cronjob", "job")):
        return ""
    return f"{workload.ref} is controlled by {owner}; set spec.targetRef to that"


def _rolls_out_below(namespace: str, ref: Ref, state: ClusterState) -> bool:
    """An Argo Rollout need not be watched for this: it keeps a second ReplicaSet running only during an update."""
    below = list(state.workloads_under(namespace, ref))
    rollouts = [each.owner for each in below if each.replicas and each.owner and is_argo_rollout(each.owner)]
    return any(each.rolling_out for each in below) or len(set(rollouts)) < len(rollouts)


def selectors_below(namespace: str, ref: Ref, state: ClusterState) -> list[str]:
    """Those of the workloads below it that make pods themselves. Without a template, one may be about anything."""
    makers = (w for w in state.workloads_under(namespace, ref) if w.ref.short_kind not in ("deployment", "cronjob"))
    return [each.selector.text if each.template else "" for each in makers]


def selector_naming(owner: Ref, pods: Iterable[Pod]) -> str:
    """The labels that give the owner's name on all these pods. Its later pods will have those, unlike a pod's role."""
    named = [{key for key, value in pod.labels.items() if value == owner.name} for pod in pods]
    return selector_text(dict.fromkeys(set.intersection(*named), owner.name)) if named else ""


def covering(selectors: Iterable[str]) -> str:
    """A selector for at least all that these select. It is empty where they have no label in common."""
    demands = [{each.key: each.values for each in parse_selector(text) if each.operator == "In"} for text in selectors]
    terms = []
    for key in sorted(set.intersection(*map(set, demands))) if demands else ():
        values = tuple(sorted({value for each in demands for value in each[key]}))
        terms.append(Requirement(key, "In", values) if len(values) <= _MOST_VALUES else Requirement(key, "Exists"))
    return ",".join(map(str, terms))
