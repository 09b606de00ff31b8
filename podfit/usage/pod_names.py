"""Which pods are a workload's.

cAdvisor labels a series with its pod and not its workload, and history has to include pods that are
gone. So pods are found by the names that their controller gives them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from podfit.api.meta import Ref
from podfit.api.sample import FEW_REPLICAS
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState

# Generated parts of a name have no vowels, which tells `web`'s pods from those of `web-canary`.
_RANDOM = "[b-df-hj-np-tv-z0-9]{5}"
# A template's hash is a number in these ten digits. A CronJob's time, in minutes, begins with none of them until 2046.
_HASH_DIGIT, _MINUTES = "[4-9bcdf]", "[23][0-9]"
# Five digits could be a random part.
_ORDINAL = "[0-9]{1,4}"
# By kind, the forms of what follows a workload's name, and an example.
_SUFFIXES = {
    "Deployment": ([f"{_HASH_DIGIT}{{5,10}}-{_RANDOM}"], "5d8f7b9c4-"),
    "StatefulSet": ([_ORDINAL], ""),
    "DaemonSet": ([_RANDOM], ""),
    "ReplicaSet": ([_RANDOM], ""),
    "ReplicationController": ([_RANDOM], ""),
    "Job": ([_RANDOM, f"{_ORDINAL}-{_RANDOM}"], ""),
    "CronJob": ([f"{_MINUTES}{{7}}-(?:[0-9]+-)?{_RANDOM}"], "29012345-"),
}
_ANY_SUFFIX = [_ORDINAL, _RANDOM, f"[b-df-hj-np-tv-z0-9]{{5,10}}-{_RANDOM}"]
# No pod's name has it.
_NO_SUFFIX = "/"
# The API server cuts a generated name's prefix to this length before it adds five characters.
_MAX_PREFIX = 58


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    pod_names: Sequence[str]
    has_namesake: bool = False
    """Another workload's pods are named as its own are, so only its present pods can be told apart."""
    leaks_from: tuple[tuple[str, float], ...] = ()
    """By container, the memory beyond which one replica alone is taken for a leak."""
    pod_uids: Mapping[str, str] = MappingProxyType({})
    """By name, of all its pods that exist, whether they run or not."""


def has_many_replicas(owner: Owner) -> bool:
    """Such owners need a dearer query, so they are best read apart from the others."""
    return len(owner.pod_names) > FEW_REPLICAS


def pod_uids(cluster: ClusterState, namespace: str, ref: Ref) -> dict[str, str]:
    return {pod.name: pod.uid for pod in cluster.pods_under(namespace, ref)}


def owners_in(cluster: ClusterState) -> Iterator[Owner]:
    return (_owner(each, cluster) for store in cluster.workloads.values() for each in store.values())


def is_generated(pod: str) -> bool:
    """Whether the name has a random part, so that no other cluster has it."""
    return bool(re.search(f"-{_RANDOM}$", pod) or (len(pod) > _MAX_PREFIX and re.search(f"{_RANDOM}$", pod)))


def pod_pattern(owner: Owner) -> str:
    """The names that the workload's kind generates, and any of its present pods that is named otherwise."""
    return "|".join([literal(owner.name) + suffix_pattern(owner), *other_names(owner)])


def suffix_pattern(owner: Owner) -> str:
    """It captures nothing."""
    if owner.has_namesake:
        return _NO_SUFFIX
    forms, room = _SUFFIXES.get(owner.kind, (_ANY_SUFFIX,))[0], _MAX_PREFIX - len(owner.name) - 1
    if len(forms) > 1:
        suffixes = [pod.removeprefix(f"{owner.name}-") for pod in owner.pod_names]
        forms = [form for form in forms if any(re.fullmatch(form, each) for each in suffixes)] or forms
    elif owner.kind == "Deployment" and 0 < room <= 10:
        forms = [*forms, f"{_HASH_DIGIT}{{{room}}}{_RANDOM}"]
    elif owner.kind == "CronJob" and 0 < room <= 8:
        forms = [*forms, f"{_MINUTES}{{{room - 1}}}{_RANDOM}"]
    return f"-(?:{'|'.join(forms)})" if len(forms) > 1 else f"-{forms[0]}"


def other_names(owner: Owner) -> list[str]:
    generated = re.compile(literal(owner.name) + suffix_pattern(owner))
    return [literal(name) for name in sorted(owner.pod_names) if not generated.fullmatch(name)]


def literal(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def workloads_with_namesakes(cluster: ClusterState, namespace: str) -> set[tuple[str, str]]:
    """The kinds and names of those whose pattern would take in another workload's pods."""
    everyone = (each for store in cluster.workloads.values() for each in store.in_namespace(namespace))
    workloads = [each for each in everyone if not (each.owner and cluster.workload_kind(each.owner))]
    # One that only holds another's template has no pods of its own.
    templates = {each.template_from[1:] for each in workloads if each.template_from}
    owners = [_owner(each, cluster) for each in workloads]
    by_name = defaultdict(list)
    for owner in owners:
        by_name[owner.name].append(owner)
    found = set()
    for owner in owners:
        for pod in owner.pod_names or ([] if (owner.kind, owner.name) in templates else [_example(owner)]):
            for other in (each for dash in re.finditer("-", pod) for each in by_name.get(pod[: dash.start()], ())):
                if other is not owner and re.fullmatch(literal(other.name) + suffix_pattern(other), pod):
                    found.add((other.kind, other.name))
    return found


def _owner(workload: Workload, cluster: ClusterState) -> Owner:
    pods = cluster.pods_under(workload.namespace, workload.ref)
    return Owner(workload.namespace, workload.ref.kind, workload.name, [pod.name for pod in pods])


def _example(owner: Owner) -> str:
    """Of the pods that it may have had."""
    if owner.kind == "StatefulSet":
        return f"{owner.name}-0"
    return f"{owner.name}-{_SUFFIXES.get(owner.kind, ([], ''))[1]}"[:_MAX_PREFIX] + "x2k9q"
