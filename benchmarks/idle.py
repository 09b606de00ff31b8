"""A converged cluster must cost nothing, whatever noise goes on in it."""

import asyncio
import random
import time
from collections.abc import AsyncIterator

from benchmarks.report import Row
from benchmarks.rig import PATIENCE, each, fresh_rig, resident_kib
from podfit.api import annotations as keys
from podfit.api.kinds import SPD
from tests.harness import eventually, name_of

VPAS = 2000
SECONDS = 300
BOUNDS = {"lower": {"cpu": "80m"}, "upper": {"cpu": "120m"}}


async def idle(_runs: int) -> AsyncIterator[Row]:
    """One run: it counts, and does not time."""
    names = [f"w{index}" for index in range(VPAS)]
    katalyst, standard = names[::2], names[1::2]
    async with fresh_rig(audit=True) as rig:
        await rig.deployments(names, 1, annotations={keys.SPD_ENABLE: "true"})
        await each(katalyst, lambda name: rig.ns.katalyst_vpa(name, requests={"cpu": "100m"}))
        await each(standard, rig.ns.standard_vpa)
        await each(standard, lambda name: rig.recommend_cpu(name, "100m", **BOUNDS))
        await rig.podfit("worker")
        bridge = await rig.podfit("bridge")

        async def all_have_profiles() -> None:
            assert len(await rig.ns.list(SPD)) == VPAS

        await eventually(all_have_profiles, PATIENCE, interval=10)
        await rig.settle()
        pods = [name_of(pod) for pod in await rig.ns.pods()]
        mark, runs = rig.sandbox.audit.mark(), (await rig.temporal.client.count_workflows()).count

        chance, began, changes, restarted = random.Random(1), time.monotonic(), 0, False
        while (elapsed := time.monotonic() - began) < SECONDS:
            await rig.sandbox.node.churn(rig.ns.name, chance.choice(pods))
            await rig.recommend_cpu(chance.choice(standard), f"{chance.randint(95, 105)}m", **BOUNDS)
            changes += 2
            if elapsed > SECONDS / 2 and not restarted:
                await bridge.terminate()
                restarted = bool(await bridge.start())
            await asyncio.sleep(0.05)

        await rig.settle()
        writes = [write for write in rig.sandbox.audit.writes(since=mark, user="podfit") if write.resource != "leases"]
        # No run was open at the start, so any event would belong to a new run.
        started = (await rig.temporal.client.count_workflows()).count - runs
        yield Row(
            f"2,000 converged VPAs and their SPDs for 5 minutes, with {changes:,} status changes and a bridge restart",
            f"{len(writes)} writes, {started} runs; the bridge holds {resident_kib(bridge.process.pid) // 1024} MiB",
            target="no write, no Temporal event",
            met=not writes and not started,
        )
