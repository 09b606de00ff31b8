"""The one regular activity of a VPA pass: a batch of resizes and evictions, with an outcome for each pod."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from temporalio import activity

from activities.announcer import Announcer, Postponed
from activities.batch_run import BatchRun
from activities.budget_claims import BudgetClaims
from activities.heartbeat import Heartbeat
from activities.lookout import FirstCheck, Lookout
from activities.pod_writes import PodWriter
from activities.vpa_payloads import Batch, BatchResult
from podfit.kube.client import KubeClient
from podfit.kube.cluster_rate_limit import ClusterRateLimit
from podfit.kube.errors import KubeError
from podfit.kube.informers import Informers
from podfit.kube.throttle import urgency
from podfit.rules.model.plan import Action, Step
from podfit.rules.model.reasons import ANSWERS_TO_HARM, Reason


class VpaResizing:
    def __init__(
        self,
        kube: KubeClient,
        informers: Informers,
        postponed: Postponed,
        *,
        evictions: ClusterRateLimit,
        resizes: ClusterRateLimit,
        claims: BudgetClaims,
        lend_slot: Callable[[bool], None],
    ) -> None:
        self._kube = kube
        self._informers = informers
        self._postponed = postponed
        self._first_check = FirstCheck(kube, informers)
        self._evictions = evictions
        self._resizes = resizes
        self._claims = claims
        self._lend_slot = lend_slot

    @activity.defn
    async def resize_pods(self, batch: Batch) -> BatchResult:
        announcer, lookout = Announcer(self._kube), Lookout(self._informers, batch)
        heartbeat = Heartbeat(
            len(batch.steps), lend_slot=self._lend_slot, is_throttled=self._kube.throttle.holds_requests
        )
        writer = PodWriter(self._kube, batch.vpa, partial(announcer.announce, postponed=self._postponed))
        run = BatchRun(batch, writer, lookout, heartbeat)
        try:
            async with heartbeat.beating(lookout.finds_it_outdated):
                with urgency(any(step.reason in ANSWERS_TO_HARM for step in batch.steps)):
                    if not await self._first_check.passes(batch):
                        return BatchResult(outdated=True)
                    await self._within_budgets(run, lookout, batch)
        finally:
            unsent = await announcer.finish()
        if any(failure.reason is Reason.IN_PLACE_RESIZE_UNSUPPORTED for failure in run.failures.values()):
            await self._informers.refresh_server()
            return BatchResult(outdated=True, unsent=unsent)
        return replace(run.result(), unsent=unsent)

    async def _within_budgets(self, run: BatchRun, lookout: Lookout, batch: Batch) -> None:
        async with self._claims.claiming(batch.vpa.namespace, batch.vpa.uid, batch.planned_at, batch.steps) as held:
            steps = run.without(held)
            await self._resize(run, [step for step in steps if step.action is not Action.EVICT])
            await self._evict(run, lookout, [step for step in steps if step.action is Action.EVICT])

    async def _resize(self, run: BatchRun, steps: list[Step]) -> None:
        # Going back is never held up by the rate of going forward.
        allowed = [step for step in steps if step.reason is not Reason.RESIZE]
        allowed += await run.admit(self._resizes, [step for step in steps if step.reason is Reason.RESIZE])
        await run.take_all(allowed)

    async def _evict(self, run: BatchRun, lookout: Lookout, steps: list[Step]) -> None:
        """One token at a time, each spent at once. One that a refusal wasted serves the next pod."""
        spare = False
        for index, step in enumerate(steps):
            if lookout.outdated:
                break
            if not spare and not await run.admit(self._evictions, steps[index:], most=1):
                return
            await run.take(step)
            failure = run.failures.get(step.pod)
            # After a server error the eviction may have happened all the same.
            spare = failure is not None and failure.reason is not Reason.SERVER_ERROR
        if spare:
            with contextlib.suppress(KubeError):
                await self._evictions.give_back()
