"""Finds a VPA's pods, and keeps them for the steps of the same pass, so that they stay out of Temporal's history."""

import time
import uuid
from typing import NamedTuple

from activities.seen import Seen
from activities.vpa_payloads import Listed
from podfit.api.kinds import BUILT_IN_WORKLOADS, POD
from podfit.api.pod import summarize_pod
from podfit.api.workload import Workload
from podfit.kube.client import FEW_PODS, FROM_CACHE, KubeClient, Query
from podfit.kube.informers import Informers
from podfit.rules.model.context import PodSet, VpaContext, pod_set
from podfit.rules.model.controls import read_controls
from podfit.rules.model.matching import belongs_to, cached_pods, covering, selector_naming, selectors_below
from podfit.rules.model.options import Options

_KEPT_SECONDS = 30


class Found(NamedTuple):
    pods: PodSet
    source: str
    may_lag: bool = False
    """That is enough while each write is guarded by its own pod's version, and no budget is counted from the list."""


class VpaPods:
    def __init__(self, kube: KubeClient, informers: Informers, options: Options) -> None:
        self._kube = kube
        self._informers = informers
        self._state = informers.state
        self._options = options
        self._kept: dict[str, tuple[float, Found]] = {}

    async def list(self, context: VpaContext, seen: Seen | None) -> Listed:
        found, handle, now = await self._find(context, seen), uuid.uuid4().hex, time.monotonic()
        self._kept = {key: each for key, each in self._kept.items() if each[0] > now - _KEPT_SECONDS}
        self._kept[handle] = (now, found)
        return Listed(count=len(found.pods.pods), source=found.source, handle=handle)

    async def recall(self, context: VpaContext, listed: Listed) -> Found:
        """Another worker may have listed them, or this one too long ago."""
        at, found = self._kept.get(listed.handle, (0, None))
        return found if found and at > time.monotonic() - _KEPT_SECONDS else await self.read_afresh(context)

    def forget(self, listed: Listed) -> None:
        self._kept.pop(listed.handle, None)

    async def read_afresh(self, context: VpaContext) -> Found:
        return Found(await self._read(context, {}), "the API server")

    async def _find(self, context: VpaContext, seen: Seen | None) -> Found:
        vpa, (workload, selector, _) = context.vpa, context.match
        controls = read_controls(vpa, self._options)
        # Stages and replacements are counted from the list.
        if workload is None or controls.stages or controls.state.evictions:
            return await self.read_afresh(context)
        if seen and await self._informers.has_seen(POD, seen.pods):
            watched = cached_pods(workload, selector, self._state)
            return Found(
                await self._informers.with_scales(lambda: pod_set(vpa, watched, self._state)), "the watch", True
            )
        if workload.replicas in range(FEW_PODS + 1) and (selector or self._selector_of_owned(workload)):
            return Found(await self._read(context, FROM_CACHE), "the API server's cache", True)
        return await self.read_afresh(context)

    async def _read(self, context: VpaContext, query: Query) -> PodSet:
        workload, selector, problem = context.match
        if workload is None or problem or (labels := selector or self._selector_of_owned(workload)) is None:
            return PodSet()
        query = {"labelSelector": ",".join(filter(None, (labels, self._informers.scope.label_selector))), **query}
        pods = [
            pod
            async for page in self._kube.pages(POD, workload.namespace, query)
            for pod in map(summarize_pod, page.get("items") or ())
            if belongs_to(pod, workload, selector, self._state)
        ]
        return await self._informers.with_scales(lambda: pod_set(context.vpa, pods, self._state))

    def _selector_of_owned(self, owner: Workload) -> str | None:
        """For at least all the pods under an owner without a selector, such as an operator's. None if it has none."""
        state, namespace, ref = self._state, owner.namespace, owner.ref
        selectors = selectors_below(namespace, ref, state)
        if state.workload_kind(ref) not in BUILT_IN_WORKLOADS:
            own = [pod for pod in state.pods_under(namespace, ref) if pod.owner and ref.fits(pod.owner)]
            selectors += [selector_naming(ref, own)] if own else []
        return covering(selectors) if selectors else None
