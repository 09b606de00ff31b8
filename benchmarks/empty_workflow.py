"""The baseline for Temporal: a workflow of one empty activity. Run as a module, this is its worker."""

import os
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

TASK_QUEUE = "bare"
_TIMEOUT = timedelta(minutes=1)


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn
class Empty:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(nothing, start_to_close_timeout=_TIMEOUT)


async def main() -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    # As quick as the SDK goes, so that the comparison does not flatter podfit.
    runner = UnsandboxedWorkflowRunner()
    await Worker(client, task_queue=TASK_QUEUE, workflows=[Empty], activities=[nothing], workflow_runner=runner).run()


if __name__ == "__main__":
    uvloop.run(main())
