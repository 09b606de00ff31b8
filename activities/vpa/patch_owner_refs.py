"""Links a Katalyst VPA and its workload, or unlinks them."""

import asyncio
from dataclasses import dataclass

from temporalio import activity

from activities.vpa.payloads import UpkeepRequest, UpkeepResult
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA, POD
from podfit.api.pod import summarize_pod
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, NotFound, Refused, TransientError
from podfit.rules.model.matching import belongs_to, winning_vpa
from podfit.rules.model.options import Options, ResizeMethod

_REQUEST_KEYS = (keys.RESIZE_RESOURCES, keys.RESIZE_POLICY)


@activity.defn(name="patch_owner_refs")
@dataclass
class PatchOwnerRefs:
    kube: KubeClient
    state: ClusterState
    options: Options

    async def __call__(self, request: UpkeepRequest) -> UpkeepResult:
        """A failure here is reported, but is no reason to leave the pods as they are."""
        key, upkeep, version = request.key, request.upkeep, request.version
        try:
            if upkeep.owner_references is not None:
                metadata = {"resourceVersion": version, "ownerReferences": upkeep.owner_references or None}
                patched = await self.kube.patch(KATALYST_VPA, key.namespace, key.name, {"metadata": metadata})
                version = patched["metadata"].get("resourceVersion", version)
            for workload in upkeep.release:
                await self._withdraw_requests(workload, key.name)
                await self._name_workload(workload, None)
            if upkeep.claim:
                await self._name_workload(upkeep.claim, key.name)
        except Refused as error:
            return UpkeepResult(version=version, refusal=f"failed to link the VPA and its workload: {error}")
        except (Conflict, TransientError) as error:
            return UpkeepResult(version=version, problem=f"the VPA and its workload are still to be linked: {error}")
        return UpkeepResult(version=version)

    async def _name_workload(self, workload: Workload, name: str | None) -> None:
        # Removing is guarded by version, as another VPA may have claimed the workload since.
        guard = {"uid": workload.uid} if name else {"resourceVersion": workload.version}
        if kind := self.state.workload_kind(workload.ref):
            body = {"metadata": guard | {"annotations": {keys.VPA_NAME: name}}}
            await self.kube.patch(kind, workload.namespace, workload.name, body)

    async def _withdraw_requests(self, workload: Workload, vpa_name: str) -> None:
        """A request left on a pod could still be carried out after its VPA is gone."""
        selector = workload.katalyst_selector
        if self.options.resize_method is not ResizeMethod.ANNOTATION or selector.problem:
            return
        slots = asyncio.Semaphore(16)

        async def withdraw(raw: Json) -> None:
            pod = summarize_pod(raw)
            heir = winning_vpa(pod, self.state)
            asked = any(key in pod.annotations for key in _REQUEST_KEYS)
            if asked and belongs_to(pod, workload, selector.text, self.state) and (not heir or heir.name == vpa_name):
                body = {"metadata": {"annotations": dict.fromkeys(_REQUEST_KEYS)}}
                async with slots:
                    try:
                        await self.kube.patch(POD, pod.namespace, pod.name, body)
                    except NotFound:
                        return

        await asyncio.gather(*map(withdraw, await self.kube.list_all(POD, workload.namespace, selector.text)))
