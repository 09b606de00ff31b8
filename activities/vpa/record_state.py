"""Stores the rollout's state on the VPA before any pod is changed, guarded by what it was planned from."""

from dataclasses import dataclass

from temporalio import activity

from activities.vpa.payloads import StateRequest, VpaHandle
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.translate import translate
from podfit.kube.backup import back_up
from podfit.kube.client import JSON_PATCH, KubeClient
from podfit.kube.errors import Conflict, Refused
from podfit.kube.throttle import urgency


@activity.defn(name="record_state")
@dataclass
class RecordState:
    kube: KubeClient

    async def __call__(self, request: StateRequest) -> str:
        vpa, plan = request.vpa, request.plan
        if plan.state is None:
            return vpa.version
        with urgency(request.urgent):
            if request.replaces:
                patched = await self._swap_state(vpa, request.replaces, plan.state)
            else:
                guard = {"resourceVersion": vpa.version} if request.replaces is None else {"uid": vpa.uid}
                body = {"metadata": guard | {"annotations": {keys.STATE: plan.state or None}}}
                patched = await self.kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, body)
            if keys.GENERATED in patched["metadata"].get("annotations", ()):
                await back_up(self.kube, translate(vpa.flavor, patched), {keys.STATE: plan.state or None})
        version: str = patched["metadata"].get("resourceVersion", vpa.version)
        return version

    async def _swap_state(self, vpa: VpaHandle, old: str, new: str) -> Json:
        """Guarded by the state itself, so that it cannot overwrite an undo."""
        path = f"/metadata/annotations/{keys.STATE.replace('/', '~1')}"
        operations = [{"op": "test", "path": path, "value": old}, {"op": "replace", "path": path, "value": new}]
        try:
            return await self.kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, operations, patch_type=JSON_PATCH)
        except Refused as error:
            # That is the answer to a failed test. An invalid object comes with its causes.
            if error.code == 422 and not error.details.get("causes"):
                raise Conflict(f"{keys.STATE} has changed since it was read") from error
            raise
