"""The resident memory of podfit's processes on an empty cluster, against that of Temporal's SDK alone."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from statistics import median
from subprocess import PIPE

from benchmarks.report import Row
from benchmarks.rig import Rig, fresh_rig, resident_kib

SDK_ALONE = "import temporalio.client, temporalio.worker"
TARGETS = {"bridge": 2, "worker": None, "run": None}
# Long enough for the first check on Temporal, and the first export of the SDK's metrics.
IDLE_SECONDS = 4


async def footprint(runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(controller_manager=False, node=False) as rig:
        baseline = [await _sdk_alone() for _ in range(runs)]
        for command, at_most in TARGETS.items():
            resident = [await _idle(rig, command) for _ in range(runs)]
            work = f"Resident memory of an idle `podfit {command}`, against `{SDK_ALONE}`"
            yield memory_row(work, resident, baseline, at_most)


def memory_row(work: str, ours_kib: Sequence[int], baseline_kib: Sequence[int], at_most: float | None) -> Row:
    ours, baseline = median(ours_kib) / 1024, median(baseline_kib) / 1024
    target, met = (f"at most {at_most:g}x", ours <= at_most * baseline) if at_most else ("", True)
    return Row(work, f"{ours:.0f} MiB", f"{baseline:.0f} MiB", f"{ours / baseline:.2f}x", target, met)


async def _sdk_alone() -> int:
    program = f"{SDK_ALONE}; print(flush=True); input()"
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdin=PIPE, stdout=PIPE)
    await process.stdout.readline()
    resident = resident_kib(process.pid)
    await process.communicate(b"\n")
    return resident


async def _idle(rig: Rig, command: str) -> int:
    podfit = await rig.podfit(command)
    await podfit.get("/metrics")
    await asyncio.sleep(IDLE_SECONDS)
    resident = resident_kib(podfit.process.pid)
    await podfit.terminate()
    return resident
