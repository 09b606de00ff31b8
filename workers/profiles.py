"""The workflows and activities of service profiles and recommendations."""

from collections.abc import Callable
from typing import Any

from activities.node_cache import NodeCacheSteps
from activities.recommendation import RecommendationSteps
from activities.spd import SpdSteps
from workers.runtime.connection import Runtime
from workers.runtime.settings import Settings
from workflows.node_cache import NodeCacheWorkflow
from workflows.spd import SpdWorkflow

WORKFLOWS: list[type] = [SpdWorkflow, NodeCacheWorkflow]


def profile_activities(runtime: Runtime, settings: Settings) -> list[Callable[..., Any]]:
    kube, informers, options = runtime.kube, runtime.informers, settings.spd_options()
    spd = SpdSteps(kube, informers, options)
    return [
        spd.sync_spd,
        spd.annotate_pods,
        spd.delete_spd,
        NodeCacheSteps(kube, informers, options).sync_node_cache,
        RecommendationSteps(kube, informers).sync_recommendation,
    ]
