"""What it takes the bridge to load a large cluster: memory for each pod, and time against a bare list of them."""

import asyncio
import gc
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
from podfit.api.base import Json
from podfit.api.kinds import POD, REPLICA_SET
from podfit.kube.client import PAGE_SIZE, KubeClient
from tests.harness import objects

SIZES = (5000, 50000)
REPLICAS = 25


class Sample(NamedTuple):
    start_up: float
    bare_list: float
    resident_kib: int


async def memory(runs: int) -> AsyncIterator[Row]:
    samples: list[list[Sample]] = []
    async with fresh_rig(controller_manager=False, node=False) as rig:
        add_workload = partial(workload_on_target, rig, await PodCopier.prepare(rig), REPLICAS)
        for before, pods in zip((0, *SIZES), SIZES, strict=False):
            await each(range(before // REPLICAS, pods // REPLICAS), add_workload, 8)
            # Until the API server has read what was put into etcd, whoever lists first would wait for that.
            await _bare_list(rig, pods)
            samples.append([await _measure(rig, pods) for _ in range(runs)])
        stored = len(orjson.dumps(await rig.ns.get(POD, pod_name(workload_name(0), 0)))) / 1024
    resident = [median(sample.resident_kib for sample in size) for size in samples]
    per_pod = (resident[1] - resident[0]) / (SIZES[1] - SIZES[0])
    yield Row(
        f"Bridge's resident memory with {SIZES[1]:,} pods of {stored:.1f} KiB, against {SIZES[0]:,}",
        *(f"{kib / 1024:.0f} MiB" for kib in reversed(resident)),
        f"{per_pod:.2f} KiB a pod",
        "at most 4 KiB",
        per_pod <= 4,
    )
    start_up, bare_list, _ = zip(*samples[1], strict=True)
    yield ratio_row(f"Its start with {SIZES[1]:,} pods, against a bare client's paged list", start_up, bare_list)


async def _measure(rig: Rig, pods: int) -> Sample:
    bare_list, began = await _bare_list(rig, pods), time.perf_counter()
    bridge = await rig.podfit("bridge")
    start_up = time.perf_counter() - began
    await cpu_once_quiet(bridge.process.pid)
    sample = Sample(start_up, bare_list, resident_kib(bridge.process.pid))
    await bridge.terminate()
    return sample


async def _bare_list(rig: Rig, pods: int) -> float:
    """With the bridge's headers and page size, one page after the other, each parsed and dropped."""
    # This process's collector must not slow the baseline down.
    gc.disable()
    try:
        async with await KubeClient.connect(str(rig.sandbox.kubeconfig_for("podfit"))) as kube:
            began, token, listed = time.perf_counter(), None, 0
            while token != "":
                page = await kube.request("GET", POD.path(rig.ns.name), query={"limit": PAGE_SIZE, "continue": token})
                token, listed = page["metadata"].get("continue", ""), listed + len(page["items"])
            elapsed = time.perf_counter() - began
    finally:
        gc.enable()
    if listed != pods:
        raise RuntimeError(f"{listed} of {pods} pods were listed")
    return elapsed


async def workload_on_target(rig: Rig, copier: PodCopier, replicas: int, number: int) -> Json:
    name = workload_name(number)
    owner: Json = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name, replicas=replicas))
    await rig.ns.standard_vpa(name, owner, mode="InPlace")
    await rig.recommend_cpu(name, "100m")
    await copier.copy_for(owner, replicas)
    return owner


async def cpu_once_quiet(pid: int) -> float:
    async with asyncio.timeout(PATIENCE):
        while True:
            before = cpu_seconds(pid)
            await asyncio.sleep(1)
            if cpu_seconds(pid) - before < 0.03:
                return cpu_seconds(pid)
