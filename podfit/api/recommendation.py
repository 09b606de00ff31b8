"""VerticalPodAutoscalerRecommendation, `v1alpha1`."""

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
