"""`podfit.dev/paused` on a VPA's workload or namespace, as an annotation or as a label."""

from collections.abc import Iterator

from podfit.api.constraints import says_paused
from podfit.api.kinds import NAMESPACE
from podfit.api.meta import Ref
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState


def pauses_around(vpa: Vpa, state: ClusterState) -> Iterator[Ref]:
    """The objects that have one. A ReplicaSet or a Job below the workload only has a copy, which is never lifted."""
    above = (state.workload(vpa.namespace, ref) for ref in state.chain(vpa.namespace, vpa.target))
    below = state.workloads_under(vpa.namespace, vpa.target)
    own = (each for each in below if each.ref.short_kind not in ("replicaset", "job"))
    yield from (each.ref for each in (*above, *own) if each and is_paused(each))
    if (home := state.namespaces.get("", vpa.namespace)) and home.paused:
        yield Ref(NAMESPACE.api_version, NAMESPACE.name, vpa.namespace)


def is_paused(workload: Workload) -> bool:
    return says_paused(workload.annotations, workload.labels, workload.template_annotations)
