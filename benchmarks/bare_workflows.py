"""The baselines for Temporal, each a workflow of one activity. Run as a module, this is their worker."""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from podfit.api import annotations as keys
from podfit.api.kinds import KATALYST_VPA, POD
from podfit.kube.client import STRATEGIC, KubeClient
from podfit.kube.events import About, publish

TASK_QUEUE = "bare"
_TIMEOUT = timedelta(minutes=1)


@dataclass
class Job:
    namespace: str
    vpa: str
    pods: list[str]
    cpu: str


@activity.defn
async def nothing() -> None:
    pass


class Calls:
    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube

    @activity.defn
    async def write(self, job: Job) -> None:
        """The way back, the resizes, the status and the event. It reads nothing, and is handed its pods."""
        kube, namespace = self._kube, job.namespace
        vpa = await kube.patch(KATALYST_VPA, namespace, job.vpa, {"metadata": {"annotations": {keys.STATE: job.cpu}}})
        resize = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": job.cpu}}}]}}
        await asyncio.gather(*(kube.patch(POD, namespace, pod, resize, "resize", STRATEGIC) for pod in job.pods))
        status = {"conditions": [{"type": "RecommendationUpdated", "status": "True", "message": job.cpu}]}
        await kube.patch(KATALYST_VPA, namespace, job.vpa, {"status": status}, "status")
        about = About(KATALYST_VPA, namespace, job.vpa, vpa["metadata"]["uid"])
        await publish(kube, about, "PodsChanged", job.cpu, occasion=job.cpu)


@workflow.defn
class Empty:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(nothing, start_to_close_timeout=_TIMEOUT)


@workflow.defn
class CallsOnly:
    @workflow.run
    async def run(self, job: Job) -> None:
        await workflow.execute_activity_method(Calls.write, job, start_to_close_timeout=_TIMEOUT)


async def main() -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    async with await KubeClient.connect() as kube:
        await Worker(
            client,
            task_queue=TASK_QUEUE,
            workflows=[Empty, CallsOnly],
            activities=[nothing, Calls(kube).write],
            # As quick as the SDK goes, so that the comparison does not flatter podfit.
            workflow_runner=UnsandboxedWorkflowRunner(),
        ).run()


if __name__ == "__main__":
    uvloop.run(main())
