"""Asks one recommender about the VPAs that name it, and holds its advice for their workflows."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pydantic import ValidationError

from podfit import metrics
from podfit.api import annotations as keys
from podfit.api.base import describe_invalid
from podfit.api.recommendation import Advice, RecommendationSpec
from podfit.api.vpa import Flavor, Vpa
from podfit.cache.cluster import ClusterState
from podfit.cache.store import Name
from podfit.plugins import CannotRecommend, Recommender, Subject
from podfit.rules.katalyst.recommendation import recommender_of
from podfit.rules.katalyst.spd.indicators import merge_results, plugins_that_wrote
from podfit.rules.katalyst.spd.lookup import is_enabled, spd_of
from podfit.rules.katalyst.spd.options import SpdOptions
from workers.bridge.polling.indicators import IndicatorPoller
from workers.bridge.polling.inputs import subject_of
from workers.bridge.polling.threads import PluginFailure, Threads, sendable

_log = logging.getLogger(__name__)

_ANNOTATE = f'annotate it with {keys.SPD_ENABLE}: "true"'
_GATHER_SECONDS = 0.1
# A message that holds a time or a port would otherwise cost a write at every round.
_KEEP_MESSAGE_SECONDS = 600

_Answer = RecommendationSpec | CannotRecommend


class RecommenderPoller:
    def __init__(
        self,
        name: str,
        recommender: Recommender,
        state: ClusterState,
        *,
        plugins: Sequence[IndicatorPoller],
        options: SpdOptions,
        period: float,
    ) -> None:
        self._name = name
        self._recommender = recommender
        self._state = state
        self._vpas = state.vpas[Flavor.KATALYST]
        self._listeners: list[Callable[[Vpa, Advice], None]] = []
        self._plugins = plugins
        self._options = options
        self._period = period
        self._threads = Threads[_Answer](name, timeout=recommender.timeout.total_seconds(), stuck_per_key=1)
        self._advice: dict[str, Advice] = {}
        self._worded_at: dict[str, float] = {}
        self._due: set[Name] = set()
        self._has_due = asyncio.Event()

    def on_advice(self, listener: Callable[[Vpa, Advice], None]) -> None:
        self._listeners.append(listener)

    def advice_for(self, vpa: Vpa) -> Advice | None:
        return self._advice.get(vpa.uid)

    def reconsider(self, vpa: Vpa) -> None:
        self._due.add((vpa.namespace, vpa.name))
        self._has_due.set()

    async def run(self) -> None:
        next_round = 0.0
        while True:
            if time.monotonic() >= next_round:
                next_round = time.monotonic() + self._period
                self._start_round()
            due, self._due = self._due, set()
            self._has_due.clear()
            for name in sorted(due):
                if (vpa := self._vpas.get(*name)) and recommender_of(vpa) == self._name:
                    try:
                        await self._advise(vpa)
                    except Exception:  # One object's trouble must not stop the others.
                        _log.exception("cannot ask %s about %s", self._name, vpa.title)
            with suppress(TimeoutError):
                async with asyncio.timeout(next_round - time.monotonic()):
                    await self._has_due.wait()
            await asyncio.sleep(_GATHER_SECONDS)

    def _start_round(self) -> None:
        vpas = {vpa.uid: vpa for vpa in self._vpas.values() if recommender_of(vpa) == self._name}
        for uid in self._advice.keys() - vpas.keys():
            del self._advice[uid], self._worded_at[uid]
        self._due.update((vpa.namespace, vpa.name) for vpa in vpas.values())

    async def _advise(self, vpa: Vpa) -> None:
        at = time.time()
        answer = await self._ask(vpa)
        if answer is None:
            return
        if isinstance(answer, CannotRecommend):
            spec, reason, message = None, answer.reason, " ".join(str(answer).split())[:1000]
        else:
            spec, reason, message = answer, "Recommended", ""
        metrics.recommender_duration.record(time.time() - at, {"recommender": self._name, "reason": reason})

        held = self._advice.get(vpa.uid)
        if held and held.reason == reason and at - self._worded_at[vpa.uid] < _KEEP_MESSAGE_SECONDS:
            message = held.message
        elif not held or (held.reason, held.message) != (reason, message):
            self._worded_at[vpa.uid] = at
            if message:
                _log.info("%s: %s recommends nothing: %s", vpa.title, self._name, message)
        self._advice[vpa.uid] = Advice(
            vpa_uid=vpa.uid, recommender=self._name, at=at, spec=spec, reason=reason, message=message
        )
        for listener in self._listeners:
            listener(vpa, self._advice[vpa.uid])

    async def _ask(self, vpa: Vpa) -> _Answer | None:
        """None while a plugin's first poll could still change the answer, so a restart rewrites nothing."""
        workload = self._state.workload(vpa.namespace, vpa.target)
        if workload is None:
            return CannotRecommend("NoWorkload", f"{vpa.target} is not found")
        if not is_enabled(workload, self._state, self._options):
            remedy = "see the --spd-workload-* flags" if self._options.explicit_checking else _ANNOTATE
            return CannotRecommend("SPDNotEnabled", f"{vpa.target} is not enabled for an SPD; {remedy}")
        spd = spd_of(workload, self._state, self._options)
        if spd is None:
            return CannotRecommend("NoSPD", f"{vpa.target} has no SPD yet; if this lasts, see its events")

        readings = {plugin.name: reading for plugin in self._plugins if (reading := plugin.reading(spd))}
        unpolled = {plugin.name for plugin in self._plugins} - readings.keys()
        latest = merge_results(spd, [reading.latest for reading in readings.values() if reading.latest])
        failures = {name: reading.failure for name, reading in readings.items() if reading.failure}
        try:
            subject = subject_of(vpa, workload, latest, failures, self._state)
        except ValidationError as error:
            return CannotRecommend("InvalidInput", f"SPD {spd.name} or this VPA: {describe_invalid(error)}")
        if unpolled.intersection(plugins_that_wrote(spd)):
            return None
        try:
            (answer,) = [each async for each in self._threads.stream(lambda: [self._call(subject)], vpa.uid)]
        except PluginFailure as error:
            answer = CannotRecommend("RecommenderFailed", f"recommender {self._name} failed: {error}")
        return None if unpolled and isinstance(answer, CannotRecommend) else answer

    def _call(self, subject: Subject) -> _Answer:
        """Runs in the recommender's thread."""
        try:
            return sendable(self._recommender.recommend(subject), RecommendationSpec)
        except CannotRecommend as refusal:
            return refusal
