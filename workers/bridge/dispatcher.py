"""Assesses each key when something it depends on changes, and keeps it until Temporal has been told."""

import asyncio
import logging
import random
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from opentelemetry import trace
from temporalio.exceptions import TemporalError

from activities.key import Key
from podfit import metrics
from workers.bridge.controller import Assessment, Controller, Need
from workers.bridge.line import Lane, Line
from workers.bridge.pacing import Pacing, Rewrites
from workers.bridge.signaller import Signaller
from workflows.sync import SyncPriority

_log = logging.getLogger(__name__)
_tracer = trace.get_tracer("podfit")

_SIGNALS_AT_ONCE = 16
_RETRY_SECONDS = 2
# After an assessment a key rests this many times as long as it took, so that a burst of events
# on a large workload is merged and cannot take over the process.
_REST_FACTOR = 20
_REST_FACTOR_WHEN_PRESSING = 3
_SHORTEST_REST_SECONDS = 0.02
_RESTLESS_REST_SECONDS = 1
_MERGE_SECONDS = 0.1
_MID_PASS_SECONDS = 2
# With this many keys undone, a namespace lets the others go first.
_CROWD = 20


@dataclass(slots=True)
class _Entry:
    timer: asyncio.TimerHandle | None = None
    wake_at: float = 0
    busy: bool = False
    """Queued, or being signalled."""
    touched_at: float = 0
    """The oldest change not yet assessed, or 0."""
    swept: bool = False
    """A sweep came after the last assessment began."""
    pressing: bool = False
    rest_until: float = 0
    short_rest_until: float = 0
    deadline: float | None = None
    rewrites: Rewrites = field(default_factory=Rewrites)
    pacing: Pacing | None = None
    demanded: str = ""

    @property
    def rested_at(self) -> float:
        return self.short_rest_until if self.pressing else self.rest_until


class Dispatcher:
    def __init__(self, resync_period: float) -> None:
        self._resync_period = resync_period
        self._controllers: dict[str, Controller] = {}
        self._entries: dict[Key, _Entry] = {}
        self._line = Line()
        self._undone: set[Key] = set()
        self._undone_in = Counter[str]()
        self._work_waiting = asyncio.Event()

    def add(self, controller: Controller) -> None:
        self._controllers[controller.kind] = controller

    def controller(self, kind: str) -> Controller:
        return self._controllers[kind]

    def touch(self, key: Key, *, pressing: bool = False) -> None:
        """Something that the key's plan depends on has changed. It is `pressing` if a pod may need a rescue."""
        if key.kind in self._controllers:
            entry, now = self._entry(key), time.time()
            entry.touched_at, entry.pressing = entry.touched_at or now, entry.pressing or pressing
            if pressing and key in self._line:
                self._line.add(key, Lane.PRESSING)
            self._wake(key, entry, entry.rested_at)

    def follow(self, key: Key) -> None:
        """A change that tends to come with others, such as each write of a pass, so they are assessed together."""
        if key.kind in self._controllers:
            entry, now = self._entry(key), time.time()
            entry.touched_at = entry.touched_at or now
            delay = _MID_PASS_SECONDS if entry.pacing and entry.pacing.outstanding else _MERGE_SECONDS
            self._wake(key, entry, max(entry.rested_at, now + delay))

    def rewritten(self, key: Key) -> None:
        """The key's object has been given another target. Touch it too."""
        if key.kind in self._controllers:
            self._entry(key).rewrites.count(time.time())

    def demand(self, key: Key, cause: str) -> None:
        """Signal even if the rules see nothing to do."""
        self.touch(key)
        if entry := self._entries.get(key):
            entry.demanded = cause

    def progressed(self, key: Key, pod_uid: str) -> None:
        if (entry := self._entries.get(key)) and entry.pacing:
            entry.pacing.progressed(pod_uid, time.time())

    def sweep(self, kind: str, namespace: str | None = None) -> None:
        """Assess every key of a kind, behind those that have changed."""
        for key in self._controllers[kind].keys():  # noqa: SIM118 (not a dict)
            if namespace in (None, key.namespace):
                entry = self._entry(key)
                entry.swept = True
                self._wake(key, entry, 0)

    async def run(self, signaller: Signaller) -> None:
        for kind in self._controllers:
            self.sweep(kind)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_SIGNALS_AT_ONCE):
                tasks.create_task(self._serve(signaller))

    def _entry(self, key: Key) -> _Entry:
        return self._entries.get(key) or self._entries.setdefault(key, _Entry())

    def _wake(self, key: Key, entry: _Entry, at: float) -> None:
        if entry.busy or (entry.timer and entry.wake_at <= at):
            return
        if entry.timer:
            entry.timer.cancel()
        delay = at - time.time()
        if delay > 0:
            entry.wake_at, entry.timer = (
                at,
                asyncio.get_running_loop().call_later(delay, self._enqueue, key, entry),
            )
        else:
            self._enqueue(key, entry)

    def _enqueue(self, key: Key, entry: _Entry) -> None:
        entry.timer, entry.busy = None, True
        # A timer may fire a moment early.
        pressing = entry.pressing or (entry.deadline is not None and entry.deadline < time.time() + 0.1)
        self._line.add(key, Lane.PRESSING if pressing else Lane.CHANGED if entry.touched_at else Lane.ROUTINE)
        self._work_waiting.set()

    async def _serve(self, signaller: Signaller) -> None:
        while True:
            while (key := self._line.next()) is None:
                self._work_waiting.clear()
                await self._work_waiting.wait()
            entry = self._entries[key]
            next_at = await self._visit(key, entry, signaller)
            entry.busy = False
            if entry.touched_at or entry.swept:
                next_at = min(next_at or entry.rested_at, entry.rested_at)
            if next_at is None:
                del self._entries[key]
            else:
                self._wake(key, entry, next_at)
            await asyncio.sleep(0)

    async def _visit(self, key: Key, entry: _Entry, signaller: Signaller) -> float | None:
        """Returns when to come back, or None to forget the key."""
        now = time.time()
        observed_at, entry.touched_at, entry.swept = entry.touched_at or now, 0, False
        entry.pressing, restless = False, entry.rewrites.is_restless(now)
        need, entry.deadline, exists = self._assess(key, now, signaller)
        took = time.time() - now
        shortest = _RESTLESS_REST_SECONDS if restless else _SHORTEST_REST_SECONDS
        entry.rest_until = now + max(took * _REST_FACTOR, shortest)
        entry.short_rest_until = now + max(took * _REST_FACTOR_WHEN_PRESSING, _SHORTEST_REST_SECONDS)
        resync_at = now + self._resync_period * random.uniform(0.75, 1.25)
        next_at = max(min(entry.deadline or resync_at, resync_at), entry.rest_until)
        demanded, entry.demanded = entry.demanded, ""
        if demanded:
            need, entry.pacing = need or Need(cause=demanded), Pacing(since=0)

        outcome = "avoided"
        self._note_undone(key, need is not None)
        if need is None:
            entry.pacing = None
        else:
            need = replace(need, restless=True) if restless else need
            pacing = entry.pacing = entry.pacing or Pacing(since=now)
            pacing.saw(need)
            if now >= max(pacing.send_at(need), 0 if demanded else entry.rewrites.send_at(need)):
                outcome = await self._send(key, entry, need, observed_at, signaller)
                entry.demanded = entry.demanded or (demanded if outcome == "failed" else "")
            retry_at = time.time() + _RETRY_SECONDS * random.uniform(0.5, 1)
            send_at = max(pacing.send_at(need), entry.rewrites.send_at(need))
            next_at = min(next_at, retry_at if outcome == "failed" else send_at)
        metrics.signals.add(1, {"kind": key.kind, "outcome": outcome})
        return next_at if exists or need else None

    def _note_undone(self, key: Key, undone: bool) -> None:
        if undone != (key in self._undone):
            self._undone ^= {key}
            self._undone_in[key.namespace] += 1 if undone else -1
            if not self._undone_in[key.namespace]:
                del self._undone_in[key.namespace]

    def _turn(self, key: Key, need: Need, *, news: bool) -> SyncPriority:
        if need.urgent:
            return SyncPriority.FIRST
        if need.restless or not news:
            return SyncPriority.LAST
        return SyncPriority.LATER if self._undone_in[key.namespace] > _CROWD else SyncPriority.USUAL

    def _assess(self, key: Key, now: float, signaller: Signaller) -> Assessment:
        try:
            return self._controllers[key.kind].assess(key, now)
        except Exception:  # One object's trouble must not stop the others.
            _log.exception("cannot assess %s", key, extra={"workflow_id": key.workflow_id(signaller.cluster)})
            return Assessment()

    async def _send(self, key: Key, entry: _Entry, need: Need, observed_at: float, signaller: Signaller) -> str:
        controller, pacing = self._controllers[key.kind], entry.pacing or Pacing(since=0)
        news = pacing.is_news(need)
        # Noted first, because the pass may have changed its pods before Temporal's answer is read.
        pacing.sent(need, time.time(), others=len(self._undone) - 1)
        try:
            if not news and await signaller.is_busy(key, or_waiting=need.run_retries):
                pacing.was_busy(time.time())
                return "avoided"
            # If the last pass did not see what the bridge sees, this one has to ask the API server.
            need = need if news else replace(need, seen=None)
            attributes = {"podfit.object": str(key), "podfit.cause": need.cause}
            with _tracer.start_as_current_span("watch event", start_time=int(observed_at * 1e9), attributes=attributes):
                await signaller.signal(controller.workflow, key, need, observed_at, self._turn(key, need, news=news))
        except TemporalError as error:
            # The link to Temporal logs an outage once; this would for every key.
            _log.debug(
                "cannot signal %s yet: %s",
                key,
                error,
                extra={"workflow_id": key.workflow_id(signaller.cluster)},
            )
            entry.pacing = None
            return "failed"
        except Exception:  # Such as a payload that cannot be encoded. It is tried again at growing intervals.
            _log.exception("cannot signal %s", key, extra={"workflow_id": key.workflow_id(signaller.cluster)})
            return "unsendable"
        entry.rewrites.sent(need, time.time())
        controller.accepted(key, need)
        return "sent"
