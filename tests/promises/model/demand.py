"""What the containers really need: by image, in a rare peak, and with a leak."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from tests.promises.model.sizes import DAY, HOUR, Field, deciding

_REMEMBERED = 35 * DAY
_PEAK_LASTS = 2 * HOUR
_MEMORY = deciding("app", "memory")


@dataclass
class Image:
    needs: dict
    to_start: int = 0
    """With less CPU than this, `app` does not get ready before its probe ends it."""


class Leak(NamedTuple):
    pod: object
    """None for every replica."""
    lasts: int
    """How many seconds a container takes to reach its limit."""


@dataclass
class Peak:
    amounts: dict
    """By limit."""
    period: int
    next_at: int
    ends_at: int | None = None


class Demand:
    def __init__(self, cluster):
        self._cluster = cluster
        first = cluster.scenario.first_size()
        fields = [deciding(name, resource) for name in cluster.scenario.containers for resource in ("cpu", "memory")]
        self.images = [Image({field: first[field] // 2 for field in fields})]
        self.leak = self.peak = None
        self.known = {}
        """By limit, the highest use in a peak of the last 35 days. Other needs are too brief for any sample."""
        self._samples = []

    def need(self, pod, field):
        if field == _MEMORY and self.leaks(pod):
            return inf
        in_peak = self.peak and self.peak.ends_at and field == _MEMORY
        return max(self.images[pod.image].needs[field], self.peak.amounts[field] if in_peak else 0)

    def leaks(self, pod):
        return self.leak is not None and self.leak.pod in (None, pod)

    def begin_peaks(self, cpu, memory, period, last_at):
        self.peak = Peak({Field("app", "cpu", "limits"): cpu, _MEMORY: memory}, period, last_at + period)
        self._sample(last_at, self.peak.amounts)

    def next_event(self):
        forgotten = self._samples[0][0] + _REMEMBERED if self._samples else inf
        return min(forgotten, (self.peak.ends_at or self.peak.next_at) if self.peak else inf)

    def tick(self):
        cluster, peak = self._cluster, self.peak
        if self.next_event() > cluster.now:
            return
        used = {}
        if peak.ends_at and peak.ends_at <= cluster.now:
            peak.ends_at = None
            cluster.tell("the peak is over")
        elif peak.next_at <= cluster.now:
            peak.ends_at, peak.next_at = cluster.now + _PEAK_LASTS, peak.next_at + peak.period
            cluster.tell("the peak begins")
            for field, amount in peak.amounts.items():
                used[field] = min(amount, max((pod.running.get(field, inf) for pod in cluster.live_pods), default=0))
        self._sample(cluster.now, used)
        cluster.kubelet.reconsider()

    def _sample(self, at, used):
        samples = [*self._samples, *((at, field, amount) for field, amount in used.items())]
        self._samples = sorted(each for each in samples if each[0] + _REMEMBERED > self._cluster.now)
        self.known = {field: amount for _, field, amount in sorted(self._samples, key=lambda each: each[2])}
        self._cluster.recommend()
