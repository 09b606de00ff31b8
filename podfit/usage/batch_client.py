"""Asks Prometheus about one batch of workloads, and gives the answers as arrays by owner and container. It blocks."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from podfit.usage.census import Census, cluster_of
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import BY_CORE, Batch

Table = NDArray[np.float64]
Key = tuple[int, str]
"""An owner's position and a container's name."""
Values = dict[Key, Table]
"""The value at each step, or NaN."""
HOUR, DAY = 3600, 86400


class BatchClient:
    def __init__(self, client: PrometheusClient, census: Census, positions: Iterable[int]) -> None:
        """It leaves out the owners at other positions. The census is told of each answer's clusters and warning."""
        self._client, self._census, self.owners = client, census, {each: census.owners[each] for each in positions}
        self.step = int(client.options.step.total_seconds())
        self.reach = int(client.options.history / client.options.step) * self.step
        self._by_core = False

    def look_for_cores(self, since: int, last: int) -> None:
        """Adding up a series for each core is dear, and few clusters have them."""
        first = last - (last - since) // HOUR * HOUR
        self._by_core = bool(self.ask(lambda batch: batch.highest(BY_CORE), first, last, step=HOUR))

    def ask(
        self, query: Callable[[Batch], str], first: int, last: int, *, step: int = 0, only: Iterable[int] | None = None
    ) -> Values:
        """Where an owner's container has several series, the highest."""
        positions, step = sorted(set(self.owners if only is None else only)), step or self.step
        if not positions:
            return {}
        batch = Batch([self.owners[each] for each in positions], step, self._client.options.selector, self._by_core)
        answer, steps = self._client.query_range(query(batch), first, last, step), (last - first) // step + 1
        self._census.warning = self._census.warning or answer.warning
        values: Values = {}
        for labels, times, amounts in answer.series:
            places = ((times - first) / step).round().astype(int)
            usable = np.isfinite(amounts) & (places >= 0) & (places < steps)
            places, amounts = places[usable], amounts[usable]
            for position in (positions[each] for each in batch.positions_of(labels)):
                self._census.clusters[position].add(cluster_of(labels))
                highest = values.setdefault((position, labels["container"]), np.full(steps, np.nan))
                highest[places] = np.fmax(highest[places], amounts)
        return values
