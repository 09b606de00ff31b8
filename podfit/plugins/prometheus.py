"""The built-in indicator plugin: each container's CPU and memory usage, from cAdvisor's series in Prometheus."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import numpy as np
from numpy.typing import NDArray

from podfit.api.quantity import NANO, Quantity
from podfit.api.sample import START_UP_COUNTS_AFTER_SECONDS, START_UP_COUNTS_FROM_SHARE, has_start_up
from podfit.api.spd import AggregatedMetrics, ContainerUsage, Declaration, Indicators, MetricsItem, SpdStatus
from podfit.api.times import duration_nanos, duration_text, format_time
from podfit.plugins.interfaces import IndicatorPlugin, Profile
from podfit.usage.answer import PrometheusError, QueryFailed
from podfit.usage.batch_client import BatchClient, Table
from podfit.usage.options import PrometheusOptions
from podfit.usage.origins import OriginCheck
from podfit.usage.pod_names import Owner
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import CPU, MEMORY, Batch, past_start_up

SCOPE = "prometheus"
SETTLED_CPU = "cpu_settled"

_MIB = 2**20
# Larger than any machine; a series that reports more is broken.
_MAX_VALUE = 1e18

_BATCH_SIZE = 20
_EXPRESSIONS = {"cpu": CPU, "memory": MEMORY, SETTLED_CPU: past_start_up(CPU)}
# Samples that arrive late change points that were read already.
_OVERLAP_POINTS = 3
# Reading it all again picks up backfills. It erases nothing, because a store can be missing without a warning.
_REREAD_SECONDS = 6 * 3600
_NOISE = {"cpu": Quantity.parse("5m"), "memory": Quantity.parse("4Mi")}
_WINDOW_MILESTONES = (3600 * NANO, 86400 * NANO)

_Key = tuple[str, str, str]


@dataclass
class History:
    """One workload's usage over the last days, kept so that a poll asks only for what is new.

    Points are numbered by time divided by the step, and those from `first` to `last` are held.
    """

    step: int
    first: int
    last: int
    read_at: float = 0
    """When all of it was last read."""
    series: dict[tuple[str, str], NDArray[np.float32]] = field(default_factory=dict)
    """By container and resource, the value at each point, or NaN."""

    def slide_to(self, last: int) -> None:
        shift = max(last - self.last, 0)
        self.first, self.last = self.first + shift, self.last + shift
        self.series = {
            key: np.pad(values[shift:], (0, shift), constant_values=np.nan)
            for key, values in self.series.items()
            if _present(values[shift:]).size
        }

    def record(self, container: str, resource: str, first: int, values: Table) -> None:
        """Of the points from `first` on. One without a value keeps what it had."""
        held = self.series.setdefault((container, resource), np.full(self.last - self.first + 1, np.nan, np.float32))
        places = np.arange(len(values)) + first - self.first
        usable = (places >= 0) & (places < len(held)) & (values >= 0) & (values < _MAX_VALUE)
        held[places[usable]] = values[usable]

    def summary(self) -> tuple[AggregatedMetrics, ...]:
        """One item per container, whose window is the time that has data and ends at the newest point."""
        means, peaks = [], []
        for name in sorted(name for name, resource in self.series if resource == "cpu"):
            cpu, memory = self.series[name, "cpu"], self.series.get((name, "memory"), np.array(np.nan))
            if covered := np.flatnonzero(~np.isnan(cpu + memory)).tolist():
                cores, used = _present(cpu), _present(memory)
                high = np.percentile(self._steady_cpu(name, cores), 95, method="inverted_cdf")
                peak = {"cpu": _cores(cores.max()), "memory": _bytes(used.max()), "cpu_p95": _cores(float(high))}
                means.append(self._item(name, covered, {"cpu": _cores(cores.mean()), "memory": _bytes(used.mean())}))
                peaks.append(self._item(name, covered, peak))
        entries = {"avg": means, "max": peaks}.items()
        return tuple(AggregatedMetrics(aggregator=name, scope=SCOPE, items=items) for name, items in entries if items)

    def _steady_cpu(self, container: str, cpu: Table) -> Table:
        """Without start-ups, unless the container does little else."""
        settled = _present(self.series.get((container, SETTLED_CPU), np.empty(0, np.float32)))
        allowed = max(START_UP_COUNTS_AFTER_SECONDS / self.step, START_UP_COUNTS_FROM_SHARE * len(cpu))
        return settled if settled.size and len(cpu) - len(settled) <= allowed else cpu

    def _item(self, container: str, covered: list[int], usage: dict[str, Quantity]) -> MetricsItem:
        return MetricsItem(
            timestamp=format_time((self.first + covered[-1]) * self.step),
            window=duration_text(len(covered) * self.step * NANO),
            containers=[ContainerUsage(name=container, usage=usage)],
        )


def _present(points: NDArray[np.float32]) -> Table:
    return points[~np.isnan(points)].astype(float)


def _cores(value: float) -> Quantity:
    return Quantity.from_millis(round(value * 1000))


def _bytes(value: float) -> Quantity:
    return Quantity.from_bytes(math.ceil(value / _MIB) * _MIB)


class PrometheusPlugin(IndicatorPlugin):
    declaration = Declaration(agg_metrics=(SCOPE,))
    timeout = timedelta(minutes=5)

    def __init__(self, options: PrometheusOptions) -> None:
        self.interval = options.interval
        self._client = PrometheusClient(options)
        self._origin_check = OriginCheck(self._client)
        self._histories: dict[_Key, History] = {}
        self._polled_at: dict[_Key, float] = {}
        self._failed_at: dict[_Key, float] = {}
        """Of those that are too much for Prometheus by themselves."""

    def poll(self, profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Indicators]]:
        now = time.time()
        self._polled_at |= dict.fromkeys(map(_key, profiles), now)
        for key in [key for key, at in self._polled_at.items() if now - at > _REREAD_SECONDS]:
            for each in (self._polled_at, self._histories, self._failed_at):
                each.pop(key, None)
        self._origin_check.pick_references(map(_owner, profiles))
        batches, failures = deque(self._batches(profiles, now)), list[PrometheusError]()
        while batches:
            batch = batches.popleft()
            try:
                yield from self._poll_batch(batch, now, failures)
            except QueryFailed as error:
                # Halving finds the workload that is too much for Prometheus, and lets the others through.
                if half := len(batch) // 2:
                    batches += batch[:half], batch[half:]
                else:
                    self._failed_at[_key(batch[0])] = time.time()
                    failures.append(error)
        if failures:
            raise failures[0]

    def is_material(self, profile: Profile, fresh: Indicators) -> bool:
        old, new = _figures((profile.spd.status or SpdStatus()).agg_metrics or ()), _figures(fresh.agg_metrics)
        if old.keys() != new.keys():
            return True
        for key, value in new.items():
            figure = key[-1]
            if figure == "window":
                if any(old[key] < milestone <= value for milestone in _WINDOW_MILESTONES):
                    return True
                continue
            noise = _NOISE[figure.partition("_")[0]].nanos
            if abs(value - old[key]) > max(self._client.options.tolerance * old[key], noise):
                return True
        return False

    def _batches(self, profiles: Sequence[Profile], now: float) -> Iterator[Sequence[Profile]]:
        """The cheap ones first. Those that have failed come last, alone and in turns."""
        healthy = [each for each in profiles if _key(each) not in self._failed_at]
        for known in (True, False):
            group = [each for each in healthy if bool(self._recent(each, now)) == known]
            yield from (group[start : start + _BATCH_SIZE] for start in range(0, len(group), _BATCH_SIZE))
        failed = [each for each in profiles if _key(each) in self._failed_at]
        yield from ([each] for each in sorted(failed, key=lambda each: self._failed_at[_key(each)]))

    def _recent(self, profile: Profile, now: float) -> History | None:
        """What can be built on; None if the whole past has to be read."""
        history = self._histories.get(_key(profile))
        return history if history and history.series and now - history.read_at < _REREAD_SECONDS else None

    def _poll_batch(
        self, batch: Sequence[Profile], now: float, failures: list[PrometheusError]
    ) -> Iterator[tuple[Profile, Indicators]]:
        check, step, last = self._origin_check, self._client.step, int(now) // self._client.step
        origins = check.read([_owner(each) for each in batch], last * step, now)
        client = BatchClient(self._client, origins, (at for at, each in enumerate(check.refusals(origins)) if not each))
        oldest = last - self._client.reach // step + 1
        recent = {at: self._recent(batch[at], now) for at in client.owners}
        firsts = (min(old.last, last) - _OVERLAP_POINTS if old else oldest for old in recent.values())
        first = max(oldest, min(firsts, default=last))
        # Nothing is recorded until every query has succeeded: half a history would look like a whole one.
        client.look_for_cores((first - 1) * step, last * step)
        answers = {
            resource: client.ask(partial(Batch.highest, expression=expression), first * step, last * step)
            for resource, expression in _EXPRESSIONS.items()
        }
        refusals = check.refusals(origins, with_past=True)
        if origins.warning:
            # Any figure from a partial answer could be too low, so the former ones stay.
            failures.append(PrometheusError(f"Prometheus warns: {origins.warning}"))
            return
        failures += (PrometheusError(each.message) for each in refusals if each)
        for position in (each for each in recent if not refusals[each]):
            profile = batch[position]
            history = self._histories.setdefault(_key(profile), History(step, oldest, last))
            history.read_at = history.read_at if recent[position] else now
            history.slide_to(last)
            for resource, answer in answers.items():
                if resource != SETTLED_CPU or has_start_up(client.owners[position].kind):
                    for (_, container), values in (each for each in answer.items() if each[0][0] == position):
                        history.record(container, resource, first, values)
            self._failed_at.pop(_key(profile), None)
            yield profile, Indicators(agg_metrics=history.summary())


def _owner(profile: Profile) -> Owner:
    return Owner(*_key(profile), profile.pod_names, profile.has_namesake, pod_uids=profile.pod_uids)


def _key(profile: Profile) -> _Key:
    return profile.namespace, profile.spd.spec.target_ref.kind, profile.spd.spec.target_ref.name


def _figures(entries: Iterable[AggregatedMetrics]) -> dict[tuple[str, str, str], int]:
    """This plugin's numbers, by aggregator, container and name. Timestamps are not among them."""
    return {
        (entry.aggregator, container.name, figure): value
        for entry in entries
        if entry.scope == SCOPE
        for item in entry.items or ()
        for container in item.containers
        for figure, value in [
            ("window", duration_nanos(item.window)),
            *((name, size.nanos) for name, size in container.usage.items()),
        ]
    }
