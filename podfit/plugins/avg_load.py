"""Katalyst's recommender: a container's CPU request is its mean load."""

from collections import defaultdict

from podfit.api.quantity import Quantity
from podfit.api.recommendation import ContainerRecommendation, RecommendationSpec, RecommendedResources
from podfit.api.spd import SpdStatus
from podfit.api.times import duration_nanos
from podfit.plugins.interfaces import CannotRecommend, Recommender, Subject

_LOAD = "pod_cpu_load_1min"


class AvgLoadToCpuRequest(Recommender):
    def recommend(self, subject: Subject) -> RecommendationSpec:
        for entry in (subject.profile.spd.status or SpdStatus()).agg_metrics or ():
            samples = defaultdict(list)
            for item in (entry.items or ()) if entry.aggregator == "avg" else ():
                window = duration_nanos(item.window)
                for container in item.containers:
                    if window > 0 and _LOAD in container.usage:
                        samples[container.name].append((container.usage[_LOAD], window))
            if samples:
                containers = [_request(name, samples[name]) for name in sorted(samples)]
                return RecommendationSpec(container_recommendations=containers)
        raise CannotRecommend(
            "NoUsageData", f"SPD {subject.profile.name} has no avg entry with {_LOAD} in status.aggMetrics"
        )


def _request(container: str, samples: list[tuple[Quantity, int]]) -> ContainerRecommendation:
    mean_nanos = sum(load.nanos * window for load, window in samples) // sum(window for _, window in samples)
    cpu = Quantity.from_millis(mean_nanos // 10**6)
    return ContainerRecommendation(container_name=container, requests=RecommendedResources(resources={"cpu": cpu}))
