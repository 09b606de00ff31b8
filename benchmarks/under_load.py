"""Whether one VPA is still served while many others queue, hang or never rest."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import count
from statistics import median

from benchmarks.pod_copier import PodCopier
from benchmarks.realistic_pod import workload_name
from benchmarks.report import Row, ratio_row, seconds, spread
from benchmarks.rig import PATIENCE, Rig, each, fresh_rig
from podfit.api.kinds import POD, REPLICA_SET
from tests.harness import eventually, objects, size
from tests.harness.accounts import account, grant
from tests.harness.actions import cloud_actions
from tests.harness.hanging import hanging_resizes
from tests.harness.syncs import resizes, wait_for_watch

QUEUED = 5000
HANGING = 200
FLAPPING = 500
SAMPLES = 10
DEFAULT_LIMIT = ("--kube-api-qps", "200")


async def rescue(runs: int) -> AsyncIterator[Row]:
    """The cut pods share their namespace with the queued changes, so only their urgency can put them first."""
    async with fresh_rig(controller_manager=False, audit=True) as rig:
        queued, cut = [workload_name(n) for n in range(QUEUED)], [f"cut{n}" for n in range(2 * runs)]
        await _copies(rig, queued)
        for name in cut:
            owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name))
            await rig.ns.pod(name, labels={"app": name}, owner=owner)
            await rig.ns.katalyst_vpa(name, owner, limits={"memory": "100Mi"})
        await rig.podfit("worker", *DEFAULT_LIMIT)
        await rig.podfit("bridge")
        for name in cut:
            await eventually(partial(_has_limit, rig, name, "100Mi"), PATIENCE)
            await wait_for_watch(rig.ns, name)
        await rig.settle()
        alone = [(await _roll_back(rig, name))[0] for name in cut[:runs]]

        mark = rig.sandbox.audit.mark()
        await each(queued, partial(rig.recommend_cpu, cpu="300m"))
        waiting = QUEUED - len(resizes(rig.ns, since=mark))
        times, ahead = zip(*[await _roll_back(rig, name) for name in cut[runs:]], strict=True)
        yield Row(
            f"An OOM rollback behind {QUEUED:,} changes, {waiting:,} of them still to be made",
            spread(times),
            spread(alone),
            f"at most {max(ahead)} were made meanwhile",
            "it goes first (under 1 in 100 do)",
            max(ahead) < waiting / 100,
        )


async def hanging(runs: int) -> AsyncIterator[Row]:
    """As a service account, so that the hanging requests also count against its share of the API server."""
    async with fresh_rig() as rig:
        stuck, names = await rig.beside("stuck"), [f"w{index}" for index in range(HANGING)]
        await stuck.deployments(names, 3)
        await each(names, stuck.ns.katalyst_vpa)
        await grant(None, rig.ns, "podfit", "cluster-admin")
        healthy = await _healthy(rig, kubeconfig=await account(rig.ns, "podfit"))
        alone = [median(await healthy.samples()) for _ in range(runs)]
        async with hanging_resizes(stuck.ns) as calls:
            await each(names, partial(stuck.set_cpu, cpu="150m"))
            await eventually(lambda: len(calls) > HANGING, PATIENCE)
            beside = [await healthy.samples() for _ in range(runs)]
        work = f"A healthy resize beside {HANGING} VPAs whose resizes hang in a webhook"
        yield ratio_row(work, list(map(median, beside)), alone, 3)
        yield Row(f"The slowest of those {runs * SAMPLES}", seconds(max(map(max, beside))))


async def flapping(runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(audit=True) as rig:
        noisy, names = await rig.beside("noisy"), [f"w{index}" for index in range(FLAPPING)]
        await noisy.deployments(names, 1)
        await each(names, noisy.ns.katalyst_vpa)
        healthy = await _healthy(rig)
        alone = [median(await healthy.samples()) for _ in range(runs)]

        await rig.settle()
        run_id, mark = "bench/kvpa/noisy/w0", rig.sandbox.audit.mark()
        before = len(await rig.temporal.runs(run_id))
        async with _rewriting(noisy, names[:1]):
            began = time.perf_counter()
            await eventually(lambda: resizes(noisy.ns, since=mark, code=200), interval=0.05)
            first = time.perf_counter() - began
            await asyncio.sleep(60 - first)
            applied, histories = resizes(noisy.ns, since=mark, code=200), await rig.temporal.histories(run_id)
        events, actions = (sum(map(of, histories[before:])) for of in (lambda run: len(run.events), cloud_actions))
        yield Row(
            "A target that is rewritten 10 times a second, for a minute",
            f"first resize after {seconds(first)}; {len(applied)} resizes, {events} events, {actions} actions",
            target="a recent target is applied, for at most 60 actions",
            met=len(applied) > 1 and actions <= 60,
        )

        async with _rewriting(noisy, names) as rewrites:
            began = time.perf_counter()
            beside = [await healthy.samples() for _ in range(runs)]
            rate = next(rewrites) / (time.perf_counter() - began)
        slowest = max(map(max, beside))
        yield Row(
            f"A healthy resize while another namespace rewrites {FLAPPING} targets ({rate:.0f} a second in all)",
            spread(list(map(median, beside))),
            spread(alone),
            f"the slowest took {seconds(slowest)}",
            "not starved (under 10 s)",
            slowest < 10,
        )


class _Healthy:
    """Each sample is another VPA, so each has to start a workflow."""

    def __init__(self, rig: Rig) -> None:
        self.names = [f"healthy{index}" for index in range(SAMPLES)]
        self._rig, self._millicores = rig, count(101)

    async def samples(self) -> list[float]:
        cpu, times = f"{next(self._millicores)}m", []
        for name in self.names:
            change = partial(self._rig.set_cpu, name, cpu)
            times.append(await self._rig.time_until_patched(change, cpu, 3, f"app={name}"))
            # Spread out, so that they meet every part of the others' cycle of retries.
            await asyncio.sleep(1)
        return times


async def _healthy(rig: Rig, **options: object) -> _Healthy:
    healthy = _Healthy(rig)
    await rig.deployments(healthy.names, 3)
    await each(healthy.names, rig.ns.katalyst_vpa)
    for command in ("bridge", "worker"):
        await rig.podfit(command, *DEFAULT_LIMIT, scoped=False, **options)
    await rig.settle()
    return healthy


@contextlib.asynccontextmanager
async def _rewriting(rig: Rig, names: list[str]) -> AsyncIterator[Iterator[int]]:
    """Each target 10 times a second, or as often as the API server takes them. Yields the count of rewrites."""
    rewrites = count()

    async def rewrite() -> None:
        while True:
            due = time.monotonic() + 0.1
            await each(names, lambda name: rig.set_cpu(name, f"{101 + next(rewrites) % 97}m"), 8)
            await asyncio.sleep(due - time.monotonic())

    task = asyncio.create_task(rewrite())
    try:
        yield rewrites
        assert not task.done(), task.exception()
    finally:
        task.cancel()


async def _copies(rig: Rig, names: list[str]) -> None:
    copier = await PodCopier.prepare(rig)

    async def make(name: str) -> None:
        owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name))
        await rig.ns.standard_vpa(name, owner, mode="InPlace")
        await copier.copy_for(owner, 1)

    await each(names, make, 8)


async def _has_limit(rig: Rig, pod: str, memory: str) -> bool:
    return bool(size(await rig.ns.get(POD, pod))["limits"]["memory"] == memory)


async def _roll_back(rig: Rig, pod: str) -> tuple[float, int]:
    """How long it took, and how many other pods were resized meanwhile."""
    mark, began = rig.sandbox.audit.mark(), time.perf_counter()
    await rig.sandbox.node.oom_kill(rig.ns.name, pod)
    resized = await eventually(
        lambda: (found := [each.name for each in resizes(rig.ns, since=mark)]) and pod in found and found,
        PATIENCE,
        interval=0.02,
    )
    elapsed = time.perf_counter() - began
    assert await _has_limit(rig, pod, objects.DEFAULT_LIMITS["memory"])
    return elapsed, resized.index(pod)
