"""This process's request rate towards the API server."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_urgent = ContextVar("urgent", default=False)


@contextmanager
def urgency(urgent: bool) -> Iterator[None]:
    """Urgent requests queue only behind each other. The rest make up for them by waiting longer."""
    token = _urgent.set(urgent)
    try:
        yield
    finally:
        _urgent.reset(token)


class Throttle:
    """A token bucket that serves callers in order. A rate of 0 is unlimited."""

    def __init__(self, rate: float, burst: int) -> None:
        self._interval = 1 / rate if rate > 0 else 0.0
        self._allowance = max(burst, 1) * self._interval
        self._full_at = self._full_for_urgent_at = 0.0
        self._spare = asyncio.Lock()

    async def wait(self) -> None:
        if self._interval and (delay := self.reserve(time.monotonic())) > 0:
            await asyncio.sleep(delay)

    async def until_spare(self) -> None:
        """Returns when no request is waiting, and a token is there for one more."""
        async with self._spare:
            while (delay := self._full_at + self._interval - self._allowance - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(delay)

    def reserve(self, now: float) -> float:
        """Takes a token, and returns how long to wait for it."""
        full_at = self._full_at = max(self._full_at, now) + self._interval
        if _urgent.get():
            full_at = self._full_for_urgent_at = max(self._full_for_urgent_at, now) + self._interval
        return max(full_at - self._allowance - now, 0)

    def holds_requests(self) -> bool:
        return self._full_at - self._allowance > time.monotonic()
