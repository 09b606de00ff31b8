"""Events give way to pods while the client's rate limit binds."""

import asyncio

from activities.events import EventRecorder, PostponedEvents
from podfit.api.kinds import STANDARD_VPA
from podfit.kube.events import About, Event
from podfit.kube.throttle import Throttle


class Client:
    def __init__(self):
        self.throttle, self.sent = Throttle(100, 1), []

    async def send(self, what):
        await self.throttle.wait()
        self.sent.append(what)

    async def create(self, kind, namespace, body):
        await self.send(body["reason"])


async def test_news_of_work_done_waits_for_the_work_that_is_queued_but_a_warning_does_not():
    kube, about = Client(), About(STANDARD_VPA, "shop", "web", "1")
    recorder, postponed = EventRecorder(kube), PostponedEvents(kube)
    earlier = asyncio.gather(*(kube.send("resize") for _ in range(10)))
    await asyncio.sleep(0)
    recorder.record(Event(about, "PodsChanged", "", "1"), postponed)
    recorder.record(Event(about, "UpdateFailed", "", "1", warning=True), postponed)
    await asyncio.gather(earlier, *(kube.send("resize") for _ in range(3)))
    assert await recorder.finish() == []
    await postponed.drain()
    assert kube.sent == [*["resize"] * 10, "UpdateFailed", *["resize"] * 3, "PodsChanged"]
