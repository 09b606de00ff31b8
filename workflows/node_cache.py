"""One workflow for each node that has a CustomNodeConfig."""

from temporalio import workflow

from workflows.sync import Done, Outcome, SyncInput, SyncWorkflow, Trigger, run_local

with workflow.unsafe.imports_passed_through():
    from activities.katalyst.sync_node_cache import SyncNodeCache
    from activities.key import Key


@workflow.defn(name="SyncNodeCache")
class NodeCacheWorkflow(SyncWorkflow):
    @workflow.run
    async def run(self, start: SyncInput) -> str:
        return await self.keep_in_sync(start)

    async def sync_once(self, key: Key, trigger: Trigger) -> Outcome:
        summary = await run_local(SyncNodeCache, key, summary="List the SPDs of the node's pods")
        return Done(summary)
