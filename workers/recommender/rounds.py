"""The leader's work: in each round it reads usage, feeds the histories, and writes what has moved."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from zlib import crc32

from podfit import metrics
from podfit.kube.errors import KubeError
from podfit.rules.advice.advisor import Advisor
from podfit.rules.advice.containers import containers_of
from podfit.rules.advice.proposal import published_entries
from podfit.usage.prometheus import PrometheusClient
from workers.recommender.metrics_source import MetricsSource
from workers.recommender.prometheus_source import PrometheusSource
from workers.recommender.served import Key, ServedVpas
from workers.recommender.warm_start import start_warm
from workers.recommender.writer import WriteLog, Writer
from workers.runtime.connection import Runtime
from workers.runtime.settings.recommender import RecommenderSettings

_log = logging.getLogger(__name__)
_SAVE_SECONDS = 3600
# Summaries that were first written together should not all be due together ever after.
_SAVE_SPREAD_SECONDS = 600
# For a VPA that is deleted and made again, as when a release is installed anew.
_KEPT_SECONDS, _MOST_KEPT = 86400, 5000
_WRITES_AT_ONCE = 8
_YIELD_EVERY = 100


class Rounds:
    def __init__(
        self, runtime: Runtime, served: ServedVpas, settings: RecommenderSettings, prometheus: PrometheusClient | None
    ) -> None:
        self._runtime, self._served = runtime, served
        self._options, self._interval = settings.advice_options(), settings.recommender_interval
        self._source = (
            PrometheusSource(prometheus, runtime.state, self._interval)
            if prometheus
            else MetricsSource(runtime.kube, self._interval)
        )
        self._writer = Writer(runtime.kube, runtime.state, served)
        self._advisors: dict[Key, Advisor] = {}
        self._write_logs: dict[Key, WriteLog] = {}
        self._new: dict[Key, Advisor] = {}
        self._gone: dict[Key, tuple[float, Advisor]] = {}
        self._changed = set(served.vpas)

    async def run(self, leading: Callable[[], bool]) -> None:
        while True:
            began, problem = time.monotonic(), self._source.problem
            await self.round(time.time(), leading)
            metrics.recommender_rounds.record(time.monotonic() - began)
            if bool(problem) != bool(self._source.problem):
                level = logging.WARNING if self._source.problem else logging.INFO
                _log.log(level, "%s", self._source.problem or "usage can be read again")
            await asyncio.sleep(max(began + self._interval - time.monotonic(), self._interval / 10))

    def doubts(self) -> Counter[str]:
        """How many VPAs have each, or none."""
        found = (each.doubt() for each in self._advisors.values())
        return Counter(str(trouble.doubt) if trouble else "None" for trouble in found)

    async def round(self, now: float, leading: Callable[[], bool]) -> None:
        await self._follow_changes(now)
        await self._start_new(now)
        await self._source.feed(list(self._advisors.values()), now)
        # A round can take long, and what it writes must be for the VPAs as they are now.
        await self._follow_changes(now)
        if not self._runtime.informers.broken_watches():
            due = self._due(now)
            await asyncio.gather(*(self._write(due, leading, now) for _ in range(_WRITES_AT_ONCE)))

    async def _follow_changes(self, now: float) -> None:
        changed, self._changed = self._changed | self._served.take_changed(), set()
        for index, key in enumerate(changed, 1):
            self._follow(key, now)
            if not index % _YIELD_EVERY:
                await asyncio.sleep(0)
        for key in list(self._gone):
            if len(self._gone) <= _MOST_KEPT and now < self._gone[key][0] + _KEPT_SECONDS:
                break
            del self._gone[key]

    def _follow(self, key: Key, now: float) -> None:
        advised, known = self._served.vpas.get(key), self._advisors.pop(key, None)
        self._new.pop(key, None)
        if advised is None:
            self._write_logs.pop(key, None)
            self._gone |= {key: (now, known)} if known else {}
            return
        advisor = known or self._gone.pop(key, (0, None))[1]
        if advisor is None or advisor.unreadable or advisor.advised.vpa.target[1:] != advised.vpa.target[1:]:
            advisor = self._new[key] = Advisor(advised, self._options)
        else:
            self._advisors[key] = advisor
            if advisor.advised.vpa.uid != advised.vpa.uid:
                advisor.saved_at = 0
        self._write_logs.setdefault(key, WriteLog())
        advisor.advised, advisor.workload, advisor.due = advised, containers_of(advised.vpa, self._runtime.state), True

    async def _start_new(self, now: float) -> None:
        if not self._new:
            return
        try:
            await start_warm(self._runtime.kube, list(self._new.values()), now)
        except KubeError as error:
            _log.warning("cannot read the standard recommender's checkpoints yet: %s", error)
            return
        for advisor in self._new.values():
            advisor.go_on_from(published_entries(advisor.advised, self._runtime.state))
        self._advisors, self._new = self._advisors | self._new, {}

    def _due(self, now: float) -> Iterator[tuple[Key, Advisor, bool]]:
        """Each with whether its summary is."""
        for key, advisor in self._advisors.items():
            overdue = now - advisor.saved_at - _SAVE_SECONDS
            save = overdue > 0 and overdue > crc32(advisor.advised.vpa.uid.encode()) % _SAVE_SPREAD_SECONDS
            if advisor.due or save:
                yield key, advisor, save

    async def _write(self, due: Iterator[tuple[Key, Advisor, bool]], leading: Callable[[], bool], now: float) -> None:
        for index, (key, advisor, save) in enumerate(due, 1):
            if not leading():
                return
            try:
                await self._writer.write(advisor, self._write_logs[key], save=save, now=now)
            except Exception:  # One VPA's trouble must not stop the others.
                _log.exception("cannot write the recommendation of %s", advisor.advised.vpa.title)
            if not index % _YIELD_EVERY:
                await asyncio.sleep(0)
