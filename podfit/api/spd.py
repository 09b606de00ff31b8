"""ServiceProfileDescriptor, `v1alpha1`: the object, what a plugin says about it, and a node's list of them."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from podfit.api.base import ApiModel, Json, ResourceList, TargetRef, Timestamp
from podfit.api.times import duration_nanos, parse_time

_FLOAT32_MAX = 3.4028235e38


# The API server stores values that fail these three checks, but no node agent could decode them.

Percent = Annotated[int, Field(ge=0, le=100, json_schema_extra={"format": "int32"})]
Aggregator = Literal["avg", "max", "sum"]

_KEYED_BY_NAME: Json = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}


def _fits_float32(value: float) -> float:
    if not abs(value) <= _FLOAT32_MAX:
        raise ValueError(f"{value!r} does not fit a 32-bit float")
    return value


def _is_duration(text: str) -> str:
    duration_nanos(text)
    return text


def _is_time(text: str) -> str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", text):
        raise ValueError(f"{text[:40]!r} is not a time such as 2025-01-31T12:00:00Z")
    parse_time(text)
    return text


Number = Annotated[float, AfterValidator(_fits_float32)]


class Threshold(ApiModel):
    indicator_level: str
    """LowerBound or UpperBound."""
    value: Number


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
    """Usage over the window that ends at the timestamp."""

    kind: str | None = None
    api_version: str | None = None
    annotations: dict[str, str] | None = None
    timestamp: Annotated[Timestamp, AfterValidator(_is_time)]
    window: Annotated[str, AfterValidator(_is_duration)]
    containers: list[ContainerUsage]


class AggregatedMetrics(ApiModel):
    aggregator: Aggregator
    scope: str | None = None
    """Who writes this entry."""
    items: list[MetricsItem] | None = None


class BusinessStatus(ApiModel):
    name: str
    current: Number | None = None


class SpdStatus(ApiModel):
    agg_metrics: list[AggregatedMetrics] | None = None
    business_status: list[BusinessStatus] | None = None


class Spd(ApiModel):
    """The service levels and the measured usage of one workload."""

    spec: SpdSpec
    status: SpdStatus | None = None


class Indicators(ApiModel):
    """Entries for an SPD's five lists. Each replaces its namesake in place, or is appended."""

    business_indicator: tuple[Indicator, ...] = ()
    system_indicator: tuple[Indicator, ...] = ()
    extended_indicator: tuple[ExtendedIndicator, ...] = ()
    business_status: tuple[BusinessStatus, ...] = ()
    agg_metrics: tuple[AggregatedMetrics, ...] = ()
    """Matched by scope and aggregator."""


class Declaration(ApiModel):
    """The names that a plugin may write in each list, or how they begin; for `agg_metrics`, the whole scopes."""

    business_indicator: tuple[str, ...] = ()
    system_indicator: tuple[str, ...] = ()
    extended_indicator: tuple[str, ...] = ()
    business_status: tuple[str, ...] = ()
    agg_metrics: tuple[str, ...] = ()


class PluginResult(ApiModel):
    plugin: str
    at: float
    """When the poll began, in seconds since the epoch. The newest result wins."""
    declaration: Declaration = Declaration()
    """Empty for a plugin that has been switched off, which removes what it wrote."""
    indicators: Indicators = Indicators()


class ConfigType(ApiModel):
    group: str
    version: str
    resource: str


class TargetConfig(ApiModel):
    config_type: ConfigType
    config_name: str
    config_namespace: str
    hash: str
    """The node's agent fetches the object again when this changes."""


class CncStatus(ApiModel):
    katalyst_custom_config_list: list[TargetConfig] | None = None
    service_profile_config_list: list[TargetConfig] | None = None
    """The ServiceProfileDescriptors of the pods on this node."""


class Cnc(ApiModel):
    """What the Katalyst agent on the node of the same name has to fetch."""

    spec: Json | None = None
    status: CncStatus | None = None
