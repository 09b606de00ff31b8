"""Carries out one batch of resizes and evictions, with an outcome for each pod."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from temporalio import activity

from activities.events import EventRecorder, PostponedEvents
from activities.vpa.budget_claims import BudgetClaims
from activities.vpa.heartbeat import Heartbeat
from activities.vpa.payloads import Batch, BatchResult
from activities.vpa.plan_guard import PLAN_LASTS_SECONDS, PlanGuard
from activities.vpa.pod_writes import Failure, PodWriter, Reach
from podfit import metrics
from podfit.api.size import describe_sizes
from podfit.kube.client import KubeClient
from podfit.kube.cluster_rate_limit import ClusterRateLimit
from podfit.kube.errors import KubeError
from podfit.kube.informers import Informers
from podfit.kube.throttle import urgency
from podfit.rules.model.plan import Action, Count, Step, add_tallies
from podfit.rules.model.reasons import ANSWERS_TO_HARM, Obstacle, Reason

_PODS_AT_ONCE = 8
_TOO_LATE = Failure(Reason.CONFLICT, "its turn came too late, so it is planned again")


class BatchRun:
    """Takes the steps, and keeps the failures by pod."""

    def __init__(self, batch: Batch, writer: PodWriter, guard: PlanGuard, heartbeat: Heartbeat) -> None:
        self._batch = batch
        self._writer = writer
        self._guard = guard
        self._heartbeat = heartbeat
        self._of_all: Failure | None = None
        self._of_like: dict[object, Failure] = {}
        self.failures: dict[str, Failure] = {}

    def without(self, held: dict[str, Obstacle]) -> list[Step]:
        """The batch's other steps. Those of the held pods have failed."""
        for step in (step for step in self._batch.steps if step.pod in held):
            self._finish(step, Failure(*held[step.pod]))
        return [step for step in self._batch.steps if step.pod not in held]

    async def admit(self, rate_limit: ClusterRateLimit, steps: list[Step], most: int | None = None) -> list[Step]:
        """The steps that the rate limit lets through. Unless those are `most`, the rest have failed."""
        wanted, vpa = most or len(steps), self._batch.vpa
        # A rescue does not wait behind its own namespace's other changes either.
        namespace = f"{vpa.namespace}/rescues" if any(e.reason in ANSWERS_TO_HARM for e in steps) else vpa.namespace
        try:
            turn = await rate_limit.take(namespace, wanted)
            if (count := turn.tokens) == wanted:
                return steps[:count]
            wait = rate_limit.appointment(namespace, vpa.uid, len(steps) - count, turn)
            failure = Failure(Reason.RATE_LIMITED, "the cluster-wide limit is used up", wait)
        except KubeError as error:
            count, failure = 0, Failure(Reason.SERVER_ERROR, f"the cluster-wide limit cannot be counted: {error}")
        for step in steps[count:]:
            self._finish(step, failure)
        return steps[:count]

    async def take_all(self, steps: list[Step]) -> None:
        """One pod goes first, so that a full quota or a webhook that hangs costs one request. Harm cannot wait."""
        if steps and not any(step.reason in ANSWERS_TO_HARM for step in steps):
            # Another one at each retry, in case the trouble is that pod's alone.
            first = self._batch.retries % len(steps)
            probe, *steps = steps[first:] + steps[:first]
            await self.take(probe)
        queue = iter(steps)
        await asyncio.gather(*(self._work_through(queue) for _ in range(min(_PODS_AT_ONCE, len(steps)))))

    async def take(self, step: Step) -> None:
        if self._guard.finds_it_outdated():
            return
        like = (step.action, step.reason, step.containers)
        failure = self._of_all or self._of_like.get(like) or self._too_late(step) or await self._writer.carry_out(step)
        if failure and failure.reach is Reach.ALL:
            self._of_all = failure
        elif failure and failure.reach is Reach.LIKE:
            self._of_like[like] = failure
        self._finish(step, failure)

    def result(self) -> BatchResult:
        if self._guard.outdated:
            return BatchResult(outdated=True)
        done = [step for step in self._batch.steps if step.pod not in self.failures and step.action is not Action.NOTE]
        first = {step.reason: step for step in reversed(done)}
        return BatchResult(
            done={
                reason: Count(sum(s.reason is reason for s in done), _example(step)) for reason, step in first.items()
            },
            failed={pod: failure.reason for pod, failure in self.failures.items()},
            failures=add_tallies(
                {failure.reason: Count(1, failure.detail and f"pod {pod}: {failure.detail[:400]}")}
                for pod, failure in self.failures.items()
            ),
            retry_after=self._retry_after(),
        )

    def _retry_after(self) -> float:
        """A rescue that failed does not wait for the others."""
        failed = [step for step in self._batch.steps if step.pod in self.failures]
        rescues = [step for step in failed if step.reason in ANSWERS_TO_HARM]
        return max((self.failures[step.pod].retry_after for step in rescues or failed), default=0)

    async def _work_through(self, steps: Iterator[Step]) -> None:
        for step in steps:
            await self.take(step)

    def _too_late(self, step: Step) -> Failure | None:
        expired = step.disruptive and time.time() > self._batch.planned_at + PLAN_LASTS_SECONDS
        return _TOO_LATE if expired or self._heartbeat.is_given_up() else None

    def _finish(self, step: Step, failure: Failure | None) -> None:
        counter = metrics.evictions if step.action is Action.EVICT else metrics.resizes
        outcome = {"outcome": "failed" if failure else "done", "reason": str((failure or step).reason)}
        if step.action is not Action.NOTE:
            counter.add(1, {"kind": str(self._batch.vpa.flavor), **outcome})
        if failure:
            self.failures[step.pod] = failure
        elif step.action in (Action.RESIZE, Action.ANNOTATE) and self._batch.observed_at:
            metrics.event_to_resize.record(max(time.time() - self._batch.observed_at, 0))
        self._heartbeat.advanced()


@activity.defn(name="resize_pods")
@dataclass
class ResizePods:
    kube: KubeClient
    informers: Informers
    postponed: PostponedEvents
    evictions: ClusterRateLimit
    resizes: ClusterRateLimit
    claims: BudgetClaims

    async def __call__(self, batch: Batch) -> BatchResult:
        recorder, guard = EventRecorder(self.kube), PlanGuard(self.kube, self.informers, batch)
        heartbeat = Heartbeat(len(batch.steps))
        writer = PodWriter(self.kube, batch.vpa, partial(recorder.record, postponed=self.postponed))
        run = BatchRun(batch, writer, guard, heartbeat)
        try:
            async with heartbeat.beating(guard.finds_it_outdated):
                with urgency(any(step.reason in ANSWERS_TO_HARM for step in batch.steps)):
                    if not await guard.may_begin():
                        return BatchResult(outdated=True)
                    await self._within_budgets(run, guard, batch)
        finally:
            unsent = await recorder.finish()
        if any(failure.reason is Reason.IN_PLACE_RESIZE_UNSUPPORTED for failure in run.failures.values()):
            await self.informers.refresh_server()
            return BatchResult(outdated=True, unsent=unsent)
        return replace(run.result(), unsent=unsent)

    async def _within_budgets(self, run: BatchRun, guard: PlanGuard, batch: Batch) -> None:
        async with self.claims.claiming(batch.vpa.namespace, batch.vpa.uid, batch.planned_at, batch.steps) as held:
            steps = run.without(held)
            await self._resize(run, [step for step in steps if step.action is not Action.EVICT])
            await self._evict(run, guard, [step for step in steps if step.action is Action.EVICT])

    async def _resize(self, run: BatchRun, steps: list[Step]) -> None:
        # Going back is never held up by the rate of going forward.
        allowed = [step for step in steps if step.reason is not Reason.RESIZE]
        allowed += await run.admit(self.resizes, [step for step in steps if step.reason is Reason.RESIZE])
        await run.take_all(allowed)

    async def _evict(self, run: BatchRun, guard: PlanGuard, steps: list[Step]) -> None:
        """One token at a time, each spent at once. One that a refusal wasted serves the next pod."""
        spare = False
        for index, step in enumerate(steps):
            if guard.outdated:
                break
            if not spare and not await run.admit(self.evictions, steps[index:], most=1):
                return
            await run.take(step)
            failure = run.failures.get(step.pod)
            # After a server error the eviction may have happened all the same.
            spare = failure is not None and failure.reason is not Reason.SERVER_ERROR
        if spare:
            with contextlib.suppress(KubeError):
                await self.evictions.give_back()


def _example(step: Step) -> str:
    change = step.message or describe_sizes({each.name: each.size for each in step.containers})
    return f"pod {step.pod} to {change[:400]}" if change else f"pod {step.pod}"
