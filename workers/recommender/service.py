"""Starts the recommender, alone or inside `podfit run`."""

import logging
from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podfit.api import kinds
from podfit.usage.prometheus import PrometheusClient
from workers.recommender.election import Election
from workers.recommender.rounds import Rounds
from workers.recommender.served import ServedVpas
from workers.runtime.connection import Runtime, served_flavors
from workers.runtime.process import Process
from workers.runtime.settings.recommender import RecommenderSettings

_log = logging.getLogger(__name__)


class Recommender(Collector):
    def __init__(self, process: Process, runtime: Runtime, settings: RecommenderSettings) -> None:
        """Before the informers run, which must watch pods."""
        self._process, self._runtime, self._settings = process, runtime, settings
        self._prometheus = PrometheusClient(settings.prometheus_options()) if settings.prometheus_url else None
        self._served = ServedVpas(runtime.informers, served_flavors(settings), settings.recommender_name)
        self._election = Election(runtime.kube, settings.lease_namespace, settings.recommender_lease())
        self._doubts: Callable[[], Mapping[str, int]] = dict
        process.metrics.register(self)
        process.resources.push_async_callback(self._election.resign)

    async def run(self) -> None:
        # A cluster in which no VPA asks for it pays nothing, not even a Lease.
        await self._served.any.wait()
        await self._election.run(self._lead)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("podfit_recommender_leader", "1 while this process leads", self._election.leading)
        yield GaugeMetricFamily("podfit_recommender_vpas", "VPAs that ask for this recommender", len(self._served.vpas))
        doubts = GaugeMetricFamily("podfit_recommender_doubts", "The leader's VPAs, by doubt", labels=["reason"])
        for reason, count in {"None": 0, **self._doubts()}.items():
            doubts.add_metric([reason], count)
        yield doubts

    async def _lead(self) -> None:
        rounds = Rounds(self._runtime, self._served, self._settings, self._prometheus)
        self._doubts = rounds.doubts
        try:
            await rounds.run(lambda: self._election.leading)
        finally:
            self._doubts = dict


async def serve(process: Process, settings: RecommenderSettings) -> None:
    runtime = await Runtime.connect(settings, dry_run=settings.dry_run)
    process.resources.push_async_callback(runtime.kube.close)
    informers = runtime.informers
    informers.watch(kinds.POD)
    recommender = Recommender(process, runtime, settings)

    await process.fill(informers)
    process.not_ready = informers.broken_watches
    process.spawn(recommender.run())
    source = "Prometheus" if settings.prometheus_url else "the metrics API"
    _log.info("recommending for %s as %s, from %s", runtime.kube.server, settings.recommender_name, source)
