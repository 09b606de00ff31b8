"""One workflow for each SPD name. It holds plugins' results until the SPD has them."""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import Priority

from workflows.sync import (
    FEW_ATTEMPTS,
    Done,
    Outcome,
    SyncInput,
    SyncPriority,
    SyncWorkflow,
    Trigger,
    Wait,
    run_local,
)

with workflow.unsafe.imports_passed_through():
    from activities.katalyst.annotate_pods import AnnotatePods, MarkBatch, Marked
    from activities.katalyst.delete_spd import DeleteSpd
    from activities.katalyst.sync_spd import SpdRequest, SyncSpd
    from activities.key import Key
    from podfit.api.spd import PluginResult
    from podfit.rules.katalyst.spd.indicators import combine
    from podfit.rules.katalyst.spd.plan import PodMark
    from workflows.converter import check_round_trip

_BATCH_SIZE = 500
# So few pods are annotated at once, and a regular activity would cost more than the work.
_FEW_PODS = 16


@workflow.defn(name="SyncSpd")
class SpdWorkflow(SyncWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._results: dict[str, PluginResult] = {}

    @workflow.run
    async def run(self, start: SyncInput) -> str:
        return await self.keep_in_sync(start)

    async def sync_once(self, key: Key, trigger: Trigger) -> Outcome:
        offered = list(self._results.values())
        synced = await run_local(
            SyncSpd, SpdRequest(key=key, results=offered), summary=f"Create or update SPD {key.name}"
        )
        self._results = {name: result for name, result in self._results.items() if result not in offered}

        refusals = [each for each in await self._annotate_pods(key.namespace, synced.marks) if each.refused]
        summary = synced.summary
        if refusals:
            summary = f"{sum(each.refused for each in refusals)} pods cannot be annotated: {refusals[0].example}"
            workflow.logger.warning("%s: %s", key, summary)
        elif synced.has_more_marks:
            return Wait(summary, 0)

        if synced.unwanted:
            await run_local(DeleteSpd, key, summary=f"Delete SPD {key.name}")
        return Done(summary)

    def accept(self, payload: dict[str, Any]) -> None:
        results = [PluginResult.model_validate(each) for each in payload.get("results", ())]
        check_round_trip(SpdRequest(key=Key("", "", ""), results=results))
        for result in results:
            self._results[result.plugin] = combine(self._results.get(result.plugin, result), result)

    def unstored(self) -> dict[str, Any] | None:
        return {"results": [result.to_json() for result in self._results.values()]}

    async def _annotate_pods(self, namespace: str, marks: list[PodMark]) -> list[Marked]:
        if not marks:
            return []
        if len(marks) <= _FEW_PODS:
            marked = await run_local(
                AnnotatePods, MarkBatch(namespace=namespace, marks=marks), summary=f"Annotate {len(marks)} pods"
            )
            return [marked]
        # `sync_spd` hands out a bounded number, so this is a few batches at most.
        batches = [marks[first : first + _BATCH_SIZE] for first in range(0, len(marks), _BATCH_SIZE)]
        running = (
            workflow.execute_activity_class(
                AnnotatePods,
                MarkBatch(namespace=namespace, marks=batch),
                summary=f"Annotate {len(batch)} pods",
                start_to_close_timeout=timedelta(minutes=15),
                heartbeat_timeout=timedelta(seconds=10),
                retry_policy=FEW_ATTEMPTS,
                priority=Priority(priority_key=SyncPriority.LATER),
            )
            for batch in batches
        )
        # A batch that outlived its pass could undo the next one's work.
        outcomes = await asyncio.gather(*running, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [outcome for outcome in outcomes if isinstance(outcome, Marked)]
