"""podfit's public Python API: indicator plugins, which fill SPDs, and recommenders, which size pods.

Only the names exported here are stable.
"""

from podfit.api.quantity import Quantity
from podfit.api.recommendation import (
    ContainerRecommendation,
    PodRecommendation,
    RecommendationSpec,
    RecommendedResources,
)
from podfit.api.spd import (
    AggregatedMetrics,
    BusinessStatus,
    ContainerUsage,
    Declaration,
    ExtendedIndicator,
    Indicator,
    Indicators,
    MetricsItem,
    Threshold,
)
from podfit.plugins.interfaces import CannotRecommend, ContainerSize, IndicatorPlugin, Profile, Recommender, Subject

__all__ = [
    "AggregatedMetrics",
    "BusinessStatus",
    "CannotRecommend",
    "ContainerRecommendation",
    "ContainerSize",
    "ContainerUsage",
    "Declaration",
    "ExtendedIndicator",
    "Indicator",
    "IndicatorPlugin",
    "Indicators",
    "MetricsItem",
    "PodRecommendation",
    "Profile",
    "Quantity",
    "RecommendationSpec",
    "RecommendedResources",
    "Recommender",
    "Subject",
    "Threshold",
]
