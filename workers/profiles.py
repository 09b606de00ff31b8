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
    kube, mirror, options = runtime.kube, runtime.mirror, settings.spd_options()
    spd = SpdSteps(kube, mirror, options)
    return [
        spd.sync_spd,
        spd.annotate_pods,
        spd.delete_spd,
        NodeCacheSteps(kube, mirror, options).sync_node_cache,
        RecommendationSteps(kube, mirror).sync_recommendation,
    ]
