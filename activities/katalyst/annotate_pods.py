"""Puts the name of their SPD on pods, or takes it off."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from temporalio import activity

from podfit.api import annotations as keys
from podfit.api.kinds import POD
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, Forbidden, KubeError, NotFound, Refused
from podfit.rules.katalyst.spd.plan import PodMark

_PODS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class MarkBatch:
    namespace: str
    marks: list[PodMark]


@dataclass(frozen=True, kw_only=True)
class Marked:
    refused: int = 0
    example: str = ""


@activity.defn(name="annotate_pods")
@dataclass
class AnnotatePods:
    kube: KubeClient

    async def __call__(self, batch: MarkBatch) -> Marked:
        """One bad pod holds up no other. A failure that may pass is raised at the end, for a retry."""
        waiting, failures = list(reversed(batch.marks)), list[KubeError]()

        async def work() -> None:
            while waiting:
                try:
                    await self._mark(batch.namespace, waiting.pop())
                except KubeError as error:
                    failures.append(error)
                    if isinstance(error, Forbidden) and error.lacks_permission:
                        failures.extend([error] * len(waiting))
                        waiting.clear()
                if not activity.info().is_local:
                    activity.heartbeat()

        await asyncio.gather(*(work() for _ in range(_PODS_AT_ONCE)))
        for failure in failures:
            if not isinstance(failure, Refused):
                raise failure
        return Marked(refused=len(failures), example=str(failures[0]) if failures else "")

    async def _mark(self, namespace: str, mark: PodMark) -> None:
        # The UID, not the version: status updates must not fail this, but a replacement of the pod must.
        body = {"metadata": {"uid": mark.uid, "annotations": {keys.SPD_NAME: mark.spd}}}
        with suppress(NotFound, Conflict):
            await self.kube.patch(POD, namespace, mark.pod, body)
