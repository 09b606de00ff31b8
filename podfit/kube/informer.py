"""Keeps a store of summaries in step with one kind, by a paged list and then a watch."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from podfit import metrics
from podfit.api.base import Json
from podfit.api.kinds import Kind
from podfit.cache.store import Name, Store, name_of
from podfit.kube.client import KubeClient, Query
from podfit.kube.errors import Expired, KubeError, NotServed

_log = logging.getLogger(__name__)
_LONGEST_PAUSE = 5

Tap = Callable[[Name, Json | None], None]


class Change(NamedTuple):
    """`old` and `new` are summaries; None stands for an object that is not there."""

    kind: Kind
    namespace: str
    name: str
    old: Any
    new: Any


class Source(NamedTuple):
    kind: Kind
    namespace: str = ""
    label_selector: str = ""
    ignored_namespaces: tuple[str, ...] = ()
    name: str = ""

    @property
    def query(self) -> dict[str, str]:
        fields = [f"metadata.namespace!={namespace}" for namespace in self.ignored_namespaces]
        fields += [f"metadata.name={self.name}"] if self.name else []
        return {"labelSelector": self.label_selector, "fieldSelector": ",".join(fields)}


class Informer:
    def __init__(
        self,
        kube: KubeClient,
        source: Source,
        store: Store[Any],
        notify: Callable[[Change], None],
        timeout: float,
        taps: Sequence[Tap] = (),
    ) -> None:
        self.source = source
        self._kube = kube
        self._store = store
        self._notify = notify
        self._timeout = timeout
        self._taps = taps
        self._version = ""
        self.healthy = False
        self.heard_at = 0.0
        """When the API server last listed, sent an event or ended a watch in good order."""

    async def fill(self) -> None:
        gone, version = set(self._store.names()), ""
        async for page in self._kube.pages(self.source.kind, self.source.namespace, self.source.query):
            for raw in page.get("items") or ():
                gone.discard(name := name_of(raw))
                self._put(name, raw)
            version = page["metadata"]["resourceVersion"]
        for name in gone:
            self._put(name, None)
        self._version, self.healthy, self.heard_at = version, True, time.time()

    def clear(self) -> None:
        for name in self._store.names():
            self._put(name, None)

    async def follow(self) -> None:
        """Returns only when the kind is no longer served."""
        failures = 0
        while True:
            began, resumes = time.monotonic(), bool(self._version)
            try:
                if not resumes:
                    await self.fill()
                await self._watch()
                failures = 0
            except NotServed:
                return
            except KubeError as error:
                was_healthy = self.healthy
                self._note(error)
                # A server that says to list again is back, so the pauses of its outage are over.
                failures = 1 if resumes and (was_healthy or not self._version) else failures + 1
            # Also after a clean end, in case the server ends each watch at once.
            pause = min(0.1 * 2 ** min(failures, 8), _LONGEST_PAUSE) * random.uniform(0.5, 1)
            await asyncio.sleep(max(pause - (time.monotonic() - began), 0))

    async def _watch(self) -> None:
        # The server ends each watch after `seconds`, so a longer silence means a dead connection.
        seconds = max(round(self._timeout * random.uniform(0.75, 1)), 1)
        query: Query = {**self.source.query, "resourceVersion": self._version, "timeoutSeconds": seconds}
        events = self._kube.watch(self.source.kind, self.source.namespace, query, silence=seconds * 1.25 + 1)
        async for event in events:
            raw = event["object"]
            if event["type"] != "BOOKMARK":
                self._put(name_of(raw), None if event["type"] == "DELETED" else raw)
            self._version, self.healthy, self.heard_at = raw["metadata"]["resourceVersion"], True, time.time()
        self.healthy, self.heard_at = True, time.time()

    def _note(self, error: KubeError) -> None:
        expired = isinstance(error, Expired) or error.has_cause("ResourceVersionTooLarge")
        resource = self.source.kind.full_name
        metrics.watch_restarts.add(1, {"resource": resource, "cause": type(error).__name__})
        if expired:
            self._version = ""
        elif self.healthy:
            _log.warning("the watch of %s broke, and is being retried: %s", resource, error)
        self.healthy = False

    def _put(self, name: Name, raw: Json | None) -> None:
        try:
            new = None if raw is None else self._store.summarize(raw)
            for tap in self._taps:
                tap(name, raw)
        except Exception as error:  # One odd object must not stop the watch of all others.
            _log.warning("ignoring %s %s/%s, which cannot be read: %s", self.source.kind.name, *name, error)
            new = None
        old = self._store.put(name, new)
        if (old is None) != (new is None) or _visible(old) != _visible(new):
            self._notify(Change(self.source.kind, *name, old, new))


def _visible(summary: Any) -> Any:
    """Without its resource version, which changes with fields that no rule reads."""
    return summary[1:] if getattr(summary, "_fields", ("",))[0] == "version" else summary
