"""One workflow for each workload whose label, or its namespace's, calls for a VPA to be made, changed or removed."""

from temporalio import workflow

from workflows.sync import LOCAL_STEP, OK, Done, Outcome, SyncInput, SyncWorkflow, Trigger, Wait

with workflow.unsafe.imports_passed_through():
    from activities.key import Key
    from activities.onboarding.announce import Announce
    from activities.onboarding.keep_vpa import KeepVpa, News
    from podfit.rules.restore.rounds import Attempts


@workflow.defn(name="SyncWorkload")
class OnboardingWorkflow(SyncWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._untold: dict[str, News] = {}
        """By reason. A later pass finds the write done, and would have nothing to say of it."""
        self._restoring: Attempts | None = None

    @workflow.run
    async def run(self, start: SyncInput) -> str:
        return await self.keep_in_sync(start)

    async def sync_once(self, key: Key, trigger: Trigger) -> Outcome:
        news = await workflow.execute_local_activity_class(
            KeepVpa,
            args=(key, self._restoring),
            summary="Keep the VPA that the label asks for",
            **LOCAL_STEP,
        )
        self._restoring = news.restoring
        self._untold |= {news.reason: news} if news.workload_uid else {}
        for each in list(self._untold.values()):
            await workflow.execute_local_activity_class(
                Announce, args=(key, each), summary="Publish an event", **LOCAL_STEP
            )
            del self._untold[each.reason]
        if news.restoring:
            return Wait(news.message, news.wait)
        return Done(news.message, news.reason if news.warning else OK)
