"""The key of a labelled workload's workflow."""

from activities.key import Key
from podfit.api.kinds import Kind
from podfit.api.meta import Ref
from podfit.cache.cluster import ClusterState

KIND = "workload"


def key_of(namespace: str, workload: Ref) -> Key:
    return Key(KIND, namespace, f"{workload.short_kind}/{workload.name}")


def workload_of(key: Key, state: ClusterState) -> tuple[Kind, Ref] | None:
    """None while its kind is not watched."""
    short_kind, _, name = key.name.partition("/")
    refs = ((kind, Ref(kind.api_version, kind.name, name)) for kind in state.workloads)
    return next((each for each in refs if each[1].short_kind == short_kind), None)
