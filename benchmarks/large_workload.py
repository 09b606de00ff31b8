"""One VPA with thousands of pods: speed, fairness to a small VPA, sharing among workers, Temporal's limits."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.report import Row, ratio_row, seconds, spread
from benchmarks.rig import PATIENCE, Rig, each, fresh_rig
from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA, POD
from podfit.kube.client import STRATEGIC, KubeClient
from tests.harness import eventually, objects
from tests.harness.syncs import state_of

PODS = 2000
HUGE = 5000


async def large(runs: int) -> AsyncIterator[Row]:
    async with fresh_rig() as rig:
        await rig.deployments(["large"], PODS)
        await rig.deployments(["small"], 3)
        # The baseline goes first, so that no podfit process shares the cores with it.
        # It writes as podfit: after a person's resize, podfit would also patch a record onto each pod.
        async with await KubeClient.connect(str(rig.sandbox.kubeconfig), user_agent="podfit") as kube:
            bare = [await _bare_client(rig, kube, f"{101 + run}m") for run in range(runs)]
        await rig.settle()
        for name in ("large", "small"):
            await rig.ns.katalyst_vpa(name)
        await rig.podfit("bridge")
        await rig.podfit("worker")
        ours = [await _resize(rig, "large", f"{121 + run}m", PODS) for run in range(runs)]
        yield ratio_row("One VPA, 2,000 pods: new target until every spec is patched", ours, bare)

        small, whole = zip(*[await _small_beside_large(rig, f"{141 + run}m") for run in range(runs)], strict=True)
        share = f"{median(small) / median(whole):.0%} of its time"
        met = median(small) < median(whole) / 2
        yield Row("A 3-pod VPA changed during that resize", spread(small), spread(whole), share, "not starved", met)

        await rig.podfit("worker")
        began = time.time()
        for run in range(runs):
            await _resize(rig, "large", f"{161 + run}m", PODS)
        await rig.settle()
        workers = Counter(
            event.activity_task_started_event_attributes.identity
            for event in await rig.temporal.events("bench/kvpa/bench/large", "ACTIVITY_TASK_STARTED")
            if event.event_time.seconds >= began
        )
        shares = " and ".join(str(count) for _, count in workers.most_common())
        yield Row("Batches run by each of two workers", shares, target="both work", met=len(workers) == 2)


async def limits(_runs: int) -> AsyncIterator[Row]:
    """A memory cut, so that each pod also carries a record."""
    async with fresh_rig() as rig:
        await rig.deployments(["huge"], HUGE)
        await rig.ns.katalyst_vpa("huge")
        await rig.podfit("run")
        await rig.settle()
        target = objects.katalyst_target(requests={"cpu": "150m"}, limits={"memory": "100Mi"})
        change = partial(rig.ns.patch, KATALYST_VPA, "huge", {"status": {"containerResources": [target]}}, "status")
        elapsed = await rig.time_until_patched(change, "150m", HUGE)
        await rig.ns.wait_for_condition("huge", "RecommendationApplied", timeout=600)
        await rig.settle()
        histories = await rig.temporal.histories("bench/kvpa/bench/huge")
        event = max(event.ByteSize() for history in histories for event in history.events)
        length = max(len(history.events) for history in histories)
        size = max(sum(event.ByteSize() for event in history.events) for history in histories)
        yield Row(
            f"5,000 pods, with a record on each (done in {seconds(elapsed)})",
            f"largest event {event / 1024:.0f} KiB; longest history {length} events, {size / 2**20:.1f} MiB",
            target="below Temporal's warnings (512 KiB; 10,240 events, 10 MiB)",
            met=event < 512 * 1024 and length < 10240 and size < 10 * 2**20,
        )


async def _bare_client(rig: Rig, kube: KubeClient, cpu: str) -> float:
    await rig.settle()
    await rig.sandbox.node.pause()
    pods = await rig.ns.pods("large")

    async def resize(pod: Json) -> None:
        body = {
            "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
            "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]},
        }
        await kube.patch(POD, rig.ns.name, pod["metadata"]["name"], body, "resize", STRATEGIC)

    return await rig.time_until_patched(partial(each, pods, resize), cpu, PODS)


async def _at_rest(rig: Rig) -> None:
    """A change that overtakes an unproven one also puts a record on each pod, which is other work."""

    async def proven() -> None:
        assert "trial" not in await state_of(rig.ns, "large")

    await rig.settle()
    await eventually(proven, PATIENCE)
    await rig.settle()


async def _resize(rig: Rig, name: str, cpu: str, pods: int) -> float:
    await _at_rest(rig)
    await rig.sandbox.node.pause()
    return await rig.time_until_patched(partial(rig.set_cpu, name, cpu), cpu, pods, f"app={name}")


async def _small_beside_large(rig: Rig, cpu: str) -> tuple[float, float]:
    await _at_rest(rig)
    await rig.sandbox.node.pause()
    whole = asyncio.create_task(rig.time_until_patched(partial(rig.set_cpu, "large", cpu), cpu, PODS, "app=large"))
    await rig.time_until_patched(partial(asyncio.sleep, 0), cpu, PODS // 10, "app=large")
    small = await rig.time_until_patched(partial(rig.set_cpu, "small", cpu), cpu, 3, "app=small")
    return small, await whole
