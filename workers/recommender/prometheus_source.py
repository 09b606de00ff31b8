"""Feeds the histories from Prometheus: at first all that a VPA lacks, and then each step as it ends."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from podfit.cache.cluster import ClusterState
from podfit.rules.advice.advisor import Advisor, Trouble
from podfit.rules.advice.entry import Doubt
from podfit.usage.answer import PrometheusError, QueryFailed, Unreachable
from podfit.usage.past import Past
from podfit.usage.pod_names import Owner, has_many_replicas, owners_in, pod_uids, workloads_with_namesakes
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.series import NO_SERIES, Series, SeriesReader

_BATCH_SIZE = 20
_SHORTEST_BUDGET_SECONDS = 10
# A step is read once, and samples that are sent on to a remote store arrive late.
_LATE_SECONDS = 60
# Samples raise a peak at once. Asking for it finds what they leave out: the past, and a replica far above the others.
_PEAKS_EVERY_SECONDS = 3600


@dataclass
class _Progress:
    read_until: int
    asked_for: int = 0
    """The last step that has had an answer, whole or not."""
    trouble: Trouble | None = None
    batch_size: int = _BATCH_SIZE
    """Halved when its batch fails, which finds the workload that is too much for Prometheus and keeps it apart."""


class PrometheusSource:
    def __init__(self, client: PrometheusClient, cluster: ClusterState, interval: float) -> None:
        self._reader, self._cluster = SeriesReader(client), cluster
        self._namesakes = cache(partial(workloads_with_namesakes, cluster))
        self._interval, self._step, self._reach = interval, client.step, client.reach
        self._progress: dict[Advisor, _Progress] = {}
        self.problem = ""

    async def feed(self, advisors: Sequence[Advisor], now: float) -> None:
        last, self.problem = int(now - min(_LATE_SECONDS, self._step / 5)) // self._step * self._step, ""
        self._namesakes.cache_clear()
        self._progress = progress = {
            each: self._progress.get(each) or _Progress(_seen_until(each)) for each in advisors
        }
        due = [each for each in advisors if each.containers and progress[each].asked_for < last]
        if due:
            self._reader.origin_check.pick_references(owners_in(self._cluster))
        # Long histories and those that have failed come last. What does not fit into this round waits for the next.
        deadline = time.monotonic() + max(self._interval, _SHORTEST_BUDGET_SECONDS)
        batches = deque(self._batches(due, last))
        while batches:
            batch = batches.popleft()
            late = time.monotonic() > deadline
            for each in batch:
                each.fetching = late and not progress[each].asked_for
            if not late:
                batches += self._batches(await self._catch_up(batch, last, now), last)
        answered = (each for each in advisors if progress[each].asked_for and progress[each].batch_size == _BATCH_SIZE)
        for batch in self._batches([each for each in answered if _lacks_history(each) and not self.problem], last):
            await self._read_latest(batch, int(now))
        for each in advisors:
            each.end_round(progress[each].trouble if each.workload.has_pods or not each.histories else None, now)

    def _batches(self, advisors: list[Advisor], last: int) -> list[list[Advisor]]:
        def cost(advisor: Advisor) -> tuple[int, int, bool, bool]:
            progress = self._progress[advisor]
            # Those that fail alone take turns.
            turn = progress.asked_for if progress.batch_size == 1 else 0
            long = progress.read_until < last - 20 * self._step or advisor.peaks_read_at < last - 86400
            return -progress.batch_size, turn, long, has_many_replicas(self._owner(advisor))

        by_namespace = sorted(advisors, key=lambda each: each.advised.vpa.namespace)
        groups = [(-key[0], list(group)) for key, group in groupby(sorted(by_namespace, key=cost), cost)]
        return [group[start : start + size] for size, group in groups for start in range(0, len(group), size)]

    async def _catch_up(self, batch: list[Advisor], last: int, now: float) -> list[Advisor]:
        """Returns those to ask about again, in smaller batches."""
        if self.problem:
            self._fail(batch, Trouble(Doubt.UNAVAILABLE, self.problem))
            return []
        oldest = max(min(self._progress[each].read_until for each in batch), last - self._reach)
        first, since = min((oldest // self._step + 1) * self._step, last), int(min(e.peaks_read_at for e in batch))
        peaks_due = since // _PEAKS_EVERY_SECONDS < last // _PEAKS_EVERY_SECONDS
        read = partial(self._reader.read, now=now, kills_since=since, peaks_since=since if peaks_due else None)
        try:
            containers, pasts, refusals, warning = await asyncio.to_thread(
                read, [*map(self._owner, batch)], first, last
            )
        except (QueryFailed, Unreachable) as error:
            # In an outage too, since this batch may be what brings Prometheus down.
            for each in batch:
                self._progress[each].batch_size = (len(batch) + 1) // 2
            if isinstance(error, Unreachable):
                self.problem = str(error)
            elif len(batch) > 1:
                return batch
            else:
                self._progress[batch[0]].asked_for = last
            self._fail(batch, Trouble(Doubt.UNAVAILABLE, str(error)))
            return []
        for advisor, series, past, refusal in zip(batch, containers, pasts, refusals, strict=True):
            self._progress[advisor].asked_for, self._progress[advisor].batch_size = last, _BATCH_SIZE
            if refusal:
                self._fail([advisor], refusal)
                continue
            # Peaks and kills come before any sample can lead to a cut.
            for container in advisor.workload.containers:
                advisor.recall(container.name, *past.get(container.name, Past()))
            if peaks_due and not warning:
                advisor.peaks_read_at = last
            self._take(advisor, series, warning, last)
            await asyncio.sleep(0)
        return []

    def _take(self, advisor: Advisor, containers: dict[str, Series], warning: str, last: int) -> None:
        """A partial answer only shows how much is needed at least, and its time is asked for again."""
        progress = self._progress[advisor]
        progress.trouble = Trouble(Doubt.PARTIAL, f"Prometheus warns: {warning}") if warning else None
        for container in advisor.workload.containers:
            series, history = containers.get(container.name, NO_SERIES), advisor.histories.get(container.name)
            samples = series.samples(self._step)
            seen_until = max(progress.read_until, history.last_at if history and history.seconds else 0)
            running = [each for each in container.replicas if each.created <= last - self._step]
            recent = bool(samples) and samples[-1].at == last
            whole = recent and series.covers(running)
            for sample in samples[-1:] if warning else samples:
                if sample.at > seen_until:
                    advisor.observe(container, sample._replace(whole=not warning and (whole or sample.at < last)))
            if warning or (not whole and (running or not recent) and container.replicas):
                advisor.observe(container, None)
            if running and not whole and advisor.advised.resources_of(container.name):
                progress.trouble = progress.trouble or _trouble(
                    container.name, recent=recent, known=bool(history or samples)
                )
        progress.read_until = progress.read_until if warning else last

    async def _read_latest(self, batch: list[Advisor], now: int) -> None:
        """A new container should not wait for its first whole step to get a recommendation."""
        try:
            reading = await asyncio.to_thread(self._reader.read, [*map(self._owner, batch)], now, now)
        except PrometheusError:
            return
        for advisor, containers in zip(batch, reading.containers, strict=True):
            for container in (each for each in advisor.containers if each.name not in advisor.histories):
                for sample in containers.get(container.name, NO_SERIES).samples(self._step):
                    advisor.observe(container, sample._replace(whole=False))

    def _owner(self, advisor: Advisor) -> Owner:
        namespace, ref = advisor.advised.vpa.namespace, advisor.advised.vpa.target
        pods = {each.pod for container in advisor.workload.containers for each in container.replicas}
        has_namesake = (ref.kind, ref.name) in self._namesakes(namespace)
        leaks_from = tuple((each.name, each.leaks_from) for each in advisor.workload.containers)
        uids = pod_uids(self._cluster, namespace, ref)
        return Owner(namespace, ref.kind, ref.name, sorted(pods), has_namesake, leaks_from, uids)

    def _fail(self, batch: list[Advisor], trouble: Trouble) -> None:
        for advisor in batch:
            self._progress[advisor].trouble = trouble
            for container in advisor.workload.containers:
                advisor.observe(container, None)


def _seen_until(advisor: Advisor) -> int:
    return int(max((each.last_at for each in advisor.histories.values() if each.seconds), default=0))


def _lacks_history(advisor: Advisor) -> bool:
    return any(each.replicas and each.name not in advisor.histories for each in advisor.containers)


def _trouble(container: str, *, recent: bool, known: bool) -> Trouble:
    if recent:
        return Trouble(Doubt.PARTIAL, f"Prometheus lacks some replicas of container {container}")
    if known:
        return Trouble(Doubt.STALE, f"Prometheus has no recent usage of container {container}")
    return Trouble(Doubt.MISSING, f"Prometheus has no usage of container {container}; does it scrape cAdvisor?")
