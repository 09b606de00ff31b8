"""Pods of 100 containers: the most that a plan's payloads have to carry."""

import time
from collections.abc import AsyncIterator
from functools import partial

from benchmarks.report import Row, seconds
from benchmarks.rig import PATIENCE, Rig, each, fresh_rig, resident_kib
from podfit.api.kinds import KATALYST_VPA, REPLICA_SET
from tests.harness import objects
from tests.harness.syncs import APPLIED, UPDATED

CONTAINERS = [f"c{index}" for index in range(100)]


async def wide(_runs: int) -> AsyncIterator[Row]:
    """One run each: it counts more than it times."""
    for pods, alike, refused in ((300, True, False), (50, False, False), (1000, False, True)):
        condition, status = (UPDATED, "False") if refused else (APPLIED, "True")
        async with fresh_rig(controller_manager=False, node=not refused) as rig:
            await _workload(rig, pods, alike=alike)
            podfit, began = await rig.podfit("run"), time.perf_counter()
            targets = [objects.katalyst_target(name, limits={"memory": "100Mi"}) for name in CONTAINERS]
            vpa = objects.katalyst_vpa("wide", await rig.ns.get(REPLICA_SET, "wide"), container_policies=[])
            await rig.ns.create(KATALYST_VPA, vpa)
            await rig.ns.patch(KATALYST_VPA, "wide", {"status": {"containerResources": targets}}, "status")
            await rig.ns.wait_for_condition("wide", condition, status, timeout=PATIENCE)
            elapsed = time.perf_counter() - began
            events = await rig.temporal.events("bench/kvpa/bench/wide")
            failed = sum(event.HasField("workflow_task_failed_event_attributes") for event in events)
            largest = max(event.ByteSize() for event in events) / 1024
            held = resident_kib(podfit.process.pid) // 1024
            yield Row(
                f"{pods:,} pods of 100 containers, {'all alike' if alike else 'each with its own sizes'}",
                f"{'refused' if refused else 'resized'} in {seconds(elapsed)}",
                result=f"{len(events)} events, at most {largest:.0f} KiB; {held} MiB",
                target="no workflow task fails",
                met=not failed,
            )


async def _workload(rig: Rig, pods: int, *, alike: bool) -> None:
    owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, "wide", replicas=pods))
    make = partial(rig.ns.pod, labels={"app": "wide"}, owner=owner, wait=False)

    def containers(pod: int) -> list[object]:
        sizes = ({"cpu": "10m", "memory": f"{2**24 + 100 * pod + index}"} for index in range(len(CONTAINERS)))
        return [objects.container(name, requests=size) for name, size in zip(CONTAINERS, sizes, strict=True)]

    await each(range(pods), lambda pod: make(f"wide-{pod}", containers=containers(0 if alike else pod)), 4)
