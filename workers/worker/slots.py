"""How many activities a worker takes on. One that only waits for the API server leaves its place to another."""

import asyncio
import threading

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)


class ActivitySlots(CustomSlotSupplier):
    """The SDK calls this from threads of its own too."""

    def __init__(self, *, working: int, in_all: int) -> None:
        self._most_working, self._most = working, in_all
        self._taken = self._lent = self._free = 0
        self._lock = threading.Lock()
        self._loop = asyncio.get_running_loop()
        self._freed = asyncio.Event()

    def lend(self, lent: bool) -> None:
        """An activity has begun to wait, or has stopped."""
        self._lent += 1 if lent else -1
        self._freed.set()

    def free(self, freed: bool) -> None:
        """One that waits for Prometheus does not count at all, so that no number of them holds up a rescue."""
        self._free += 1 if freed else -1
        self._freed.set()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while (permit := self.try_reserve_slot(ctx)) is None:
            self._freed.clear()
            await self._freed.wait()
        return permit

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        with self._lock:
            if self._taken - self._free >= min(self._most_working + self._lent, self._most):
                return None
            self._taken += 1
        return SlotPermit()

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        with self._lock:
            self._taken -= 1
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._freed.set)
