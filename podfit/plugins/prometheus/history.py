"""One workload's usage over the last days, kept in memory so that a poll asks only for what is new."""

import math
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from podfit.api.go_duration import duration_text
from podfit.api.quantity import NANO, Quantity
from podfit.api.sample import START_UP_COUNTS_AFTER_SECONDS, START_UP_COUNTS_FROM_SHARE
from podfit.api.spd import AggregatedMetrics, ContainerUsage, MetricsItem
from podfit.api.times import format_time

SCOPE = "prometheus"
SETTLED_CPU = "cpu_settled"
START_UP_MEMORY_KEY = "memory_start_up"

_MIB = 2**20
# Larger than any machine; a series that reports more is broken.
_MAX_VALUE = 1e18


@dataclass
class History:
    """Points are numbered by time divided by the step, and those from `first` to `last` are held."""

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
        for time, value in points:
            position = round(time / self.step) - self.first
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
