"""The VPA steps that write the VPA and its workload before any pod, each with the version it was planned from."""

import asyncio

from temporalio import activity

from activities.vpa_payloads import StateRequest, UpkeepRequest, UpkeepResult, VpaHandle
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA, POD
from podfit.api.pod import summarize_pod
from podfit.api.translate import translate
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.kube.backup import back_up
from podfit.kube.client import JSON_PATCH, KubeClient
from podfit.kube.errors import Conflict, NotFound, Refused, TransientError
from podfit.kube.throttle import urgency
from podfit.rules.model.matching import belongs_to, winning_vpa
from podfit.rules.model.options import Options, ResizeMethod

_REQUEST_KEYS = (keys.RESIZE_RESOURCES, keys.RESIZE_POLICY)


class VpaWriting:
    def __init__(self, kube: KubeClient, state: ClusterState, options: Options) -> None:
        self._kube = kube
        self._state = state
        self._options = options

    @activity.defn
    async def patch_owner_refs(self, request: UpkeepRequest) -> UpkeepResult:
        """A failure here is reported, but is no reason to leave the pods as they are."""
        key, upkeep, version = request.key, request.upkeep, request.version
        try:
            if upkeep.owner_references is not None:
                metadata = {"resourceVersion": version, "ownerReferences": upkeep.owner_references or None}
                patched = await self._kube.patch(KATALYST_VPA, key.namespace, key.name, {"metadata": metadata})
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

    @activity.defn
    async def record_state(self, request: StateRequest) -> str:
        vpa, plan = request.vpa, request.plan
        if plan.state is None:
            return vpa.version
        with urgency(request.urgent):
            if request.replaces:
                patched = await self._swap_state(vpa, request.replaces, plan.state)
            else:
                guard = {"resourceVersion": vpa.version} if request.replaces is None else {"uid": vpa.uid}
                body = {"metadata": guard | {"annotations": {keys.STATE: plan.state or None}}}
                patched = await self._kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, body)
            if keys.GENERATED in patched["metadata"].get("annotations", ()):
                await back_up(self._kube, translate(vpa.flavor, patched), {keys.STATE: plan.state or None})
        version: str = patched["metadata"].get("resourceVersion", vpa.version)
        return version

    async def _swap_state(self, vpa: VpaHandle, old: str, new: str) -> Json:
        """Guarded by the state itself, so that it cannot overwrite an undo."""
        path = f"/metadata/annotations/{keys.STATE.replace('/', '~1')}"
        operations = [{"op": "test", "path": path, "value": old}, {"op": "replace", "path": path, "value": new}]
        try:
            return await self._kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, operations, patch_type=JSON_PATCH)
        except Refused as error:
            # That is the answer to a failed test. An invalid object comes with its causes.
            if error.code == 422 and not error.details.get("causes"):
                raise Conflict(f"{keys.STATE} has changed since it was read") from error
            raise

    async def _name_workload(self, workload: Workload, name: str | None) -> None:
        # Removing is guarded by version, as another VPA may have claimed the workload since.
        guard = {"uid": workload.uid} if name else {"resourceVersion": workload.version}
        if kind := self._state.workload_kind(workload.ref):
            body = {"metadata": guard | {"annotations": {keys.VPA_NAME: name}}}
            await self._kube.patch(kind, workload.namespace, workload.name, body)

    async def _withdraw_requests(self, workload: Workload, vpa_name: str) -> None:
        """A request left on a pod could still be carried out after its VPA is gone."""
        selector = workload.katalyst_selector
        if self._options.resize_method is not ResizeMethod.ANNOTATION or selector.problem:
            return
        slots = asyncio.Semaphore(16)

        async def withdraw(raw: Json) -> None:
            pod = summarize_pod(raw)
            heir = winning_vpa(pod, self._state)
            asked = any(key in pod.annotations for key in _REQUEST_KEYS)
            if asked and belongs_to(pod, workload, selector.text, self._state) and (not heir or heir.name == vpa_name):
                body = {"metadata": {"annotations": dict.fromkeys(_REQUEST_KEYS)}}
                async with slots:
                    try:
                        await self._kube.patch(POD, pod.namespace, pod.name, body)
                    except NotFound:
                        return

        await asyncio.gather(*map(withdraw, await self._kube.list_all(POD, workload.namespace, selector.text)))
