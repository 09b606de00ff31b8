"""The bridge's CPU time for a pod event of a converged VPA, against the time that parsing that event takes."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import count
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks.bridge_rig import cpu_once_quiet, workload_on_target
from benchmarks.pod_copier import PodCopier
from benchmarks.realistic_pod import pod_name, realistic_pod, running_status
from benchmarks.report import Row, ratio_row, seconds
from benchmarks.rig import PATIENCE, Rig, each, fresh_rig
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import NODE, POD, STANDARD_VPA
from podfit.api.pod import summarize_pod
from podfit.api.times import format_time
from podfit.kube.client import STRATEGIC
from podfit.kube.decoding import decode
from tests.harness import Podfit, eventually
from tests.harness.metrics import Scrape

PODS = 2000
REPLICAS = (25, 2000)
FLIPS = 1000
REPLACEMENTS = 400
AT_ONCE = 4
# Short, so that the timers that unready pods set go off while the CPU time is still counted.
UNREADY_LIMIT = 5


class Sample(NamedTuple):
    """Seconds of CPU for each event."""

    bridge: float
    parsing: float
    decoding: float


class Replicas:
    """Does to the pods of some workloads what their controllers, the scheduler and the kubelets would."""

    def __init__(self, rig: Rig, owners: list[Json], replicas: int) -> None:
        self._rig, self._owners, self._replicas = rig, owners, replicas
        self._replaced = count()

    async def flip(self, turn: int) -> None:
        """One of the last pods fails its readiness probe, and passes it again."""
        earlier, owner = divmod(turn, len(self._owners))
        name = pod_name(self._owners[owner]["metadata"]["name"], self._replicas - 1 - earlier % self._replicas)
        for status in ("False", "True"):
            ready = {"type": "Ready", "status": status, "lastTransitionTime": format_time(time.time())}
            await self._rig.sandbox.kube.patch(
                POD, self._rig.ns.name, name, {"status": {"conditions": [ready]}}, "status", STRATEGIC
            )

    async def replace(self, _: int) -> None:
        """The oldest pod is deleted, and a new one is created, scheduled and started."""
        index, turn = divmod(next(self._replaced), len(self._owners))
        kube, namespace, owner = self._rig.sandbox.kube, self._rig.ns.name, self._owners[turn]
        old, new = pod_name(owner["metadata"]["name"], index), realistic_pod(owner, index + self._replicas)
        node = new["spec"].pop("nodeName")
        await kube.delete(POD, namespace, old)
        new = await kube.create(POD, namespace, new)
        name = new["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"kind": NODE.name, "name": node}}
        await kube.write("POST", POD.path(namespace, name, "binding"), binding)
        await kube.patch(POD, namespace, name, {"status": running_status(new)}, "status")
        await kube.delete(POD, namespace, old, {"gracePeriodSeconds": 0})


async def events(runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(controller_manager=False, node=False) as rig:
        copier, numbers, groups = await PodCopier.prepare(rig), count(), {}
        for size in REPLICAS:
            owners = [await workload_on_target(rig, copier, size, next(numbers)) for _ in range(PODS // size)]
            groups[size] = Replicas(rig, owners, size)
        # The periodic look at every VPA is not the events' doing.
        bridge = await rig.podfit("bridge", "--unready-limit", f"{UNREADY_LIMIT}s", "--resync-period", "24h")
        # It stores each VPA's first state, and stays to show any work that the events might bring.
        await rig.podfit("worker", "--unready-limit", f"{UNREADY_LIMIT}s")
        await eventually(partial(_all_on_target, rig, bridge), PATIENCE, interval=2)
        for what, change, times in (
            ("readiness flips", Replicas.flip, FLIPS),
            ("replacements", Replicas.replace, REPLACEMENTS),
        ):
            for size, group in groups.items():
                samples = [await _measure(rig, bridge, partial(change, group), times) for _ in range(runs)]
                await _all_on_target(rig, bridge)
                ours, parsing, decoding = zip(*samples, strict=True)
                row = ratio_row(
                    f"Bridge's CPU for a pod event, against parsing it: {what}, VPAs of {size:,} pods", ours, parsing, 5
                )
                yield row._replace(baseline=f"{row.baseline}, of which JSON {seconds(median(decoding))}")


async def _all_on_target(rig: Rig, bridge: Podfit) -> None:
    assert (await Scrape.of(bridge)).total("podfit_pods", reason="OnTarget") == PODS * len(REPLICAS)
    assert all(keys.STATE in vpa["metadata"].get("annotations", ()) for vpa in await rig.ns.list(STANDARD_VPA))


async def _measure(rig: Rig, bridge: Podfit, change: Callable[[int], Awaitable[None]], times: int) -> Sample:
    kube, pid, lines = rig.sandbox.kube, bridge.process.pid, list[bytes]()
    listing = await kube.request("GET", POD.path(rig.ns.name), query={"limit": 1})

    async def record() -> None:
        query = {"resourceVersion": listing["metadata"]["resourceVersion"]}
        async for event in kube.watch(POD, rig.ns.name, query, silence=PATIENCE):
            if event["type"] != "BOOKMARK":
                lines.append(orjson.dumps(event))

    recording, before = asyncio.create_task(record()), await cpu_once_quiet(pid)
    await each(range(times), change, AT_ONCE)
    await asyncio.sleep(UNREADY_LIMIT)
    spent = await cpu_once_quiet(pid) - before
    if not recording.cancel():
        raise RuntimeError("the watch that counts the events has ended early") from recording.exception()
    parsing = _cpu_for_each(lines, lambda line: summarize_pod(decode(line)["object"]))
    return Sample(spent / len(lines), parsing, _cpu_for_each(lines, decode))


def _cpu_for_each(lines: list[bytes], parse: Callable[[bytes], object]) -> float:
    # This process's collector must not slow the baseline down.
    gc.disable()
    began = time.thread_time()
    for line in lines:
        parse(line)
    spent = time.thread_time() - began
    gc.enable()
    return spent / len(lines)
