"""VerticalPodAutoscalerRecommendation, `v1alpha1`, and the advice from a recommender that goes into one."""

from podfit.api.base import ApiModel, Condition, ResourceList


class RecommendedResources(ApiModel):
    resources: ResourceList | None = None


class ContainerRecommendation(ApiModel):
    container_name: str
    requests: RecommendedResources | None = None
    limits: RecommendedResources | None = None


class PodRecommendation(ApiModel):
    pod_name: str
    container_recommendations: list[ContainerRecommendation] | None = None


class RecommendationSpec(ApiModel):
    container_recommendations: list[ContainerRecommendation] | None = None
    pod_recommendations: list[PodRecommendation] | None = None
    """Sizes for single pods. They replace the container-level ones."""


class RecommendationStatus(RecommendationSpec):
    """The targets that the VPA took, after cropping by its policy."""

    conditions: list[Condition] | None = None


class Recommendation(ApiModel):
    """Sizes proposed to the KatalystVerticalPodAutoscaler that owns this object."""

    spec: RecommendationSpec | None = None
    status: RecommendationStatus | None = None


class Advice(ApiModel):
    """What a recommender says about one VPA. It travels in a signal."""

    vpa_uid: str
    recommender: str
    """Advice counts only while the VPA names this recommender."""
    at: float
    """Seconds since the epoch. The newest advice wins."""
    spec: RecommendationSpec | None = None
    """None leaves the recommendation as it is."""
    reason: str = ""
    """Empty when podfit does not run this recommender, which takes the condition off the VPA."""
    message: str = ""
