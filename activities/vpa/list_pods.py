"""Lists a VPA's pods. The worker keeps them for the later steps of the pass, so they stay out of Temporal's history."""

import asyncio
import copy
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from temporalio import activity

from activities.vpa.payloads import Listed, ListRequest
from podfit.api.kinds import BUILT_IN_WORKLOADS, POD
from podfit.api.meta import Ref
from podfit.api.pod import Pod, summarize_pod
from podfit.cache.cluster import ClusterState
from podfit.kube.client import FEW_PODS, FROM_CACHE, KubeClient
from podfit.kube.informers import Informers
from podfit.kube.throttle import urgency
from podfit.rules.model.context import PodSet, VpaContext, pod_set
from podfit.rules.model.controls import read_controls
from podfit.rules.model.matching import belongs_to, covering, selector_naming, selectors_below
from podfit.rules.model.options import Options

_KEPT_SECONDS = 30


class Found(NamedTuple):
    pods: PodSet
    exact: bool
    """Whether budgets can be counted from it. Other writes need less: each is guarded by its own pod's version."""


class VpaPods:
    def __init__(self, kube: KubeClient, informers: Informers, options: Options) -> None:
        self._kube = kube
        self._informers = informers
        self._state = informers.state
        self._options = options
        self._kept: dict[str, Found] = {}
        self._own_selectors: dict[tuple[str, Ref], str | None] = {}

    async def list_and_keep(self, context: VpaContext) -> Listed:
        found, handle = await self._find(context), uuid.uuid4().hex
        self._kept[handle] = found
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._kept.pop, handle, None)
        return Listed(count=len(found.pods.pods), handle=handle)

    async def recall(self, context: VpaContext, listed: Listed) -> Found:
        """Another worker may have listed them, or this one too long ago."""
        return self._kept.get(listed.handle) or Found(await self.read_exactly(context), exact=True)

    def forget(self, listed: Listed) -> None:
        self._kept.pop(listed.handle, None)

    async def read_exactly(self, context: VpaContext) -> PodSet:
        """From no cache, and with the other workloads' pods that are under the same PodDisruptionBudgets."""
        vpa, selector = context.vpa, await self._selector(context)
        listed = await self._list(vpa.namespace, selector)
        pods = await self._pod_set(context, listed, self._state)
        if not pods.budgets:
            return pods
        state = copy.copy(self._state)
        state.pods = ClusterState().pods
        for other in {budget.selector for budget in pods.budgets.values()}:
            for pod in listed if other == selector else await self._list(vpa.namespace, other):
                state.pods.put((pod.namespace, pod.name), pod)
        return await self._pod_set(context, listed, state)

    async def selector_of_own(self, namespace: str, owner: Ref) -> str | None:
        """For the pods that a custom owner controls directly, or None if there are none.

        It takes a list of the whole namespace, so the answer is kept for a while, unless the owner has nothing yet.
        """
        if (namespace, owner) in self._own_selectors:
            return self._own_selectors[namespace, owner]
        own = [pod for pod in await self._list(namespace, "") if pod.owner and owner.fits(pod.owner)]
        selector = selector_naming(owner, own) if own else None
        if own or selectors_below(namespace, owner, self._state):
            self._own_selectors[namespace, owner] = selector
            asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._own_selectors.pop, (namespace, owner), None)
        return selector

    async def _find(self, context: VpaContext) -> Found:
        workload, controls = context.match.workload, read_controls(context.vpa, self._options)
        selector = await self._selector(context)
        few = bool(selector and workload and workload.replicas in range(FEW_PODS + 1))
        # Stages and replacements are counted from the list, so it must not lag.
        cached = few and not controls.stages and not controls.state.evictions
        listed = await self._list(context.vpa.namespace, selector, cached=cached)
        pods = await self._pod_set(context, listed, self._state)
        return Found(pods, exact=not cached and not pods.budgets)

    async def _selector(self, context: VpaContext) -> str | None:
        """For at least all its pods, even under an owner that has no selector. None if it has no pods."""
        workload, selector, problem = context.match
        if workload is None or problem:
            return None
        if selector:
            return selector
        selectors = selectors_below(workload.namespace, workload.ref, self._state)
        if self._state.workload_kind(workload.ref) not in BUILT_IN_WORKLOADS:
            own = await self.selector_of_own(workload.namespace, workload.ref)
            selectors += [] if own is None else [own]
        return covering(selectors) if selectors else None

    async def _list(self, namespace: str, selector: str | None, *, cached: bool = False) -> list[Pod]:
        if selector is None:
            return []
        labels = ",".join(filter(None, (selector, self._informers.scope.label_selector)))
        pages = self._kube.pages(POD, namespace, {"labelSelector": labels, **(FROM_CACHE if cached else {})})
        return [summarize_pod(raw) async for page in pages for raw in page.get("items") or ()]

    async def _pod_set(self, context: VpaContext, listed: list[Pod], state: ClusterState) -> PodSet:
        workload, selector, _ = context.match
        own = [pod for pod in listed if workload and belongs_to(pod, workload, selector, state)]
        return await self._informers.with_scales(lambda: pod_set(context.vpa, own, state))


@activity.defn(name="list_pods")
@dataclass
class ListPods:
    pods: VpaPods

    async def __call__(self, request: ListRequest) -> Listed:
        with urgency(request.urgent):
            return await self.pods.list_and_keep(request.context)
