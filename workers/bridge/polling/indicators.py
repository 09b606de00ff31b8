"""Polls one indicator plugin, and holds what it said until the SPD shows it."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from pydantic import ValidationError

from podfit import metrics
from podfit.api.profile_summaries import StoredSpd
from podfit.api.spd import Indicators, PluginResult
from podfit.cache.cluster import ClusterState
from podfit.cache.store import Name
from podfit.plugins import IndicatorPlugin, Profile
from podfit.plugins.registry import describe_failure
from podfit.rules.katalyst.spd.indicators import combine, undeclared
from podfit.usage.pod_names import workloads_with_namesakes
from workers.bridge.polling.inputs import profile_of
from workers.bridge.polling.threads import PluginFailure, Threads, sendable

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 30
_GATHER_SECONDS = 0.2

# The SPD, then either its values and whether they are material, or why they are unusable.
_Answer = tuple[Name, tuple[Indicators, bool] | str]


@dataclass
class Reading:
    """What one plugin has said about one SPD."""

    latest: PluginResult | None = None
    material: PluginResult | None = None
    """Kept after it is written, so that the write is repeated if Temporal loses it."""
    failure: str = ""


class IndicatorPoller:
    def __init__(self, name: str, plugin: IndicatorPlugin, state: ClusterState) -> None:
        self.name = name
        self.declaration = plugin.declaration
        self._plugin = plugin
        self._state = state
        self._listeners: list[Callable[[StoredSpd], None]] = []
        self._threads = Threads[_Answer](name, timeout=plugin.timeout.total_seconds(), stuck_per_key=4)
        self._readings: dict[str, Reading] = {}
        self._has_new = asyncio.Event()
        self._warnings: set[str] = set()
        self._last_failure = ""

    def on_reading(self, listener: Callable[[StoredSpd], None]) -> None:
        self._listeners.append(listener)

    def reading(self, spd: StoredSpd) -> Reading | None:
        """None until the first poll of this SPD has ended."""
        return self._readings.get(spd.uid)

    def notice(self, spd: StoredSpd) -> None:
        if spd.uid not in self._readings:
            self._has_new.set()

    async def run(self) -> None:
        interval = self._plugin.interval.total_seconds()
        while True:
            spds = self._state.spds.values()
            self._readings = {spd.uid: self._readings[spd.uid] for spd in spds if spd.uid in self._readings}
            succeeded = await self._poll(spds)
            next_poll = time.monotonic() + (interval if succeeded else min(interval, _RETRY_SECONDS))
            while (remaining := next_poll - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(remaining):
                        await self._has_new.wait()
                    await asyncio.sleep(_GATHER_SECONDS)
                    self._has_new.clear()
                    await self._poll([spd for spd in self._state.spds.values() if not self.reading(spd)])

    async def _poll(self, spds: list[StoredSpd]) -> bool:
        profiles, waiting, namesakes = [], {}, cache(partial(workloads_with_namesakes, self._state))
        for spd in spds:
            with suppress(ValidationError):  # The SPD's own workflow reports it.
                profiles.append(profile_of(spd, self._state, has_namesake=spd.target[1:] in namesakes(spd.namespace)))
                waiting[spd.namespace, spd.name] = spd
            await asyncio.sleep(0)
        if not profiles:
            return True

        started, failure, asked = time.time(), "", dict(waiting)
        try:
            async for name, answer in self._threads.stream(lambda: self._answers(profiles)):
                if name in asked:
                    waiting.pop(name, None)
                    self._record(asked[name], answer, started)
        except PluginFailure as error:
            failure = str(error)
        for spd in waiting.values():
            self._readings.setdefault(spd.uid, Reading()).failure = failure
            self._notify(spd)
        self._report(failure)
        attributes = {"plugin": self.name, "outcome": "failed" if failure else "ok"}
        metrics.plugin_poll_duration.record(time.time() - started, attributes)
        return not failure

    def _answers(self, profiles: list[Profile]) -> Iterator[_Answer]:
        """Runs in the plugin's thread."""
        for profile, offered in self._plugin.poll(profiles):
            name = (profile.namespace, profile.name)
            try:
                indicators = sendable(offered, Indicators)
                yield name, (indicators, bool(self._plugin.is_material(profile, offered)))
            except Exception as error:
                yield name, describe_failure(error)

    def _record(self, spd: StoredSpd, answer: tuple[Indicators, bool] | str, at: float) -> None:
        reading = self._readings.setdefault(spd.uid, Reading())
        if isinstance(answer, str):
            if answer != reading.failure:
                _log.warning("indicator plugin %s, SPD %s/%s: %s", self.name, spd.namespace, spd.name, answer)
            reading.failure = answer
        else:
            indicators, material = answer
            for entry in sorted({*undeclared(indicators, self.declaration)} - self._warnings):
                self._warnings.add(entry)
                _log.warning("indicator plugin %s does not declare %s, which is left out", self.name, entry)
            result = PluginResult(plugin=self.name, at=at, declaration=self.declaration, indicators=indicators)
            reading.latest = combine(reading.latest or result, result)
            reading.material = reading.latest if material else reading.material
            reading.failure = ""
        self._notify(spd)

    def _notify(self, spd: StoredSpd) -> None:
        for listener in self._listeners:
            try:
                listener(spd)
            except Exception:  # One object's trouble must not stop the others.
                _log.exception("cannot pass on what %s said about SPD %s/%s", self.name, spd.namespace, spd.name)

    def _report(self, failure: str) -> None:
        if failure and failure != self._last_failure:
            _log.warning("indicator plugin %s failed: %s", self.name, failure)
        elif self._last_failure and not failure:
            _log.info("indicator plugin %s works again", self.name)
        self._last_failure = failure
