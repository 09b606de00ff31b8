"""How each step of a VPA's pass is run: as which kind of activity, with what limits, and under what summary."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import FailureError, is_cancelled_exception

from workflows.recommendation import PendingRecommendation
from workflows.sync import FEW_ATTEMPTS, LOCAL_STEP, SyncPriority, Trigger, explain_failure, one_line

with workflow.unsafe.imports_passed_through():
    from activities.interceptor import TRANSIENT
    from activities.key import Key
    from activities.seen import Seen
    from activities.vpa_gates import VpaGates
    from activities.vpa_neighbours import VpaNeighbours
    from activities.vpa_payloads import (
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
        UpkeepResult,
        VpaHandle,
    )
    from activities.vpa_read import VpaReading
    from activities.vpa_report import VpaReporting
    from activities.vpa_resize import VpaResizing
    from activities.vpa_write import VpaWriting
    from podfit.api.annotations import STATE
    from podfit.api.vpa import Vpa
    from podfit.rules.model.context import VpaContext
    from podfit.rules.model.gates import Probe, Reading
    from podfit.rules.model.plan import Count, Plan, Step, add_tallies, describe_tally
    from podfit.rules.model.reasons import ANSWERS_TO_HARM

_BATCH_SIZE = 250
_BATCHES_AT_ONCE = 4


async def store_recommendation(pending: PendingRecommendation, key: Key) -> str:
    """Returns why it has to be tried again, if so. That must not keep a pod that is harmed waiting."""
    try:
        await pending.store(key)
    except FailureError as error:
        kind, message = explain_failure(error)
        if kind != TRANSIENT or not workflow.patched("act-without-the-recommendation"):
            raise
        return f"the recommendation is still to be stored: {message}"
    return ""


async def fetch_workload(key: Key, seen: Seen | None) -> Fetched:
    return await workflow.execute_local_activity_method(
        VpaReading.fetch_workload,
        FetchRequest(key=key, seen=seen),
        summary=one_line(f"Read {key.name} and its workload"),
        **LOCAL_STEP,
    )


async def patch_owner_refs(key: Key, fetched: Fetched) -> UpkeepResult:
    return await workflow.execute_local_activity_method(
        VpaWriting.patch_owner_refs,
        UpkeepRequest(key=key, version=fetched.subject.vpa.version if fetched.subject else "", upkeep=fetched.upkeep),
        summary="Link the VPA and its workload" if fetched.upkeep.due else "The links are in place",
        **LOCAL_STEP,
    )


async def list_pods(context: VpaContext, seen: Seen | None) -> Listed:
    while not context.match.problem:
        listed: Listed = await workflow.execute_local_activity_method(
            VpaReading.list_pods,
            ListRequest(subject=context, seen=seen),
            summary=one_line(f"List the pods of {context.vpa.target}"),
            **LOCAL_STEP,
        )
        if not listed.token:
            return listed
    return Listed()


async def tend_hpas(key: Key, fetched: Fetched, listed: Listed) -> Tended:
    if not fetched.hpas:
        return Tended()
    return await workflow.execute_local_activity_method(
        VpaNeighbours.tend_hpas,
        HpaRequest(key=key, subject=fetched.subject, listed=listed, names=fetched.hpas),
        summary=one_line(f"Convert or restore the HPA {', '.join(fetched.hpas)}"),
        **LOCAL_STEP,
    )


async def clear_up(key: Key, fetched: Fetched, trigger: Trigger) -> str:
    """After a VPA that is gone. Returns why it has to be tried again, if so."""
    problem = (await tend_hpas(key, fetched, Listed())).problem
    if trigger.left_boosts:
        step = VpaNeighbours.end_boosts
        problem += await workflow.execute_local_activity_method(step, key, summary="End its boosts", **LOCAL_STEP)
    return problem


async def filter_by_policy(request: PlanRequest) -> Planned:
    planned: Planned = await workflow.execute_local_activity_method(
        VpaReading.filter_by_policy,
        request,
        summary=f"Plan {request.listed.count} pods in mode {request.subject.vpa.mode_name}",
        **LOCAL_STEP,
    )
    workflow.set_current_details(planned.plan.describe())
    return planned


async def read_gates(probe: Probe, harm_is_seen: Callable[[], bool]) -> list[Reading] | None:
    """None if harm cannot wait for them. It is a regular activity, because no signal arrives during a local one."""
    summary = one_line(f"Ask Prometheus about {', '.join(probe.gates) or 'throttling'}")
    if not workflow.patched("harm-interrupts-a-reading"):
        return await workflow.execute_local_activity_method(VpaGates.read_gates, probe, summary=summary, **LOCAL_STEP)
    reading = workflow.start_activity_method(
        VpaGates.read_gates,
        probe,
        summary=summary,
        start_to_close_timeout=timedelta(seconds=45),
        retry_policy=FEW_ATTEMPTS,
        cancellation_type=workflow.ActivityCancellationType.ABANDON,
    )
    await workflow.wait_condition(lambda: harm_is_seen() or reading.done())
    if reading.cancel():
        await asyncio.gather(reading, return_exceptions=True)
        return None
    return await reading


async def record_state(vpa: Vpa, version: str, plan: Plan, *, restless: bool) -> str:
    """Returns the VPA's version afterwards."""
    # Histories of version 1 have this step for a notice alone too.
    if plan.state is None and not plan.notices:
        return version
    request = StateRequest(
        vpa=VpaHandle.of(vpa, version),
        plan=Plan(state=plan.state),
        replaces=vpa.annotations.get(STATE, "") if restless else None,
        urgent=_answers_harm(plan.steps),
    )
    return await workflow.execute_local_activity_method(
        VpaWriting.record_state,
        request,
        summary=one_line(", ".join([plan.rollout or plan.phase, *(notice.reason for notice in plan.notices)])),
        **LOCAL_STEP,
    )


async def resize_pods(whole: Batch, harm_is_seen: Callable[[], bool]) -> list[BatchResult]:
    """Every batch has ended when this returns, so the next pass can count its budget."""
    steps, slots = whole.steps, asyncio.Semaphore(_BATCHES_AT_ONCE)
    urgent = _answers_harm(steps)
    # A large workload must not keep the small ones waiting. Others have their run's priority.
    priority = Priority(
        priority_key=SyncPriority.FIRST if urgent else SyncPriority.LATER if len(steps) > _BATCH_SIZE else None
    )

    async def run_batch(batch: list[Step]) -> BatchResult:
        async with slots:
            return await workflow.execute_activity_method(
                VpaResizing.resize_pods,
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
        await workflow.wait_condition(lambda: harm_is_seen() or all(each.done() for each in batches))
        for each in batches:
            each.cancel()
    return [_result(outcome) for outcome in await asyncio.gather(*batches, return_exceptions=True)]


async def update_conditions(report: Report, summary: str) -> Reported:
    reported = await workflow.execute_local_activity_method(
        VpaReporting.update_conditions, report, summary=one_line(summary), **LOCAL_STEP
    )
    # In version 1 it returned nothing.
    return reported or Reported()


def _answers_harm(steps: list[Step]) -> bool:
    return any(step.reason in ANSWERS_TO_HARM for step in steps)


def _result(outcome: BatchResult | BaseException) -> BatchResult:
    if isinstance(outcome, BatchResult):
        return outcome
    if is_cancelled_exception(outcome):
        return BatchResult(outdated=True)
    raise outcome
