"""The same standard VPAs under podfit and under any other updater, on one control plane."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import count
from statistics import median
from typing import NamedTuple

from benchmarks.report import Row, ratio_row, seconds, spread
from benchmarks.rig import Rig, cpu_seconds, each, fresh_rig, resident_kib
from podfit.api.times import parse_duration
from tests.harness.runner import environment

NAMES = [f"w{index}" for index in range(100)]
REPLICAS = 3
# podfit's defaults, which both sides get.
LIMITS = ("--kube-api-qps=200", "--kube-api-burst=400")


class Side(NamedTuple):
    """For each run. All but the time are counted until the cluster is quiet again."""

    times: list[float]
    reads: list[int]
    writes: list[int]
    cpu: dict[str, list[float]]
    mib: dict[str, int]


async def peers(commands: list[str], runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(audit=True) as rig:
        await rig.deployments(NAMES, REPLICAS)
        await each(NAMES, rig.ns.standard_vpa)
        targets = (f"{millicores}m" for millicores in count(101))
        ours = await _podfit(rig, targets, runs)
        for command in commands:
            given = re.search(r"--updater-interval[= ](\S+)", command)
            interval = parse_duration(given[1]) if given else 60
            theirs = await _peer(rig, [*shlex.split(command), *LIMITS], interval, targets, runs)
            work = f"100 standard VPAs of 3 pods, against a peer that polls every {seconds(interval)}"
            yield ratio_row(work, ours.times, theirs.times, 1)
            for row in _costs(ours, theirs):
                yield row


def _costs(ours: Side, theirs: Side) -> Iterator[Row]:
    for name, mine, other in (("Reads", ours.reads, theirs.reads), ("Writes", ours.writes, theirs.writes)):
        more = (median(mine) - median(other)) / len(NAMES)
        counts = (f"{median(side):,.0f} ({min(side):,} to {max(side):,})" for side in (mine, other))
        yield Row(name, *counts, f"{more:.2f} more for each VPA")
    yield ratio_row("podfit's own CPU", ours.cpu["podfit"], theirs.cpu["peer"])
    yield Row("Temporal's CPU beside it", spread(ours.cpu["Temporal"]))
    yield Row("Memory", *(", ".join(f"{name} {mib} MiB" for name, mib in side.mib.items()) for side in (ours, theirs)))


async def _podfit(rig: Rig, targets: Iterator[str], runs: int) -> Side:
    podfit = await rig.podfit("run", *LIMITS)
    await rig.settle()
    assert rig.sandbox.temporal.process
    pids = {"podfit": podfit.process.pid, "Temporal": rig.sandbox.temporal.process.pid}
    side = await _measure(rig, pids, [0] * runs, targets)
    await podfit.terminate()
    return side


async def _peer(rig: Rig, words: list[str], interval: float, targets: Iterator[str], runs: int) -> Side:
    kubeconfig = str(rig.sandbox.kubeconfig_for("podfit"))
    words = [word.replace("{kubeconfig}", kubeconfig) for word in words]
    peer = rig.workspace.spawn("peer", words, environment({"KUBECONFIG": kubeconfig}))
    # A change meets an updater that polls anywhere in its interval, so the runs are spread over it.
    side = await _measure(rig, {"peer": peer.pid}, [interval * (run + 0.5) / runs for run in range(runs)], targets)
    await peer.stop()
    return side


async def _measure(rig: Rig, pids: dict[str, int], pauses: list[float], targets: Iterator[str]) -> Side:
    side, audit = Side([], [], [], {name: [] for name in pids}, {}), rig.sandbox.audit
    for pause, cpu in zip(pauses, targets, strict=False):
        await asyncio.sleep(pause)
        mark, before = audit.mark(), {name: cpu_seconds(pid) for name, pid in pids.items()}
        change = partial(each, NAMES, partial(rig.recommend_cpu, cpu=cpu))
        side.times.append(await rig.time_until_patched(change, cpu, REPLICAS * len(NAMES)))
        await rig.settle()
        await _until_no_more_writes(rig)
        side.reads.append(len(audit.reads(since=mark, user="podfit")))
        side.writes.append(len(audit.writes(since=mark, user="podfit")))
        for name, pid in pids.items():
            side.cpu[name].append(cpu_seconds(pid) - before[name])
            side.mib[name] = resident_kib(pid) // 1024
    return side


async def _until_no_more_writes(rig: Rig) -> None:
    """Either side may publish its events late."""
    before = -1
    while before != (before := len(rig.sandbox.audit.writes(user="podfit"))):  # noqa: ASYNC110
        await asyncio.sleep(1)
