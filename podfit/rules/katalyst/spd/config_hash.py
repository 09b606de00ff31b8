"""The hash that tells Katalyst's node agents to fetch an SPD again, computed as Katalyst v0.5.3 does."""

import hashlib
from collections.abc import Mapping

from podfit.api.base import Json
from podfit.api.spd import AggregatedMetrics, Indicator, MetricsItem, Spd, SpdSpec, SpdStatus
from podfit.api.times import duration_nanos, duration_text, format_time, parse_time
from podfit.rules.katalyst.go_json import Float32, encode, sorted_keys
from podfit.rules.katalyst.spd.baseline import SENTINEL_ANNOTATIONS


def config_hash(spd: Spd, spd_annotations: Mapping[str, str]) -> str:
    return hashlib.sha256(hashed_text(spd, spd_annotations).encode()).hexdigest()[:12]


def hashed_text(spd: Spd, spd_annotations: Mapping[str, str]) -> str:
    """The order of keys below is that of Katalyst's structs, and is part of the hash."""
    sentinels = {key: spd_annotations[key] for key in SENTINEL_ANNOTATIONS if key in spd_annotations}
    metadata = {"creationTimestamp": None, **_optional(annotations=sentinels)}
    status = _status(spd.status or SpdStatus())
    return encode({"metadata": metadata, "spec": _spec(spd.spec), "status": status})


def _spec(spec: SpdSpec) -> Json:
    target = spec.target_ref
    extended = [
        {
            "name": indicator.name,
            **_optional(baselinePercent=indicator.baseline_percent),
            "indicators": sorted_keys(indicator.indicators),
        }
        for indicator in spec.extended_indicator or ()
    ]
    return _optional(
        targetRef={"kind": target.kind, "name": target.name, **_optional(apiVersion=target.api_version)},
        baselinePercent=spec.baseline_percent,
        extendedIndicator=extended,
        businessIndicator=[_indicator(indicator) for indicator in spec.business_indicator or ()],
        systemIndicator=[_indicator(indicator) for indicator in spec.system_indicator or ()],
    )


def _indicator(indicator: Indicator) -> Json:
    thresholds = [
        {"indicatorLevel": threshold.indicator_level, "value": Float32(threshold.value)}
        for threshold in indicator.indicators or ()
    ]
    return {"name": indicator.name, **_optional(indicators=thresholds)}


def _status(status: SpdStatus) -> Json:
    business = [
        {"name": entry.name, **_optional(current=None if entry.current is None else Float32(entry.current))}
        for entry in status.business_status or ()
    ]
    metrics = [_metrics(entry) for entry in status.agg_metrics or ()]
    return _optional(aggMetrics=metrics, businessStatus=business)


def _metrics(entry: AggregatedMetrics) -> Json:
    items = [_item(item) for item in entry.items or ()]
    return _optional(aggregator=entry.aggregator, scope=entry.scope, items=items)


def _item(item: MetricsItem) -> Json:
    containers = [
        {"name": container.name, "usage": {key: str(container.usage[key]) for key in sorted(container.usage)}}
        for container in item.containers
    ]
    return {
        **_optional(kind=item.kind, apiVersion=item.api_version),
        "metadata": {"creationTimestamp": None},
        **_optional(annotations=sorted_keys(item.annotations)),
        "timestamp": format_time(parse_time(item.timestamp)),
        "window": duration_text(duration_nanos(item.window)),
        "containers": containers,
    }


def _optional(**fields: object) -> Json:
    """Go's `omitempty`, with numbers held by pointer: a zero that is set is kept."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
