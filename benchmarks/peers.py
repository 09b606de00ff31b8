"""The same standard VPAs under podfit and under any other updater, on one control plane."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.report import Row, seconds, spread
from benchmarks.rig import Rig, cpu_seconds, each, fresh_rig, resident_kib
from podfit.api.times import parse_duration
from tests.harness.runner import environment

NAMES = [f"w{index}" for index in range(100)]
REPLICAS = 3
# The standard updater's defaults. Give a peer the same.
CLIENT_LIMITS = ("--kube-api-qps", "50", "--kube-api-burst", "100")


async def peers(commands: list[str], runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(audit=True) as rig:
        await rig.deployments(NAMES, REPLICAS)
        await each(NAMES, rig.ns.standard_vpa)
        targets = iter(range(101, 10000))
        podfit = await rig.podfit("run", *CLIENT_LIMITS)
        assert rig.sandbox.temporal.process
        pids = {"podfit": podfit.process.pid, "Temporal": rig.sandbox.temporal.process.pid}
        yield await _measure(rig, "podfit", pids, [(0.0, next(targets)) for _ in range(runs)])
        await podfit.terminate()

        kubeconfig = str(rig.sandbox.kubeconfig_for("podfit"))
        for command in commands:
            words = [word.replace("{kubeconfig}", kubeconfig) for word in shlex.split(command)]
            peer = rig.workspace.spawn("peer", words, environment({"KUBECONFIG": kubeconfig}))
            given = re.search(r"--updater-interval[= ](\S+)", command)
            interval = parse_duration(given[1]) if given else 60
            # A change meets an updater that polls anywhere in its interval, so the runs are spread over it.
            rounds = [(interval * (run + 0.5) / runs, next(targets)) for run in range(runs)]
            yield await _measure(rig, f"peer, every {seconds(interval)}", {"peer": peer.pid}, rounds)
            await peer.stop()


async def _measure(rig: Rig, title: str, pids: dict[str, int], rounds: list[tuple[float, int]]) -> Row:
    """Each round is a pause, a change to all VPAs, and the wait until the cluster is quiet again."""
    times, writes, spent = [], [], []
    for pause, millicores in rounds:
        await asyncio.sleep(pause)
        mark, before, cpu = rig.sandbox.audit.mark(), list(map(cpu_seconds, pids.values())), f"{millicores}m"
        change = partial(each, NAMES, partial(rig.recommend_cpu, cpu=cpu))
        times.append(await rig.time_until_patched(change, cpu, REPLICAS * len(NAMES)))
        await rig.settle()
        writes.append(len(rig.sandbox.audit.writes(since=mark, user="podfit")))
        spent.append([cpu_seconds(pid) - start for pid, start in zip(pids.values(), before, strict=True)])
    costs = "; ".join(
        f"{name} {seconds(median(used))} of CPU, {resident_kib(pid) // 1024} MiB"
        for (name, pid), used in zip(pids.items(), zip(*spent, strict=True), strict=True)
    )
    return Row(f"100 standard VPAs of 3 pods: {title}", spread(times), result=f"{median(writes):.0f} writes; {costs}")
