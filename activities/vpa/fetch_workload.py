"""Reads a VPA and its workload from the API server.

What surrounds them (owners, other VPAs, limits) comes from the worker's watches.
"""

import time
from dataclasses import dataclass

from temporalio import activity

from activities.key import Key
from activities.vpa.list_pods import VpaPods
from activities.vpa.payloads import Fetched, FetchRequest
from podfit import metrics
from podfit.api.meta import is_object_name
from podfit.api.translate import translate
from podfit.api.vpa import Flavor, Vpa
from podfit.api.workload import Workload, known_by_name, summarize_workload
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotServed
from podfit.kube.informers import Informers
from podfit.kube.throttle import urgency
from podfit.rules.katalyst.upkeep import Upkeep, plan_upkeep
from podfit.rules.model.context import VpaContext, surroundings_of
from podfit.rules.model.hpa_conversion import hpas_to_tend
from podfit.rules.model.matching import is_presumed, match_found
from podfit.rules.model.options import Options


async def read_vpa(kube: KubeClient, flavor: Flavor, namespace: str, name: str) -> Vpa | None:
    try:
        raw = await kube.find(flavor.kind, namespace, name) if is_object_name(name) else None
    except NotServed:
        return None
    return translate(flavor, raw) if raw else None


async def read_workload(kube: KubeClient, state: ClusterState, vpa: Vpa) -> Workload | None:
    kind = state.workload_kind(vpa.target)
    if kind is None or "/" in vpa.target.name:
        return None
    raw = await kube.find(kind, vpa.namespace, vpa.target.name)
    return summarize_workload(kind, raw) if raw else None


@activity.defn(name="fetch_workload")
@dataclass
class FetchWorkload:
    kube: KubeClient
    informers: Informers
    pods: VpaPods
    options: Options

    async def __call__(self, request: FetchRequest) -> Fetched:
        metrics.syncs.add(1, {"kind": request.key.kind})
        if not self.informers.scope.covers(request.key.namespace):
            return Fetched()
        with urgency(request.urgent):
            return await self._fetch(request.key)

    async def _fetch(self, key: Key) -> Fetched:
        flavor, state = Flavor(key.kind), self.informers.state
        vpa = await read_vpa(self.kube, flavor, key.namespace, key.name)
        workload = await read_workload(self.kube, state, vpa) if vpa else None
        upkeep = Upkeep() if flavor is Flavor.STANDARD else plan_upkeep(key.namespace, key.name, vpa, workload, state)
        context = await self._context(vpa, workload) if vpa else None
        hpas = hpas_to_tend(key.namespace, f"{key.kind}/{key.name}", context, state, self.options)
        return Fetched(context=context, upkeep=upkeep, hpas=[each.name for each in hpas])

    async def _context(self, vpa: Vpa, workload: Workload | None) -> VpaContext:
        informers, state = self.informers, self.informers.state
        await informers.require(vpa.flavor.kind)
        if not state.server.can_resize:
            # The bridge may have seen an upgrade first.
            await informers.refresh_server(max_age=1)
        # Only its pods can show that an owner exists which podfit cannot read.
        presumed = await informers.with_scales(lambda: is_presumed(vpa, state))
        if presumed and await self.pods.selector_of_own(vpa.namespace, vpa.target) is not None:
            workload = known_by_name(vpa.namespace, vpa.target)
        match = await informers.with_scales(lambda: match_found(vpa, workload, state))
        match = match._replace(workload=match.workload and match.workload.for_payload())
        return VpaContext(vpa, match, surroundings_of(vpa, state, self.options, time.time()))
