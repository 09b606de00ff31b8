"""Which nodes a change bears on, and whether a node's list of SPDs has to be written."""

from collections.abc import Iterable

from activities.key import Key
from podfit.api import annotations as keys
from podfit.api.kinds import CNC, POD, SPD
from podfit.api.pod import Pod
from podfit.api.profile_summaries import StoredSpd
from podfit.api.vpa import digest
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.node_cache import plan_node_cache
from podfit.rules.katalyst.spd.options import SpdOptions
from workers.bridge.controller import Assessment, Controller, SyncRequest
from workers.bridge.dispatcher import Dispatcher


class NodeCacheController(Controller):
    kind = "cnc"
    workflow = "SyncNodeCache"

    def __init__(self, informers: Informers, options: SpdOptions, dispatcher: Dispatcher) -> None:
        self._informers = informers
        self._state = informers.state
        self._options = options
        self._dispatcher = dispatcher
        informers.on_change(self._on_change)

    def keys(self) -> Iterable[Key]:
        return [Key(self.kind, *name) for name in self._state.cncs.names()]

    def assess(self, key: Key, now: float) -> Assessment:
        cnc = self._state.cncs.get("", key.name)
        if cnc is None or not self._informers.serves(SPD):
            return Assessment(exists=False)
        entries = plan_node_cache(key.name, self._state, self._options, self._informers.scope.covers)
        if entries is None:
            return Assessment()
        # The intent is what is stored, so that pod churn is no new work while the write is blocked.
        return Assessment(SyncRequest(cause=f"list {len(entries)} SPDs", intent=digest(cnc.profiles), can_wait=True))

    def _on_change(self, change: Change) -> None:
        kind, namespace, name, old, new = change
        nodes: set[str] = set()
        if kind == CNC:
            nodes = {name}
        elif kind == POD and _listed_as(old) != _listed_as(new):
            nodes = {pod.node for pod in (old, new) if pod}
        elif kind == SPD and _hash_of(old) != _hash_of(new):
            nodes = {pod.node for pod in self._state.pods.by("spd", namespace, name)}
        for node in nodes:
            if self._state.cncs.get("", node):
                self._dispatcher.touch(Key(self.kind, "", node))


def _listed_as(pod: Pod | None) -> tuple[str, str] | None:
    spd = pod.annotations.get(keys.SPD_NAME) if pod and pod.active else None
    return (pod.node, spd) if pod and spd else None


def _hash_of(spd: StoredSpd | None) -> str | None:
    return spd.annotations.get(keys.CONFIG_HASH, "") if spd else None
