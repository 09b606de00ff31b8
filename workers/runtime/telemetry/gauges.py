"""Gauges that are read from live state at each scrape, so a deleted object leaves no series behind."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from activities.key import Key
from podfit.kube.informers import Informers
from podfit.rules.model.plan import Tally
from podfit.rules.model.reasons import EXEMPT, SATISFIED

_SETTLED = SATISFIED | EXEMPT


@dataclass(frozen=True, eq=False)
class Flag(Collector):
    name: str
    description: str
    is_set: Callable[[], bool]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(self.name, self.description, self.is_set())


@dataclass(frozen=True, eq=False)
class WatchGauges(Collector):
    informers: Informers

    def collect(self) -> Iterator[GaugeMetricFamily]:
        healthy = _gauge("podfit_watch_healthy", "1 unless the watch is broken", "resource")
        silence = _gauge("podfit_watch_silence_seconds", "Since the API server last answered the watch", "resource")
        for informer in self.informers.informers:
            resource = [informer.source.kind.full_name]
            healthy.add_metric(resource, informer.healthy)
            silence.add_metric(resource, time.time() - informer.heard_at)
        yield from (healthy, silence)


@dataclass(frozen=True, eq=False)
class PodGauges(Collector):
    """The totals are always whole. The series that name a VPA are capped, and settled pods give way first."""

    tallies: Sequence[Mapping[Key, Tally]]
    most_series: int = 5000

    def collect(self) -> Iterator[GaugeMetricFamily]:
        rows = [
            (key, reason, count.pods)
            for by_vpa in self.tallies
            for key, tally in by_vpa.items()
            for reason, count in tally.items()
        ]
        pod_counts: Counter[tuple[str, str]] = Counter()
        vpa_counts: Counter[tuple[str, str]] = Counter()
        for key, reason, count in rows:
            pod_counts[key.kind, reason] += count
            vpa_counts[key.kind, reason] += 1
        pods = _gauge("podfit_pods", "Pods under a VPA, by reason", "kind", "reason")
        vpas = _gauge("podfit_vpas", "VPAs that have a pod with this reason", "kind", "reason")
        for labels, count in pod_counts.items():
            pods.add_metric(labels, count)
            vpas.add_metric(labels, vpa_counts[labels])

        # A total order, so that the same series are kept from one scrape to the next.
        rows.sort(key=lambda row: (row[1] in _SETTLED, row[0].namespace, row[0].name, row[0].kind, row[1]))
        named = _gauge("podfit_vpa_pods", "One VPA's pods, by reason", "kind", "vpa_namespace", "vpa_name", "reason")
        for key, reason, count in rows[: self.most_series]:
            named.add_metric((key.kind, key.namespace, key.name, reason), count)
        omitted = max(len(rows) - self.most_series, 0)
        yield from (pods, vpas, named)
        yield GaugeMetricFamily("podfit_vpa_pods_omitted", "Series left out of podfit_vpa_pods", omitted)


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, description, labels=labels)
