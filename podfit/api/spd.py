"""ServiceProfileDescriptor, `v1alpha1`."""

from typing import Annotated, Literal

from pydantic import Field

from podfit.api.base import ApiModel, Json, ResourceList, TargetRef, Timestamp

Percent = Annotated[int, Field(ge=0, le=100, json_schema_extra={"format": "int32"})]
Aggregator = Literal["avg", "max", "sum"]

_KEYED_BY_NAME: Json = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}


class Threshold(ApiModel):
    indicator_level: str
    """LowerBound or UpperBound."""
    value: float


class Indicator(ApiModel):
    name: str
    indicators: list[Threshold] | None = None


class ExtendedIndicator(ApiModel):
    name: str
    baseline_percent: Percent | None = None
    indicators: Json | None = None


class SpdSpec(ApiModel):
    target_ref: TargetRef
    baseline_percent: Percent | None = None
    """The oldest share of the pods, which node agents leave untuned as a control group."""
    extended_indicator: list[ExtendedIndicator] | None = Field(None, json_schema_extra=_KEYED_BY_NAME)
    business_indicator: list[Indicator] | None = Field(None, json_schema_extra=_KEYED_BY_NAME)
    system_indicator: list[Indicator] | None = Field(None, json_schema_extra=_KEYED_BY_NAME)


class ContainerUsage(ApiModel):
    name: str
    usage: ResourceList


class MetricsItem(ApiModel):
    """Usage over the window that starts at the timestamp."""

    kind: str | None = None
    api_version: str | None = None
    annotations: dict[str, str] | None = None
    timestamp: Timestamp
    window: str
    containers: list[ContainerUsage]


class AggregatedMetrics(ApiModel):
    aggregator: Aggregator
    scope: str | None = None
    """Who writes this entry."""
    items: list[MetricsItem] | None = None


class BusinessStatus(ApiModel):
    name: str
    current: float | None = None


class SpdStatus(ApiModel):
    agg_metrics: list[AggregatedMetrics] | None = None
    business_status: list[BusinessStatus] | None = None


class Spd(ApiModel):
    """The service levels and the measured usage of one workload."""

    spec: SpdSpec
    status: SpdStatus | None = None
