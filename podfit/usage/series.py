"""Usage from cAdvisor's series in Prometheus, which knows the past too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from podfit.api.sample import FEW_REPLICAS, Sample, has_start_up, sample_from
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
# Start-ups that lie closer are asked about in one query.
_SECONDS_BETWEEN_SPANS = 12 * 3600

Table = NDArray[np.float64]
# By an owner's position and a container's name, the value at each step, or NaN.
_Values = dict[tuple[int, str], Table]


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
        times, tables = np.arange(first, last + 1, self.step), {}
        none = np.zeros(len(times))
        for key in (each for each in cores.keys() & used.keys() if not census.mixed[each[0]]):
            share = np.nan_to_num(shares.get(key, none)).clip(max=1)
            start_up = np.nan_to_num(starts.get(key, none)) * has_start_up(owners[key[0]].kind)
            tables[key] = np.array([times, cores[key], used[key], share, start_up > 0, start_up])
        warnings += tuple(self._leave_out_start_ups(owners, tables, span, by_pod) for span in self._spans(tables))
        containers: list[dict[str, Series]] = [{} for _ in owners]
        for key, table in tables.items():
            count = census.replicas.get(key, 0)
            containers[key[0]][key[1]] = Series(table[:, (table[1] >= 0) & (table[2] > 0)], count)
        return Reading(containers, census.mixed, max(census.warning, *warnings))

    def read_kills(self, owners: Sequence[Owner], first: int, last: int) -> tuple[list[dict[str, int]], str]:
        """For each owner and container, when one more of its pods last began to show an OOM kill; and any warning."""
        batch = self._batch(owners)
        killed, warning = self._ask(f"sum {BY_CONTAINER} {batch.once_by_pod(_LAST_RUN_KILLED)}", batch, first, last)
        kills: list[dict[str, int]] = [{} for _ in owners]
        for (position, container), counts in killed.items():
            if len(rises := np.flatnonzero(np.diff(np.nan_to_num(counts)) > 0)):
                kills[position][container] = first + (int(rises[-1]) + 1) * self.step
        return kills, warning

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
        answer, steps = self._client.query_range(query, first, last, self.step), (last - first) // self.step + 1
        values: _Values = {}
        for labels, times, amounts in answer.series:
            positions = ((times - first) / self.step).round().astype(int)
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
