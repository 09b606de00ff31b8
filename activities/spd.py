"""The steps that keep an SPD, and the annotation on its pods."""

import asyncio
import logging
import time
from contextlib import suppress

from temporalio import activity

from activities.key import Key
from activities.live import LiveView
from activities.spd_payloads import MarkBatch, Marked, SpdRequest, SpdSynced
from activities.spd_view import read_its_pods, read_profile
from podfit import metrics
from podfit.api import annotations as keys
from podfit.api.kinds import POD, SPD
from podfit.api.workload import Workload
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, Forbidden, KubeError, NotFound, Refused
from podfit.kube.events import About, publish
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import PodMark, Problem, SpdPlan, plan_spd, workloads_for

_log = logging.getLogger(__name__)

# Keeps the step's result far below Temporal's payload limit. The rest waits for the next pass.
_MOST_MARKS = 2000
_PODS_AT_ONCE = 16


class SpdSteps:
    def __init__(self, kube: KubeClient, informers: Informers, options: SpdOptions) -> None:
        self._kube = kube
        self._informers = informers
        self._options = options

    @activity.defn
    async def sync_spd(self, request: SpdRequest) -> SpdSynced:
        key = request.key
        metrics.syncs.add(1, {"kind": key.kind})
        if not self._informers.scope.covers(key.namespace):
            return SpdSynced(summary="The namespace is not served")
        await self._informers.require(SPD)
        view = await read_profile(self._kube, self._informers, key)
        await read_its_pods(view, key, self._options)
        plan = plan_spd(key.namespace, key.name, view.state, self._options, request.results)
        summary = plan.describe()
        try:
            await _write(view, key, plan)
        except Refused as error:
            summary = f"SPD {key.name} cannot be written: {error}"
            stored = view.state.spds.get(key.namespace, key.name)
            about = stored or workloads_for(key.namespace, key.name, view.state)[0]
            plan.problems.append(Problem(about, "SPDWriteRefused", summary))
            plan.marks = plan.marks if stored else []
        for problem in plan.problems:
            await self._announce(problem)
        return SpdSynced(
            summary=summary,
            marks=plan.marks[:_MOST_MARKS],
            has_more_marks=len(plan.marks) > _MOST_MARKS and not self._kube.dry_run,
            unwanted=plan.delete,
        )

    @activity.defn
    async def annotate_pods(self, batch: MarkBatch) -> Marked:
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

    @activity.defn
    async def delete_spd(self, key: Key) -> None:
        """Decides again from a fresh read, and deletes only the very object that it has read."""
        state = (await read_profile(self._kube, self._informers, key)).state
        spd = state.spds.get(key.namespace, key.name)
        if spd and plan_spd(key.namespace, key.name, state, self._options).delete:
            with suppress(NotFound):
                preconditions = {"uid": spd.uid, "resourceVersion": spd.version}
                await self._kube.delete(SPD, key.namespace, key.name, {"preconditions": preconditions})

    async def _mark(self, namespace: str, mark: PodMark) -> None:
        # The UID, not the version: status updates must not fail this, but a replacement of the pod must.
        body = {"metadata": {"uid": mark.uid, "annotations": {keys.SPD_NAME: mark.spd}}}
        with suppress(NotFound, Conflict):
            await self._kube.patch(POD, namespace, mark.pod, body)

    async def _announce(self, problem: Problem) -> None:
        about, reason, message = problem
        kind = (isinstance(about, Workload) and self._informers.state.workload_kind(about.ref)) or SPD
        context = About(kind, about.namespace, about.name, about.uid)
        # Events expire after an hour, and the problem may not.
        occasion = f"{message}{time.time() // 3600}"
        if await publish(self._kube, context, reason, message, occasion=occasion, warning=True):
            _log.warning("namespace %s: %s: %s", about.namespace, reason, message)


async def _write(view: LiveView, key: Key, plan: SpdPlan) -> None:
    if plan.create:
        await view.create(SPD, key.namespace, plan.create)
    if plan.patches.status:
        await view.patch(SPD, key.namespace, key.name, plan.patches.status, "status")
    if plan.patches.main:
        await view.patch(SPD, key.namespace, key.name, plan.patches.main)
