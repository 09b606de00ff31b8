"""This process's request rate towards the API server."""

import asyncio
import time


class Throttle:
    """A token bucket that serves callers in order. A rate of 0 is unlimited."""

    def __init__(self, rate: float, burst: int) -> None:
        self._interval = 1 / rate if rate > 0 else 0.0
        self._burst = max(burst, 1)
        self._full_at = 0.0

    async def wait(self) -> None:
        if not self._interval:
            return
        now = time.monotonic()
        self._full_at = max(self._full_at, now) + self._interval
        delay = self._full_at - self._burst * self._interval - now
        if delay > 0:
            await asyncio.sleep(delay)
