"""Measures how long a busy machine keeps podfit from running, so that the checks do not hold that against it."""

import asyncio
import os
import time
from pathlib import Path

from tests.harness import eventually

_INTERVAL_SECONDS = 0.1


async def note_stalls(rig, diary):
    """Of the process that waited longest. The proxy and the node are in this one."""
    known, last = {}, time.time()
    while True:
        pids = [os.getpid(), *(each.process.pid for each in rig.processes.values())]
        waited, now = {pid: _seconds_waited(pid) for pid in pids}, time.time()
        longest = max(seconds - known.get(pid, seconds) for pid, seconds in waited.items())
        diary.stalls.append((now, min(longest, now - last)))
        known, last = waited, now
        await asyncio.sleep(_INTERVAL_SECONDS)


async def patiently(check, seconds, diary):
    """As `eventually`, but stalls do not count towards its time."""
    began = time.time()
    while True:
        try:
            return await eventually(check, seconds - diary.elapsed(began, time.time()), interval=0.5)
        except AssertionError:
            if diary.elapsed(began, time.time()) >= seconds:
                raise


def _seconds_waited(pid):
    """For a core. Only Linux tells."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    except OSError:
        return 0
