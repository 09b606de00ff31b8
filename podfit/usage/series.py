"""Usage from cAdvisor's series in Prometheus, which knows the past too."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from podfit.api.records.usage import PEAK_DAYS
from podfit.api.sample import FEW_REPLICAS, LEAK_RATIO, REPLICAS_TO_TELL_A_LEAK, Sample, has_start_up, sample_from
from podfit.usage.census import take_census
from podfit.usage.pod_names import Owner
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import BY_CONTAINER, CPU, MEMORY, START_UP_MEMORY, Batch, past_start_up

_THROTTLED = (
    "rate(container_cpu_cfs_throttled_periods_total{{{matchers}}}{step})"
    " / rate(container_cpu_cfs_periods_total{{{matchers}}}{step}) >= 0"
)
# From kube-state-metrics, where that is scraped.
_LAST_RUN_KILLED = (
    'max_over_time(kube_pod_container_status_last_terminated_reason{{{matchers},reason="OOMKilled"}}{step})'
)
# The limit under which a pod was first killed. The reason stays on it through later resizes, and an old one that
# Prometheus only begins to see has no restart beside it.
_KILLED_WITH = (
    '(min_over_time(kube_pod_container_resource_limits{{{matchers},resource="memory"}}{step})'
    " and on (namespace, pod, container) ("
    'max_over_time(kube_pod_container_status_last_terminated_reason{{{loosely},reason="OOMKilled"}}{step})'
    " unless on (namespace, pod, container) "
    'max_over_time(kube_pod_container_status_last_terminated_reason{{{loosely},reason="OOMKilled"}}{step} offset 1h))'
    " and on (namespace, pod, container) changes(kube_pod_container_status_restarts_total{{{loosely}}}{step}) > 0)"
)
_BUSIEST_HOUR = f"max_over_time({CPU}[1h:15m])"
_HOUR, _DAY = 3600, 86400
# Start-ups that lie closer are asked about in one query.
_SECONDS_BETWEEN_SPANS = 12 * 3600

Table = NDArray[np.float64]
# An owner's position and a container's name.
_Key = tuple[int, str]
# The value at each step, or NaN.
_Values = dict[_Key, Table]


class Series(NamedTuple):
    table: Table
    """For the steps that have usage, a row each of times, cores, bytes, throttled shares, and a sample's `starting`
    and `start_up_memory`.
    """
    replicas: int
    """How many the last step has seen."""

    def samples(self, seconds: float) -> list[Sample]:
        return [sample_from(at, seconds, usage) for at, *usage in self.table.T.tolist()]


NO_SERIES = Series(np.empty((6, 0)), 0)


class Reading(NamedTuple):
    containers: list[dict[str, Series]]
    """For each owner."""
    mixed: list[str]
    """For each owner, why it has none, if its series are of several clusters."""
    warning: str


class Past(NamedTuple):
    """What bears on one container's limits."""

    days: Sequence[tuple[float, float, float]] = ()
    """In order, a time of each day that has usage, the cores of its busiest hour, and its highest bytes."""
    killed_at: int = 0
    """When one more of its pods last began to show an OOM kill."""


class SeriesReader:
    """Its methods block. They take the ends of the first and the last step."""

    def __init__(self, client: PrometheusClient) -> None:
        self._client, options = client, client.options
        self.step = int(options.step.total_seconds())
        self.reach = int(options.history / options.step) * self.step
        """How far back usage counts."""

    def read(self, owners: Sequence[Owner], first: int, last: int, *, by_pod: bool = False) -> Reading:
        """`by_pod` takes the busiest replica here and not in Prometheus, which is quicker if there is only one."""
        batch = self._batch(owners)
        census = take_census(self._client, batch, last, self.step)
        if all(census.mixed):
            return Reading([{} for _ in owners], census.mixed, census.warning)
        queries = (
            _busy_cpu(batch, CPU, by_pod),
            _highest(batch, MEMORY, by_pod),
            _throttling(batch, _THROTTLED, by_pod),
            _highest(batch, START_UP_MEMORY, by_pod),
        )
        answers = [self._ask(each, batch, first, last) for each in queries]
        (cores, used, shares, starts), warnings = zip(*answers, strict=True)
        warnings += (self._leave_out_leaks(batch, used, first, last),)
        times, tables = np.arange(first, last + 1, self.step), {}
        none = np.zeros(len(times))
        for key in (each for each in cores.keys() & used.keys() if not census.mixed[each[0]]):
            share = np.nan_to_num(shares.get(key, none)).clip(max=1)
            start_up = np.fmin(np.nan_to_num(starts.get(key, none)), used[key]) * has_start_up(owners[key[0]].kind)
            tables[key] = np.array([times, cores[key], used[key], share, start_up > 0, start_up])
        warnings += tuple(self._leave_out_start_ups(owners, tables, span, by_pod) for span in self._spans(tables))
        containers: list[dict[str, Series]] = [{} for _ in owners]
        for key, table in tables.items():
            count = census.replicas.get(key, 0)
            containers[key[0]][key[1]] = Series(table[:, (table[1] >= 0) & (table[2] > 0)], count)
        return Reading(containers, census.mixed, max(census.warning, *warnings))

    def read_past(
        self, owners: Sequence[Owner], since: int, last: int, *, peaks: bool = True
    ) -> tuple[list[dict[str, Past]], str]:
        """For each owner and container, and any warning. Peaks reach 35 days back, however far usage counts."""
        kills, warning = self._read_kills(owners, min(max(since, last - self.reach), last - self.step), last)
        days, other = self._read_peaks(owners, max(since, last - PEAK_DAYS * _DAY), last) if peaks else ({}, "")
        found: list[dict[str, Past]] = [{} for _ in owners]
        for key in kills.keys() | days.keys():
            found[key[0]][key[1]] = Past(days.get(key, ()), kills.get(key, 0))
        return found, warning or other

    def _read_kills(self, owners: Sequence[Owner], first: int, last: int) -> tuple[dict[_Key, int], str]:
        batch, first = self._batch(owners), first // self.step * self.step
        killed, warning = self._ask(f"sum {BY_CONTAINER} {batch.once_by_pod(_LAST_RUN_KILLED)}", batch, first, last)
        rises = {key: np.flatnonzero(np.diff(np.nan_to_num(counts)) > 0) for key, counts in killed.items()}
        return {key: first + (int(each[-1]) + 1) * self.step for key, each in rises.items() if len(each)}, warning

    def _read_peaks(
        self, owners: Sequence[Owner], since: int, last: int
    ) -> tuple[dict[_Key, list[tuple[float, float, float]]], str]:
        """Hour by hour, in parts that ask no more of Prometheus than reading usage does."""
        batch, warning = Batch(owners, _HOUR, self._client.options.selector), ""
        times, at_once = np.arange(last, since, -_HOUR)[::-1], min(max(self.reach // _DAY, 1), 7) * 24
        tables: defaultdict[_Key, Table] = defaultdict(lambda: np.zeros((2, len(times))))
        for start in range(0, len(times), at_once):
            part = slice(start, start + at_once)
            span = int(times[part][0]), int(times[part][-1])
            for row, expression in ((0, _BUSIEST_HOUR), (1, MEMORY), (1, _KILLED_WITH)):
                values, other = self._ask(_highest(batch, expression, by_pod=False), batch, *span)
                warning = max(warning, other, self._leave_out_leaks(batch, values, *span) if row else "")
                for key, amounts in values.items():
                    tables[key][row, part] = np.fmax(tables[key][row, part], amounts)
        starts = np.flatnonzero(np.diff(times // _DAY, prepend=0))
        days = {key: np.maximum.reduceat(each, starts, axis=1).tolist() for key, each in tables.items()}
        dates = times[starts].tolist()
        return {key: [day for day in zip(dates, *each, strict=True) if day[2]] for key, each in days.items()}, warning

    def _leave_out_leaks(self, batch: Batch, used: _Values, first: int, last: int) -> str:
        """Lowers what one replica alone has used. Returns Prometheus's warning, if any. The dear query is rare."""
        bounds = {(at, name): most for at, owner in enumerate(batch.owners) for name, most in owner.leaks_from}
        beyond = [key for key in used.keys() & bounds.keys() if (used[key] > bounds[key]).any()]
        if not beyond:
            return ""
        positions = sorted({position for position, _ in beyond})
        few = Batch([batch.owners[each] for each in positions], batch.step, self._client.options.selector)
        each = few.once_by_pod(MEMORY)
        enough = f"count {BY_CONTAINER} {each} >= {REPLICAS_TO_TELL_A_LEAK}"
        query = f"min {BY_CONTAINER} (topk {BY_CONTAINER} (2, {each})) and {enough}"
        next_highest, warning = self._ask(query, few, first, last)
        for key in beyond:
            others = next_highest.get((positions.index(key[0]), key[1]), np.nan)
            most = np.maximum(LEAK_RATIO * others, bounds[key])
            np.copyto(used[key], most, where=used[key] > most)
        return warning

    def _spans(self, tables: _Values) -> list[slice]:
        """The stretches of steps in which something starts up."""
        steps = np.flatnonzero(sum(table[4] for table in tables.values()))
        runs = np.split(steps, np.flatnonzero(np.diff(steps) * self.step > _SECONDS_BETWEEN_SPANS) + 1)
        return [slice(each[0], each[-1] + 1) for each in runs if len(each)]

    def _leave_out_start_ups(self, owners: Sequence[Owner], tables: _Values, span: slice, by_pod: bool) -> str:
        """Where a replica starts up beside others, puts in the CPU of those. Returns Prometheus's warning, if any.

        These queries are dear, so they cover only the owners and the time that need them.
        """
        parts = {key: table[:, span] for key, table in tables.items() if table[4, span].any()}
        positions = sorted({position for position, _ in parts})
        batch = self._batch([owners[each] for each in positions])
        first, last = (int(each) for each in next(iter(parts.values()))[0, [0, -1]])
        cores, warning = self._ask(_busy_cpu(batch, past_start_up(CPU), by_pod), batch, first, last)
        shares: _Values = {}
        if cores and any(each[3].any() for each in parts.values()):
            shares, other = self._ask(_throttling(batch, past_start_up(_THROTTLED), by_pod), batch, first, last)
            warning = warning or other
        for (position, container), part in parts.items():
            if (key := (positions.index(position), container)) in cores:
                beside = (part[4] > 0) & (cores[key] >= 0)
                part[1, beside], part[4, beside] = cores[key][beside], 0
                part[3, beside] = np.nan_to_num(shares[key][beside]).clip(max=1) if key in shares else 0
        return warning

    def _batch(self, owners: Sequence[Owner]) -> Batch:
        return Batch(owners, self.step, self._client.options.selector)

    def _ask(self, query: str, batch: Batch, first: int, last: int) -> tuple[_Values, str]:
        answer, steps = self._client.query_range(query, first, last, batch.step), (last - first) // batch.step + 1
        values: _Values = {}
        for labels, times, amounts in answer.series:
            positions = ((times - first) / batch.step).round().astype(int)
            usable = np.isfinite(amounts) & (positions >= 0) & (positions < steps)
            positions, amounts = positions[usable], amounts[usable]
            for owner in batch.positions_of(labels):
                highest = values.setdefault((owner, labels["container"]), np.full(steps, np.nan))
                highest[positions] = np.fmax(highest[positions], amounts)
        return values, answer.warning


def has_many_replicas(owner: Owner) -> bool:
    """Such owners need a dearer query, so they are best read apart from the others."""
    return len(owner.pod_names) > FEW_REPLICAS


def _highest(batch: Batch, expression: str, by_pod: bool) -> str:
    return batch.by_pod(expression) if by_pod else f"max {BY_CONTAINER} {batch.by_workload(expression)}"


def _throttling(batch: Batch, expression: str, by_pod: bool) -> str:
    if by_pod or not any(map(has_many_replicas, batch.owners)):
        return f"{_highest(batch, expression, by_pod)} > 0"
    return f"quantile {BY_CONTAINER} (0.9, {batch.once_by_pod(expression)}) > 0"


def _busy_cpu(batch: Batch, expression: str, by_pod: bool) -> str:
    """As `busy_replica` has it."""
    if by_pod or not any(map(has_many_replicas, batch.owners)):
        return _highest(batch, expression, by_pod)
    each = batch.once_by_pod(expression)
    few = f"max {BY_CONTAINER} {each} and count {BY_CONTAINER} {each} <= {FEW_REPLICAS}"
    return f"({few}) or quantile {BY_CONTAINER} (0.9, {each})"
