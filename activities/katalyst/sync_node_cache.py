"""Keeps a node's list of SPDs."""

from dataclasses import dataclass

from temporalio import activity

from activities.key import Key
from activities.live import LiveView
from podfit import metrics
from podfit.api import annotations as keys
from podfit.api.kinds import CNC, SPD
from podfit.kube.client import KubeClient
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.node_cache import plan_node_cache
from podfit.rules.katalyst.spd.options import SpdOptions


@activity.defn(name="sync_node_cache")
@dataclass
class SyncNodeCache:
    kube: KubeClient
    informers: Informers
    options: SpdOptions

    async def __call__(self, key: Key) -> str:
        metrics.syncs.add(1, {"kind": key.kind})
        await self.informers.require(SPD)
        view, scope = LiveView(self.kube, self.informers), self.informers.scope
        if not await view.read(CNC, "", key.name):
            return "The CustomNodeConfig is gone"
        # A node can have a hundred SPDs, so they come from the watches. The bridge sees it if one lagged.
        for pod in await view.read_pods(scope.namespace, fields=f"spec.nodeName={key.name}", few=True):
            view.borrow(SPD, pod.namespace, pod.annotations.get(keys.SPD_NAME, ""))
        entries = plan_node_cache(key.name, view.state, self.options, scope.covers)
        if entries is None:
            return "The list is up to date"
        await view.patch(CNC, "", key.name, {"status": {"serviceProfileConfigList": entries or None}}, "status")
        return f"Listed {len(entries)} SPDs"
