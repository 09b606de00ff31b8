"""Publishes events beside the work that they tell of, so that a slow or failing one holds up nothing."""

import asyncio
import logging

from podfit import metrics
from podfit.api.vpa import Flavor
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError
from podfit.kube.events import Event, publish

_log = logging.getLogger(__name__)
_AT_ONCE = 8
_PATIENCE_SECONDS = 3
_MOST_POSTPONED = 5000
_RETRY_SECONDS = (0, 1, 10, 60, 300)


class PostponedEvents:
    """Events that only tell of work done wait here while the client's rate limit is needed for more such work.

    They are lost if the worker is killed meanwhile. Warnings and notices never wait here.
    """

    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._tasks: set[asyncio.Task[None]] = set()

    def takes(self, event: Event) -> bool:
        if event.warning or not self._kube.throttle.holds_requests() or len(self._tasks) >= _MOST_POSTPONED:
            return False
        self._tasks.add(task := asyncio.create_task(self._publish(event)))
        task.add_done_callback(self._tasks.discard)
        return True

    async def drain(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_PATIENCE_SECONDS)
        for task in self._tasks:
            task.cancel()

    async def _publish(self, event: Event) -> None:
        for pause in _RETRY_SECONDS:
            await asyncio.sleep(pause)
            await self._kube.throttle.until_spare()
            if await _publish(self._kube, event):
                return
        _log.warning("gave up on the event %s of %s/%s", event.reason, event.about.namespace, event.about.name)


class EventRecorder:
    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._tasks: list[tuple[Event, asyncio.Task[bool]]] = []

    def record(self, event: Event, postponed: PostponedEvents | None = None) -> None:
        if not (postponed and postponed.takes(event)):
            self._tasks.append((event, asyncio.create_task(self._publish(event))))

    async def finish(self) -> list[Event]:
        """Waits a moment for those under way. Returns the ones that were not published."""
        try:
            if self._tasks:
                await asyncio.wait([task for _, task in self._tasks], timeout=_PATIENCE_SECONDS)
            return [event for event, task in self._tasks if not (task.done() and task.result())]
        finally:
            for _, task in self._tasks:
                task.cancel()

    async def _publish(self, event: Event) -> bool:
        async with self._slots:
            return await _publish(self._kube, event)


async def _publish(kube: KubeClient, event: Event) -> bool:
    about, reason, message, _, warning, source = event
    try:
        news = await publish(kube, event)
    except KubeError as error:
        _log.debug("cannot publish the event %s yet: %s", reason, error)
        return False
    if news and source == "podfit":
        metrics.notices.add(1, {"reason": str(reason)})
        kind = next((str(each) for each in Flavor if each.kind == about.kind), about.kind.name)
        level = logging.WARNING if warning else logging.INFO
        _log.log(level, "%s %s/%s: %s: %s", kind, about.namespace, about.name, reason, message)
    return True
