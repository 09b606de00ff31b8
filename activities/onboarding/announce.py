"""Publishes an event on the workload about what `keep_vpa` did."""

from dataclasses import dataclass

from temporalio import activity

from activities.key import Key
from activities.onboarding.keep_vpa import OnboardingResult, watched_workload
from podfit import metrics
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient
from podfit.kube.events import About, Event, publish


@activity.defn(name="announce")
@dataclass
class Announce:
    kube: KubeClient
    state: ClusterState

    async def __call__(self, key: Key, result: OnboardingResult) -> None:
        kind, ref = watched_workload(key, self.state)
        about = About(kind, key.namespace, ref.name, result.workload_uid)
        if await publish(self.kube, Event(about, result.reason, result.message, result.occasion, result.warning)):
            metrics.notices.add(1, {"reason": result.reason})
