"""The worker: its start, and the draining of its work on the way out."""

import asyncio
import contextlib

from temporalio.client import Client

from activities.announcer import Postponed
from workers.service import Role
from workers.worker import build_worker

_DRAIN_SECONDS = 20


class WorkerRole(Role):
    def start(self, client: Client, cluster: str) -> None:
        process, runtime, settings, options = self.service
        postponed = Postponed(runtime.kube)
        worker = build_worker(client, cluster, runtime, settings, options, postponed)

        async def drain() -> None:
            # With Temporal down there is nobody to hand the work back to.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(worker.shutdown(), _DRAIN_SECONDS)
            await postponed.drain()

        process.spawn(worker.run())
        process.draining.push_async_callback(drain)
