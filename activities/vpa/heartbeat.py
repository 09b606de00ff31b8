"""A batch's sign of life, and its way out of a request that hangs."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from temporalio import activity

_CHECK_SECONDS = 0.5
# Temporal Cloud charges for each heartbeat, so a short batch sends none.
_HEARTBEAT_SECONDS = 3
_PATIENCE_SECONDS = 2


class Heartbeat:
    def __init__(self, pods: int) -> None:
        self._pods = pods
        self._finished = 0
        self._beat_at = self._advanced_at = time.monotonic()

    @contextlib.asynccontextmanager
    async def beating(self, is_outdated: Callable[[], bool]) -> AsyncIterator[None]:
        """Ends the block early if it hangs on a plan that no longer holds."""
        try:
            async with asyncio.timeout(None) as deadline:
                beats = asyncio.create_task(self._beat(is_outdated, deadline))
                try:
                    yield
                finally:
                    beats.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise

    def advanced(self) -> None:
        self._finished, self._advanced_at = self._finished + 1, time.monotonic()

    def is_given_up(self) -> bool:
        """After a long silence Temporal has let a newer plan go ahead, and says so only after the next heartbeat."""
        limit = activity.info().heartbeat_timeout
        return limit is not None and time.monotonic() - self._beat_at > limit.total_seconds()

    async def _beat(self, is_outdated: Callable[[], bool], deadline: asyncio.Timeout) -> None:
        while time.monotonic() - self._advanced_at <= _PATIENCE_SECONDS or not is_outdated():
            if time.monotonic() - self._beat_at > _HEARTBEAT_SECONDS and not self.is_given_up():
                self._beat_at = time.monotonic()
                activity.heartbeat(f"{self._finished} of {self._pods} pods")
            await asyncio.sleep(_CHECK_SECONDS)
        deadline.reschedule(0)
