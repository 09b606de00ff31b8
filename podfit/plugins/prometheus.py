"""The built-in indicator plugin: each container's CPU and memory usage, from cAdvisor's series in Prometheus."""

import math
import time
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import numpy as np

from podfit.api.quantity import NANO, Quantity
from podfit.api.sample import START_UP_COUNTS_AFTER_SECONDS, START_UP_COUNTS_FROM_SHARE, has_start_up
from podfit.api.spd import AggregatedMetrics, ContainerUsage, Declaration, Indicators, MetricsItem, SpdStatus
from podfit.api.times import duration_nanos, duration_text, format_time
from podfit.plugins.interfaces import IndicatorPlugin, Profile
from podfit.usage.batch_client import BatchClient
from podfit.usage.errors import PrometheusError, QueryFailed
from podfit.usage.options import PrometheusOptions
from podfit.usage.origins import OriginCheck
from podfit.usage.pod_names import Owner
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import CPU, MEMORY, START_UP_MEMORY, Batch, past_start_up

SCOPE = "prometheus"
SETTLED_CPU = "cpu_settled"
START_UP_MEMORY_KEY = "memory_start_up"

_MIB = 2**20
# Larger than any machine; a series that reports more is broken.
_MAX_VALUE = 1e18

_BATCH_SIZE = 20
_OF_START_UPS = {SETTLED_CPU: past_start_up(CPU), START_UP_MEMORY_KEY: START_UP_MEMORY}
_EXPRESSIONS = {"cpu": CPU, "memory": MEMORY, **_OF_START_UPS}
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
    _series: dict[tuple[str, str], "array[float]"] = field(default_factory=dict)

    def slide_to(self, last: int) -> None:
        shift = min(max(last - self.last, 0), self._length)
        for key, values in list(self._series.items()):
            self._series[key] = values[shift:] + _gap(shift)
            if all(map(math.isnan, self._series[key])):
                del self._series[key]
        if last > self.last:
            self.first, self.last = self.first + last - self.last, last

    def record(self, container: str, resource: str, points: Iterable[tuple[float, float]]) -> None:
        values = self._series.setdefault((container, resource), _gap(self._length))
        for at, value in points:
            position = round(at / self.step) - self.first
            if 0 <= position < len(values) and 0 <= value < _MAX_VALUE:
                values[position] = value

    @property
    def is_empty(self) -> bool:
        return not self._series

    def summary(self, start_ups: Mapping[str, float]) -> tuple[AggregatedMetrics, ...]:
        """One item per container, whose window is the time that has data and ends at the newest point.

        `start_ups` has the bytes that each container was last known to need for its start.
        """
        means, peaks = [], []
        for name in sorted({container for container, _ in self._series}):
            cpu_points = self._series.get((name, "cpu"), ())
            memory_points = self._series.get((name, "memory"), ())
            pairs = zip(cpu_points, memory_points, strict=False)
            covered = [position for position, pair in enumerate(pairs) if not math.isnan(sum(pair))]
            if not covered:
                continue
            cpu, memory = _present(cpu_points), _present(memory_points)
            high = _p95(self._steady_cpu(name, cpu))
            mean = {"cpu": _cores(sum(cpu) / len(cpu)), "memory": _bytes(sum(memory) / len(memory))}
            peak = {"cpu": _cores(max(cpu)), "memory": _bytes(max(memory))}
            if start_up := self._start_up_memory(name, start_ups.get(name, 0)):
                peak[START_UP_MEMORY_KEY] = _bytes(start_up)
            means.append(self._item(name, covered, mean))
            peaks.append(self._item(name, covered, peak | {"cpu_p95": _cores(high)}))
        if not peaks:
            return ()
        return (
            AggregatedMetrics(aggregator="avg", scope=SCOPE, items=means),
            AggregatedMetrics(aggregator="max", scope=SCOPE, items=peaks),
        )

    def _steady_cpu(self, container: str, cpu: list[float]) -> list[float]:
        """Without start-ups, unless the container does little else."""
        settled = _present(self._series.get((container, SETTLED_CPU), ()))
        allowed = max(START_UP_COUNTS_AFTER_SECONDS / self.step, START_UP_COUNTS_FROM_SHARE * len(cpu))
        return settled if settled and len(cpu) - len(settled) <= allowed else cpu

    def _start_up_memory(self, container: str, known: float) -> float:
        """Only a recent start-up displaces what is `known`: an old one may have lost its peak to the window's edge."""
        points = self._series.get((container, START_UP_MEMORY_KEY), ())
        return max([*_present(points), 0 if _present(points[self._length // 2 :]) else known])

    def _item(self, container: str, covered: list[int], usage: dict[str, Quantity]) -> MetricsItem:
        return MetricsItem(
            timestamp=format_time((self.first + covered[-1]) * self.step),
            window=duration_text(len(covered) * self.step * NANO),
            containers=[ContainerUsage(name=container, usage=usage)],
        )

    @property
    def _length(self) -> int:
        return self.last - self.first + 1


def _gap(length: int) -> "array[float]":
    return array("f", [math.nan]) * length


def _present(points: Iterable[float]) -> list[float]:
    return [value for value in points if not math.isnan(value)]


def _p95(values: list[float]) -> float:
    return sorted(values)[math.ceil(len(values) * 95 / 100) - 1]


def _cores(value: float) -> Quantity:
    return Quantity.from_millis(round(value * 1000))


def _bytes(value: float) -> Quantity:
    return Quantity.from_bytes(math.ceil(value / _MIB) * _MIB)


@dataclass
class _Tracked:
    history: History
    read_at: float
    """When all of it was last read."""


class _Partial(PrometheusError):
    """Any figure from such an answer could be too low, so the former ones stay."""


class PrometheusPlugin(IndicatorPlugin):
    declaration = Declaration(agg_metrics=(SCOPE,))
    timeout = timedelta(minutes=5)

    def __init__(self, options: PrometheusOptions) -> None:
        self.interval = options.interval
        self._options = options
        self._client = PrometheusClient(options)
        self._origin_check = OriginCheck(self._client)
        self._step = int(options.step.total_seconds())
        self._points = int(options.history / options.step)
        self._tracked: dict[_Key, _Tracked] = {}
        self._polled_at: dict[_Key, float] = {}
        self._failed_at: dict[_Key, float] = {}
        """Of those that are too much for Prometheus by themselves."""

    def poll(self, profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Indicators]]:
        now = time.time()
        self._polled_at |= dict.fromkeys(map(_key, profiles), now)
        for key in [key for key, at in self._polled_at.items() if now - at > _REREAD_SECONDS]:
            for each in (self._polled_at, self._tracked, self._failed_at):
                each.pop(key, None)
        self._origin_check.pick_references(map(_owner, profiles))
        batches, failures = deque(self._batches(profiles, now)), list[PrometheusError]()
        while batches:
            batch = batches.popleft()
            try:
                yield from self._poll_batch(batch, now, failures)
            except _Partial as error:
                failures.append(error)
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
        old, new = _stored_figures(profile), _figures(fresh.agg_metrics)
        if old.keys() != new.keys():
            return True
        for key, value in new.items():
            figure = key[-1]
            if figure == "window":
                if any(old[key] < milestone <= value for milestone in _WINDOW_MILESTONES):
                    return True
                continue
            noise = _NOISE[figure.partition("_")[0]].nanos
            if abs(value - old[key]) > max(self._options.tolerance * old[key], noise):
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

    def _recent(self, profile: Profile, now: float) -> _Tracked | None:
        """What can be built on; None if the whole past has to be read."""
        tracked = self._tracked.get(_key(profile))
        return tracked if tracked and not tracked.history.is_empty and now - tracked.read_at < _REREAD_SECONDS else None

    def _poll_batch(
        self, batch: Sequence[Profile], now: float, failures: list[PrometheusError]
    ) -> Iterator[tuple[Profile, Indicators]]:
        for profile, history in self._read(batch, now, failures):
            self._failed_at.pop(_key(profile), None)
            stored = _stored_figures(profile).items()
            start_ups = {name: nanos / NANO for (_, name, figure), nanos in stored if figure == START_UP_MEMORY_KEY}
            yield profile, Indicators(agg_metrics=history.summary(start_ups))

    def _read(
        self, batch: Sequence[Profile], now: float, failures: list[PrometheusError]
    ) -> Iterator[tuple[Profile, History]]:
        check, step, last = self._origin_check, self._step, int(now) // self._step
        origins = check.read([_owner(each) for each in batch], last * step, now)
        client = BatchClient(self._client, origins, (at for at, each in enumerate(check.refusals(origins)) if not each))
        oldest, recent = last - self._points + 1, {at: self._recent(batch[at], now) for at in client.owners}
        firsts = (min(old.history.last, last) - _OVERLAP_POINTS if old else oldest for old in recent.values())
        first = max(oldest, min(firsts, default=last))
        # Nothing is recorded until every query has succeeded: half a history would look like a whole one.
        client.look_for_cores((first - 1) * step, last * step)
        answers = {
            resource: client.ask(partial(Batch.highest, expression=expression), first * step, last * step)
            for resource, expression in _EXPRESSIONS.items()
        }
        refusals = check.refusals(origins, with_past=True)
        if origins.warning:
            raise _Partial(f"Prometheus warns: {origins.warning}")
        failures += (PrometheusError(each.message) for each in refusals if each)
        times = np.arange(first, last + 1) * step
        for position in (each for each in recent if not refusals[each]):
            profile, old = batch[position], recent[position]
            tracked = self._tracked.setdefault(_key(profile), _Tracked(History(step, oldest, last), now))
            tracked.read_at = old.read_at if old else now
            tracked.history.slide_to(last)
            for resource, answer in answers.items():
                if resource not in _OF_START_UPS or has_start_up(client.owners[position].kind):
                    for (_, container), values in (each for each in answer.items() if each[0][0] == position):
                        known = np.isfinite(values)
                        points = zip(times[known].tolist(), values[known].tolist(), strict=True)
                        tracked.history.record(container, resource, points)
            yield profile, tracked.history


def _owner(profile: Profile) -> Owner:
    return Owner(*_key(profile), profile.pod_names, profile.has_namesake, pod_uids=profile.pod_uids)


def _key(profile: Profile) -> _Key:
    return profile.namespace, profile.spd.spec.target_ref.kind, profile.spd.spec.target_ref.name


def _stored_figures(profile: Profile) -> dict[tuple[str, str, str], int]:
    return _figures((profile.spd.status or SpdStatus()).agg_metrics or ())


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
