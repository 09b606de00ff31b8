"""One workflow for each VPA of either kind. It reads top to bottom as its steps."""

from dataclasses import replace
from typing import Any

from temporalio import workflow
from temporalio.exceptions import FailureError

from workflows import vpa_steps as steps
from workflows.recommendation import PendingRecommendation
from workflows.sync import Done, Outcome, Retry, SyncInput, SyncWorkflow, Trigger
from workflows.vpa_memory import RunMemory
from workflows.vpa_outcome import after_refusal, summary_of, what_next

with workflow.unsafe.imports_passed_through():
    from activities.key import Key
    from activities.vpa_payloads import Batch, Event, PlanRequest, Report, Tended, VpaHandle

_MOST_UNSENT_EVENTS = 100


@workflow.defn(name="SyncVpa")
class VpaWorkflow(SyncWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._recommendation = PendingRecommendation()
        self._memory = RunMemory()
        self._unsent: list[Event] = []

    @workflow.run
    async def run(self, start: SyncInput) -> str:
        return await self.keep_in_sync(start)

    async def sync_once(self, key: Key, trigger: Trigger) -> Outcome:
        seen, restless = self._memory.begin(trigger, stores_first=self._recommendation.unstored() is not None)
        unstored = await steps.store_recommendation(self._recommendation, key)

        fetched = await steps.fetch_workload(key, seen)
        linked = await steps.patch_owner_refs(key, fetched)
        if (context := fetched.subject) is None:
            undone = await steps.clear_up(key, fetched, trigger)
            return Retry(undone) if undone else Done(linked.refusal or "The VPA is gone")

        report = Report(subject=context, version=linked.version, failure=linked.refusal)
        tended = Tended()
        try:
            listed = await steps.list_pods(context, seen)
            tended = await steps.tend_hpas(key, fetched, listed)
            self._unsent += tended.unsent
            request = PlanRequest(subject=tended.applied_to(context), listed=listed, restless=restless)
            planned = await steps.filter_by_policy(request)
            if probe := planned.plan.probe:
                readings = self._memory.unstored_readings(probe) or await steps.read_gates(probe, lambda: self.urgent)
                if readings is None:
                    return Retry("A pod was harmed while Prometheus was being asked")
                self._memory.has_read(probe, readings)
                planned = await steps.filter_by_policy(replace(request, readings=readings))
            report = report.with_plan(planned)
            # The way back is stored before any pod is changed.
            version = await steps.record_state(context.vpa, linked.version, planned.plan, restless=restless)
            self._memory.has_stored()
            report = replace(report, version=version)
            whole = Batch(
                vpa=VpaHandle.of(context.vpa, version),
                intent=planned.intent,
                planned_at=planned.at,
                steps=planned.plan.steps,
                observed_at=trigger.observed_at,
                confirmed=version != linked.version and not restless,
                restless=restless,
                retries=self._memory.retries,
            )
            results = await steps.resize_pods(whole, lambda: self.urgent)
        except FailureError as error:
            report, results = after_refusal(report, error), []
        self._unsent = [*self._unsent, *(event for each in results for event in each.unsent)][-_MOST_UNSENT_EVENTS:]
        if any(each.outdated for each in results):
            return Retry("The plan was out of date")

        report = report.with_results(results, self._unsent)
        reported = await steps.update_conditions(report, summary_of(report))
        self._unsent = reported.unsent
        self._memory.end(fetched, results, reported)
        left_undone = reported.problem or linked.problem or tended.problem or unstored
        return what_next(report, results, left_undone, restless=restless)

    def accept(self, payload: dict[str, Any]) -> None:
        self._recommendation.accept(payload)

    def unstored(self) -> dict[str, Any] | None:
        return self._recommendation.unstored()
