"""The list in a CustomNodeConfig that tells its node's agent which SPDs to fetch, and when."""

from collections.abc import Callable

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.spd import ConfigType, TargetConfig
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.spd.lookup import named_spd
from podfit.rules.katalyst.spd.options import SpdOptions

# The CRD requires the three fields, and Katalyst leaves them empty.
_NO_TYPE = ConfigType(group="", version="", resource="")


def plan_node_cache(
    node: str, state: ClusterState, options: SpdOptions, serves: Callable[[str], bool] = lambda _: True
) -> list[Json] | None:
    """The list to write; None if it is right already, or the node has no CustomNodeConfig.

    Entries of a namespace that podfit does not serve are left alone.
    """
    cnc = state.cncs.get("", node)
    if cnc is None:
        return None
    pods = state.pods.by("node", "", node) if options.node_cache else []
    spds = {(spd.namespace, spd.name): spd for pod in pods if pod.active and (spd := named_spd(pod, state))}
    stored = {(entry["configNamespace"], entry["configName"]): entry for entry in cnc.profiles}
    entries = {name: entry for name, entry in stored.items() if not serves(name[0])}
    for (namespace, name), spd in spds.items():
        digest = spd.annotations.get(keys.CONFIG_HASH, "")
        entry = TargetConfig(config_type=_NO_TYPE, config_name=name, config_namespace=namespace, hash=digest)
        entries[namespace, name] = stored.get((namespace, name), {}) | entry.to_json()
    wanted = [entries[name] for name in sorted(entries)]
    return None if wanted == cnc.profiles else wanted
