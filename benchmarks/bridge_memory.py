"""The bridge's memory, start-up and cost per event, at two sizes of cluster."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks.pod_copier import PodCopier
from benchmarks.realistic_pod import pod_name, workload_name
from benchmarks.report import Row, ratio_row
from benchmarks.rig import PATIENCE, Rig, cpu_seconds, each, fresh_rig, resident_kib
from podfit.api.kinds import POD, REPLICA_SET
from podfit.api.times import format_time
from tests.harness import objects

SIZES = (5000, 50000)
REPLICAS = 25
EVENTS = 1000


class Sample(NamedTuple):
    start_up: float
    resident_kib: int
    cpu_per_event: float


async def memory(runs: int) -> AsyncIterator[Row]:
    samples: list[list[Sample]] = []
    async with fresh_rig(controller_manager=False, node=False) as rig:
        copier = await PodCopier.prepare(rig)
        for before, pods in zip((0, *SIZES), SIZES, strict=False):
            await each(range(before // REPLICAS, pods // REPLICAS), partial(_workload, rig, copier), 8)
            samples.append([await _measure(rig) for _ in range(runs)])
        stored = len(orjson.dumps(await rig.ns.get(POD, pod_name(workload_name(0), 0)))) / 1024
    start_up = [[sample.start_up for sample in size] for size in samples]
    per_event = [[sample.cpu_per_event for sample in size] for size in samples]
    resident = [median(sample.resident_kib for sample in size) for size in samples]
    per_pod = (resident[1] - resident[0]) / (SIZES[1] - SIZES[0])
    yield Row(
        f"Bridge's resident memory with 50,000 pods of {stored:.1f} KiB, against 5,000",
        *(f"{kib / 1024:.0f} MiB" for kib in reversed(resident)),
        f"{per_pod:.2f} KiB a pod",
        "at most 4 KiB",
        per_pod <= 4,
    )
    yield ratio_row("Its start-up, likewise", start_up[1], start_up[0], SIZES[1] / SIZES[0])
    yield ratio_row("Its CPU time for one pod event, likewise", per_event[1], per_event[0], None)


async def _workload(rig: Rig, copier: PodCopier, number: int) -> None:
    name = workload_name(number)
    owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name, replicas=REPLICAS))
    await rig.ns.standard_vpa(name, owner, mode="InPlace")
    await rig.recommend_cpu(name, "100m")
    await copier.copy_for(owner, REPLICAS)


async def _measure(rig: Rig) -> Sample:
    began = time.perf_counter()
    bridge = await rig.podfit("bridge")
    start_up, pid = time.perf_counter() - began, bridge.process.pid
    before = await _cpu_once_quiet(pid)

    async def change_readiness(index: int) -> None:
        """A change that the rules can see, so that the pod's VPA is planned again."""
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": format_time(time.time() - index)}
        pod = pod_name(workload_name(index % (SIZES[0] // REPLICAS)), index // (SIZES[0] // REPLICAS))
        await rig.ns.patch(POD, pod, {"status": {"conditions": [ready]}}, "status")

    await each(range(EVENTS), change_readiness, 2)
    sample = Sample(start_up, resident_kib(pid), (await _cpu_once_quiet(pid) - before) / EVENTS)
    await bridge.terminate()
    return sample


async def _cpu_once_quiet(pid: int) -> float:
    async with asyncio.timeout(PATIENCE):
        while True:
            before = cpu_seconds(pid)
            await asyncio.sleep(0.5)
            if cpu_seconds(pid) - before < 0.03:
                return cpu_seconds(pid)
