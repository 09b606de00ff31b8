"""How each step of a VPA's pass is run: as which activities, with what limits, and under what summary."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import ApplicationError, FailureError, is_cancelled_exception

from workflows.sync import (
    FEW_ATTEMPTS,
    Done,
    Outcome,
    Retry,
    SyncPriority,
    Trigger,
    explain_failure,
    one_line,
    run_local,
)
from workflows.vpa_memory import RunMemory
from workflows.vpa_outcome import summary_of, what_next

with workflow.unsafe.imports_passed_through():
    from activities.interceptor import OUTDATED, REFUSED, TRANSIENT
    from activities.key import Key
    from activities.vpa.end_boosts import EndBoosts
    from activities.vpa.fetch_workload import FetchWorkload
    from activities.vpa.filter_by_policy import FilterByPolicy
    from activities.vpa.list_pods import ListPods
    from activities.vpa.patch_owner_refs import PatchOwnerRefs
    from activities.vpa.payloads import (
        Batch,
        BatchResult,
        Fetched,
        FetchRequest,
        HpaRequest,
        Listed,
        ListRequest,
        Planned,
        PlanRequest,
        Report,
        Reported,
        StateRequest,
        Tended,
        UpkeepRequest,
        VpaHandle,
    )
    from activities.vpa.read_gates import ReadGates
    from activities.vpa.record_state import RecordState
    from activities.vpa.resize_pods import ResizePods
    from activities.vpa.tend_hpas import TendHpas
    from activities.vpa.update_conditions import UpdateConditions
    from podfit.api.annotations import STATE
    from podfit.rules.model.context import VpaContext
    from podfit.rules.model.gates import Probe, Reading
    from podfit.rules.model.plan import Count, Plan, Step, add_tallies, describe_tally
    from podfit.rules.model.reasons import ANSWERS_TO_HARM

_BATCH_SIZE = 250
_BATCHES_AT_ONCE = 4


class VpaSteps:
    """The steps of one pass, in their order. Each notes what `update_conditions` will report."""

    def __init__(self, key: Key, trigger: Trigger, memory: RunMemory, *, interrupted: Callable[[], bool]) -> None:
        self._key = key
        self._trigger = trigger
        self._memory = memory
        self._interrupted = interrupted
        """Whether a signal has told of harm since the pass began."""
        self._flapping = memory.is_flapping(trigger)
        self._context: VpaContext
        self._version = ""
        """The VPA's resourceVersion as this pass read it or last wrote it. It guards the next write."""
        self._planned = Planned()
        self._results: list[BatchResult] = []
        self._refusal = ""
        self._left_undone = ""
        """A side job that failed for a passing cause. It holds up no pod, and brings another pass."""

    async def fetch_workload(self) -> Fetched:
        """Reads the VPA and its workload, once any advice that a signal brought is stored in it."""
        await self._store_recommendation()
        fetched = await run_local(
            FetchWorkload,
            FetchRequest(key=self._key, urgent=self._trigger.urgent),
            summary=f"Read {self._key.name} and its workload",
        )
        if fetched.context:
            self._context, self._version = fetched.context, fetched.context.vpa.version
        return fetched

    async def patch_owner_refs(self, fetched: Fetched) -> None:
        """Links a Katalyst VPA and its workload."""
        linked = await run_local(
            PatchOwnerRefs,
            UpkeepRequest(key=self._key, version=self._version, upkeep=fetched.upkeep),
            summary="Link the VPA and its workload" if fetched.upkeep.due else "The links are in place",
        )
        self._version, self._refusal = linked.version, linked.refusal
        self._left_undone = linked.problem or self._left_undone

    async def list_pods(self, context: VpaContext) -> Listed:
        """The pods stay with the worker. Only a handle to them enters the history."""
        while not context.match.problem:
            listed = await run_local(
                ListPods,
                ListRequest(context=context, urgent=self._trigger.urgent),
                summary=f"List the pods of {context.vpa.target}",
            )
            if not listed.token:
                return listed
        return Listed()

    async def filter_by_policy(self, fetched: Fetched, pods: Listed) -> Planned:
        """Plans with the HPAs as they should be, and once more if the plan asks for Prometheus's readings."""
        tended = await self._tend_hpas(fetched, pods)
        self._memory.keep_unsent(tended.unsent)
        self._left_undone = self._left_undone or tended.problem
        context = tended.applied_to(self._context)
        request = PlanRequest(context=context, listed=pods, urgent=self._trigger.urgent, flapping=self._flapping)
        planned = await _plan(request)
        if probe := planned.plan.probe:
            readings = self._memory.unstored_readings(probe) or await self._read_gates(probe)
            self._memory.has_read(probe, readings)
            planned = await _plan(replace(request, readings=readings))
        self._planned = planned
        return planned

    async def resize_pods(self, planned: Planned) -> None:
        """Stores the way back, and only then changes the pods."""
        await self._record_state(planned.plan)
        self._memory.has_stored()
        whole = Batch(
            vpa=VpaHandle.of(self._context.vpa, self._version),
            intent=planned.intent,
            planned_at=planned.at,
            steps=planned.plan.steps,
            observed_at=self._trigger.observed_at,
            flapping=self._flapping,
            retries=self._memory.retries,
        )
        self._results = await _run_in_batches(whole, self._interrupted)
        self._memory.keep_unsent([event for each in self._results for event in each.unsent])
        if any(each.outdated for each in self._results):
            raise ApplicationError("The plan was out of date", type=OUTDATED)

    async def update_conditions(self) -> Outcome:
        """Writes the status and the events, and says whether another pass has to follow."""
        report = Report(context=self._context, version=self._version, failure=self._refusal)
        report = report.with_plan(self._planned).with_results(self._results, self._memory.unsent)
        reported = await run_local(UpdateConditions, report, summary=summary_of(report))
        # In version 1 it returned nothing.
        reported = reported or Reported()
        self._memory.unsent = reported.unsent
        self._memory.retries = self._memory.retries + 1 if report.failures else 0
        return what_next(report, self._results, reported.problem or self._left_undone, flapping=self._flapping)

    async def clean_up_after_deletion(self, fetched: Fetched) -> Outcome:
        """Restores the HPAs that the VPA had converted, and ends the boosts that it had given."""
        problem = (await self._tend_hpas(fetched, Listed())).problem
        if self._trigger.left_boosts:
            problem += await run_local(EndBoosts, self._key, summary="End its boosts")
        return Retry(problem) if problem else Done(self._refusal or "The VPA is gone")

    @contextlib.contextmanager
    def reporting_refusals(self) -> Iterator[None]:
        """A step that the API server refuses ends the block, and is reported. Any other failure ends the pass."""
        try:
            yield
        except FailureError as error:
            kind, message = explain_failure(error)
            if kind != REFUSED:
                raise
            self._refusal = message if self._planned.at else f"failed to find pods: {message}"
            self._planned = replace(self._planned, plan=replace(self._planned.plan, state=None))

    async def _store_recommendation(self) -> None:
        """A failure that may pass must not keep a pod that is harmed waiting."""
        try:
            await self._memory.recommendation.store(self._key)
        except FailureError as error:
            kind, message = explain_failure(error)
            if kind != TRANSIENT or not workflow.patched("act-without-the-recommendation"):
                raise
            self._left_undone = f"the recommendation is still to be stored: {message}"

    async def _tend_hpas(self, fetched: Fetched, pods: Listed) -> Tended:
        if not fetched.hpas:
            return Tended()
        return await run_local(
            TendHpas,
            HpaRequest(key=self._key, context=fetched.context, listed=pods, names=fetched.hpas),
            summary=f"Convert or restore the HPA {', '.join(fetched.hpas)}",
        )

    async def _read_gates(self, probe: Probe) -> list[Reading]:
        """A regular activity, because harm must interrupt it and no signal arrives during a local one."""
        summary = one_line(f"Ask Prometheus about {', '.join(probe.gates) or 'throttling'}")
        if not workflow.patched("harm-interrupts-a-reading"):
            return await run_local(ReadGates, probe, summary=summary)
        reading = workflow.start_activity_class(
            ReadGates,
            probe,
            summary=summary,
            start_to_close_timeout=timedelta(seconds=45),
            retry_policy=FEW_ATTEMPTS,
            cancellation_type=workflow.ActivityCancellationType.ABANDON,
        )
        await workflow.wait_condition(lambda: self._interrupted() or reading.done())
        if reading.cancel():
            await asyncio.gather(reading, return_exceptions=True)
            raise ApplicationError("A pod was harmed while Prometheus was being asked", type=OUTDATED)
        return await reading

    async def _record_state(self, plan: Plan) -> None:
        # Histories of version 1 have this step for a notice alone too.
        if plan.state is None and not plan.notices:
            return
        vpa = self._context.vpa
        request = StateRequest(
            vpa=VpaHandle.of(vpa, self._version),
            plan=Plan(state=plan.state),
            replaces=vpa.annotations.get(STATE, "") if self._flapping else None,
            urgent=_answers_harm(plan.steps),
        )
        summary = ", ".join([plan.rollout or plan.phase, *(notice.reason for notice in plan.notices)])
        self._version = await run_local(RecordState, request, summary=summary)


async def _plan(request: PlanRequest) -> Planned:
    summary = f"Plan {request.listed.count} pods in mode {request.context.vpa.mode_name}"
    planned = await run_local(FilterByPolicy, request, summary=summary)
    workflow.set_current_details(planned.plan.describe())
    return planned


async def _run_in_batches(whole: Batch, interrupted: Callable[[], bool]) -> list[BatchResult]:
    """Every batch has ended when this returns, so the next pass can count its budget."""
    steps, slots = whole.steps, asyncio.Semaphore(_BATCHES_AT_ONCE)
    urgent = _answers_harm(steps)
    # A large workload must not keep the small ones waiting. Others have their run's priority.
    priority = Priority(
        priority_key=SyncPriority.FIRST if urgent else SyncPriority.LATER if len(steps) > _BATCH_SIZE else None
    )

    async def run_batch(batch: list[Step]) -> BatchResult:
        async with slots:
            return await workflow.execute_activity_class(
                ResizePods,
                replace(whole, steps=batch),
                summary=describe_tally(add_tallies({step.reason: Count(1)} for step in batch)),
                start_to_close_timeout=timedelta(minutes=15),
                heartbeat_timeout=timedelta(seconds=10),
                retry_policy=FEW_ATTEMPTS,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                priority=priority,
            )

    batches = [asyncio.create_task(run_batch(steps[n : n + _BATCH_SIZE])) for n in range(0, len(steps), _BATCH_SIZE)]
    if batches and not urgent:
        # The rest of a large workload must not go on to a size that has just harmed its first pods.
        await workflow.wait_condition(lambda: interrupted() or all(each.done() for each in batches))
        for each in batches:
            each.cancel()
    return [_result(outcome) for outcome in await asyncio.gather(*batches, return_exceptions=True)]


def _answers_harm(steps: list[Step]) -> bool:
    return any(step.reason in ANSWERS_TO_HARM for step in steps)


def _result(outcome: BatchResult | BaseException) -> BatchResult:
    if isinstance(outcome, BatchResult):
        return outcome
    if is_cancelled_exception(outcome):
        return BatchResult(outdated=True)
    raise outcome
