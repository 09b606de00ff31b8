"""The bridge's gauges. They are read from its latest plans at each scrape, so a deleted VPA leaves no series behind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from activities.key import Key
from podfit.api.meta import Ref
from podfit.api.records.state import Change
from podfit.rules.model.plan import Tally
from podfit.rules.model.reasons import EXEMPT, SATISFIED
from podfit.rules.savings.account import Account

_SETTLED = SATISFIED | EXEMPT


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
        pods = GaugeMetricFamily("podfit_pods", "Pods under a VPA, by reason", labels=["kind", "reason"])
        vpas = GaugeMetricFamily("podfit_vpas", "VPAs that have a pod with this reason", labels=["kind", "reason"])
        for labels, count in pod_counts.items():
            pods.add_metric(labels, count)
            vpas.add_metric(labels, vpa_counts[labels])

        # A total order, so that the same series are kept from one scrape to the next.
        rows.sort(key=lambda row: (row[1] in _SETTLED, row[0].namespace, row[0].name, row[0].kind, row[1]))
        named = GaugeMetricFamily(
            "podfit_vpa_pods", "One VPA's pods, by reason", labels=["kind", "vpa_namespace", "vpa_name", "reason"]
        )
        for key, reason, count in rows[: self.most_series]:
            named.add_metric((key.kind, key.namespace, key.name, reason), count)
        omitted = max(len(rows) - self.most_series, 0)
        yield from (pods, vpas, named)
        yield GaugeMetricFamily("podfit_vpa_pods_omitted", "Series left out of podfit_vpa_pods", omitted)


class VpaSavings(NamedTuple):
    workload: Ref
    account: Account
    history: Sequence[Change]


@dataclass(frozen=True, eq=False)
class SavingsGauges(Collector):
    """What `podfit savings` and `podfit history` show."""

    savings: Sequence[Mapping[Key, VpaSavings]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # A workload that has two VPAs counts once.
        accounts: dict[str, dict[tuple[str, ...], Account]] = defaultdict(dict)
        counts, latest = Counter[tuple[str, str]](), dict[tuple[str, str], int]()
        for key, (workload, account, history) in (item for each in self.savings for item in each.items()):
            accounts[key.namespace][workload[1:]] = account
            for change in history:
                labels = key.namespace, str(change.outcome)
                counts[labels] += 1
                latest[labels] = max(latest.get(labels, 0), change.at)

        by_sum, by_outcome = ("vpa_namespace", "of"), ("vpa_namespace", "outcome")
        cores = GaugeMetricFamily("podfit_requests_cpu_cores", "CPU requests of pods under a VPA", labels=by_sum)
        memory = GaugeMetricFamily("podfit_requests_memory_bytes", "Their memory requests", labels=by_sum)
        for namespace, by_workload in accounts.items():
            total = Account.total(by_workload.values())
            for name, requests in {"templates": total.templates, "pods": total.now, "growth": total.added}.items():
                cores.add_metric((namespace, name), requests.cpu / 1000)
                memory.add_metric((namespace, name), requests.memory)
        changes = GaugeMetricFamily("podfit_recorded_changes", "Changes that VPAs have on record", labels=by_outcome)
        last = GaugeMetricFamily("podfit_last_change_timestamp_seconds", "When the latest ended", labels=by_outcome)
        for labels, count in counts.items():
            changes.add_metric(labels, count)
            last.add_metric(labels, latest[labels])
        yield from (cores, memory, changes, last)
