"""Asks Prometheus about one batch of workloads, and gives the answers as arrays by owner and container. It blocks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from podfit.usage.origins import Origins, cluster_of
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import BY_CORE, Batch

Table = NDArray[np.float64]
Key = tuple[int, str]
"""An owner's position and a container's name."""
Values = dict[Key, Table]
"""The value at each step, or NaN."""
HOUR, DAY = 3600, 86400


class BatchClient:
    def __init__(self, client: PrometheusClient, origins: Origins, positions: Iterable[int]) -> None:
        """It leaves out the owners at other positions. Each answer adds its clusters and warning to `origins`."""
        self._client, self._origins, self.owners = client, origins, {each: origins.owners[each] for each in positions}
        self.step, self.reach = client.step, client.reach
        self._by_core = False

    def look_for_cores(self, since: int, last: int) -> None:
        """Adding up a series for each core is dear, and few clusters have them."""
        first = last - (last - since) // HOUR * HOUR
        self._by_core = bool(self.ask(lambda batch: batch.highest(BY_CORE), first, last, step=HOUR))

    def ask(
        self, query: Callable[[Batch], str], first: int, last: int, *, step: int = 0, only: Iterable[int] | None = None
    ) -> Values:
        """Where an owner's container has several series, the highest."""
        step, values = step or self.step, dict[Key, Table]()
        for key, _, places, amounts in self._points(query, first, last, step, only):
            highest = values.setdefault(key, np.full((last - first) // step + 1, np.nan))
            highest[places] = np.fmax(highest[places], amounts)
        return values

    def ask_top(
        self, count: int, query: Callable[[Batch], str], first: int, last: int, *, step: int, only: Iterable[int]
    ) -> Values:
        """A row for each of the highest pods at each step, in falling order. Where there are too few, 0."""
        steps, values = (last - first) // step + 1, dict[Key, Table]()
        points = sorted(self._points(query, first, last, step, only), key=itemgetter(0, 1))
        for (key, _), parts in groupby(points, itemgetter(0, 1)):
            pod = np.zeros(steps)
            for *_, places, amounts in parts:
                pod[places] = np.maximum(pod[places], amounts)
            for row in values.setdefault(key, np.zeros((count, steps))):
                row[:], pod = np.maximum(row, pod), np.minimum(row, pod)
        return values

    def _points(
        self, query: Callable[[Batch], str], first: int, last: int, step: int, only: Iterable[int] | None
    ) -> Iterator[tuple[Key, str, NDArray[np.int_], Table]]:
        """Of each series, its container, its pod if it has one, and the steps that have a value, with those."""
        positions = sorted(set(self.owners if only is None else only))
        if not positions:
            return
        batch = Batch([self.owners[each] for each in positions], step, self._client.options.selector, self._by_core)
        answer = self._client.query_range(query(batch), first, last, step)
        self._origins.warning = self._origins.warning or answer.warning
        for labels, times, amounts in answer.series:
            places = ((times - first) / step).round().astype(int)
            usable = np.isfinite(amounts) & (places >= 0) & (places <= (last - first) // step)
            for position in (positions[each] for each in batch.positions_of(labels)):
                self._origins.clusters[position].add(cluster_of(labels))
                yield (position, labels["container"]), labels.get("pod", ""), places[usable], amounts[usable]
