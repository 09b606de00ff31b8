"""A batch's sign of life. It also lends the batch's slot to others while the API server keeps it waiting."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from temporalio import activity

_STALLED_AFTER_SECONDS = 0.2
# Temporal Cloud charges for each heartbeat, so a short batch sends none.
_HEARTBEAT_SECONDS = 3
_PATIENCE_SECONDS = 2


class Heartbeat:
    def __init__(self, pods: int, *, lend_slot: Callable[[bool], None], is_throttled: Callable[[], bool]) -> None:
        self._pods = pods
        self._lend_slot = lend_slot
        self._is_throttled = is_throttled
        self._finished = 0
        self._stalled = False
        self._beat_at = self._advanced_at = time.monotonic()

    @contextlib.asynccontextmanager
    async def beating(self, is_outdated: Callable[[], bool]) -> AsyncIterator[None]:
        """Ends the block early if it hangs on a plan that no longer holds."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            waited = time.monotonic() - self._advanced_at
            if waited > _PATIENCE_SECONDS and is_outdated():
                deadline.reschedule(0)
                return
            # Waiting for the client's own rate limit is a sign of too much work, not of room for more.
            self._set_stalled(self._stalled or (waited > _STALLED_AFTER_SECONDS and not self._is_throttled()))
            if time.monotonic() - self._beat_at > _HEARTBEAT_SECONDS and not self.is_given_up():
                self._beat_at = time.monotonic()
                activity.heartbeat(f"{self._finished} of {self._pods} pods")
            timer = loop.call_later(_STALLED_AFTER_SECONDS, check)

        timer = loop.call_later(_STALLED_AFTER_SECONDS * 1.1, check)
        try:
            async with asyncio.timeout(None) as deadline:
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
        finally:
            timer.cancel()
            self._set_stalled(False)

    def advanced(self) -> None:
        self._finished, self._advanced_at = self._finished + 1, time.monotonic()
        self._set_stalled(False)

    def is_given_up(self) -> bool:
        """After a long silence Temporal has let a newer plan go ahead, and says so only after the next heartbeat."""
        limit = activity.info().heartbeat_timeout
        return limit is not None and time.monotonic() - self._beat_at > limit.total_seconds()

    def _set_stalled(self, stalled: bool) -> None:
        if stalled != self._stalled:
            self._stalled = stalled
            self._lend_slot(stalled)
