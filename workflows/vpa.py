"""One workflow for each VPA of either kind. The bridge signals it whenever a pass would write something."""

from typing import Any

from temporalio import workflow

from workflows.sync import Outcome, SyncInput, SyncWorkflow, Trigger
from workflows.vpa_memory import RunMemory
from workflows.vpa_steps import VpaSteps

with workflow.unsafe.imports_passed_through():
    from activities.key import Key


@workflow.defn(name="SyncVpa")
class VpaWorkflow(SyncWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._memory = RunMemory()

    @workflow.run
    async def run(self, start: SyncInput) -> str:
        return await self.keep_in_sync(start)

    async def sync_once(self, key: Key, trigger: Trigger) -> Outcome:
        """One pass, from a fresh read. A step that fails, or finds its plan out of date, brings another."""
        steps = VpaSteps(key, trigger, self._memory, interrupted=lambda: self.urgent)

        fetched = await steps.fetch_workload()
        await steps.patch_owner_refs(fetched)
        if fetched.context is None:
            return await steps.clean_up_after_deletion(fetched)

        with steps.reporting_refusals():
            pods = await steps.list_pods(fetched.context)
            plan = await steps.filter_by_policy(fetched, pods)
            await steps.resize_pods(plan)
        return await steps.update_conditions()

    def accept(self, payload: dict[str, Any]) -> None:
        self._memory.recommendation.accept(payload)

    def unstored(self) -> dict[str, Any] | None:
        return self._memory.recommendation.unstored()
