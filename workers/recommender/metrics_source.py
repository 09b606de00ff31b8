"""Feeds the histories from the metrics API."""

import asyncio
from collections.abc import Sequence

from podfit.api.sample import WARM_UP_SECONDS
from podfit.api.times import format_duration
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.advice.advisor import Advisor, Trouble
from podfit.rules.advice.containers import WorkloadContainer
from podfit.rules.advice.entry import Doubt
from podfit.usage.metrics_api import STALE_SECONDS, Snapshot, read_snapshot

_WARM_UP_ROUNDS = 3


class MetricsSource:
    def __init__(self, kube: KubeClient, interval: float) -> None:
        self._kube, self._interval = kube, interval
        self._warm_up = min(_WARM_UP_ROUNDS * interval, WARM_UP_SECONDS)
        self._read_at = 0.0
        self.problem = ""

    async def feed(self, advisors: Sequence[Advisor], now: float) -> None:
        # A sample stands for the time since the last, unless rounds were missed.
        elapsed, self._read_at = now - self._read_at, now
        seconds = elapsed if 0 < elapsed < 2 * self._interval else self._interval
        try:
            namespaces = {each.advised.vpa.namespace for each in advisors if each.workload.has_pods}
            snapshot, self.problem = await read_snapshot(self._kube, namespaces, now, self._warm_up), ""
        except PodfitError as error:
            snapshot, self.problem = Snapshot([], now), str(error)
        for advisor in advisors:
            trouble, namespace = None, advisor.advised.vpa.namespace
            for container in advisor.workload.containers:
                if container.replicas:
                    sample = snapshot.sample(
                        namespace, container.name, container.replicas, seconds, container.leaks_from
                    )
                    advisor.observe(container, sample)
                    if not (sample and sample.whole) and advisor.advised.resources_of(container.name):
                        trouble = trouble or self._trouble(snapshot, namespace, container, partial=sample is not None)
            advisor.end_round(trouble, now)
            await asyncio.sleep(0)

    def _trouble(self, snapshot: Snapshot, namespace: str, container: WorkloadContainer, *, partial: bool) -> Trouble:
        if self.problem:
            return Trouble(Doubt.UNAVAILABLE, self.problem)
        if snapshot.is_stale(namespace, container.replicas):
            age = format_duration(STALE_SECONDS)
            return Trouble(Doubt.STALE, f"the metrics API's usage of container {container.name} is over {age} old")
        if partial:
            return Trouble(Doubt.PARTIAL, f"the metrics API lacks some replicas of container {container.name}")
        return Trouble(Doubt.MISSING, f"the metrics API has no usage of container {container.name}")
