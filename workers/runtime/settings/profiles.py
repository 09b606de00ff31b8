"""Service profiles, plugins and recommenders. Katalyst's flags keep their names."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from podfit.api.base import group_of
from podfit.api.selector import parse_selector
from podfit.kube.discovery import parse_resource
from podfit.rules.katalyst.spd.options import QOS_LEVELS, SpdOptions
from podfit.usage.options import PrometheusOptions
from workers.runtime.settings.base import CommaList, Duration, parsed_by
from workers.runtime.settings.prometheus import PrometheusSettings


def full_names(resources: tuple[str, ...]) -> frozenset[str]:
    """`deployments.v1.apps` as `deployments.apps`, since the version makes no other kind."""
    return frozenset(f"{plural}.{group_of(version)}".rstrip(".") for version, plural in map(parse_resource, resources))


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise ValueError(f"{text!r} is not a pair such as key=value")
    return key, value


def _level_percent(text: str) -> tuple[str, int]:
    level, percent = _pair(text)
    if level not in QOS_LEVELS:
        raise ValueError(f"{level!r} is not one of {', '.join(QOS_LEVELS)}")
    if not re.fullmatch(r"100|[0-9]{1,2}", percent):
        raise ValueError(f"{percent!r} is not a percentage from 0 to 100")
    return level, int(percent)


_Pairs = Annotated[CommaList, parsed_by(_pair)]
_Selector = Annotated[str, parsed_by(parse_selector)]


class ProfileSettings(PrometheusSettings):
    spd_workload_resources: Annotated[CommaList, parsed_by(parse_resource)] = ()
    """The kinds that can have an SPD, such as deployments.v1.apps. By default, all that are watched."""
    spd_workload_explicit_checking: bool = False
    """Ignore the enable annotation, and give an SPD to each workload that passes the --spd-workload rules."""
    spd_workload_namespaces: CommaList = ()
    """With explicit checking, the allowed namespaces."""
    spd_workload_anti_namespaces: CommaList = ()
    """With explicit checking, the barred namespaces."""
    spd_workload_anno_selector: _Selector = ""
    """With explicit checking, a selector over a workload's annotations."""
    spd_workload_label_selector: _Selector = ""
    """With explicit checking, a selector over a workload's labels."""
    spd_qos_baseline_percent: Annotated[CommaList, parsed_by(_level_percent)] = ()
    """A new SPD's baselinePercent by QoS level, such as shared_cores=10. Otherwise it is 100."""
    pod_annotation_qos_level_shared_selector: _Pairs = ()
    """Annotations of a pod template, as key=value, that mean shared_cores."""
    pod_annotation_qos_level_dedicated_selector: _Pairs = ()
    """Annotations of a pod template that mean dedicated_cores."""
    pod_annotation_qos_level_reclaimed_selector: _Pairs = ()
    """Annotations of a pod template that mean reclaimed_cores."""
    pod_annotation_qos_level_system_selector: _Pairs = ()
    """Annotations of a pod template that mean system_cores."""
    spd_enable_cnc_cache: bool = True
    """List each node's SPDs in its CustomNodeConfig. Off empties the lists."""
    spd_indicator_plugins: CommaList = ()
    """The indicator plugins to run."""
    spd_resync_period: Duration = 0
    """How often the bridge looks at each SPD in its cache, if that should be sooner than --resync-period."""
    resource_recommend_resync_vpa_period: Duration = Field(30, gt=0)
    """How often each recommender is asked about each of its VPAs."""

    prometheus_interval: Duration = Field(PrometheusOptions.interval.total_seconds(), gt=0)
    """The pause between the prometheus plugin's polls."""
    prometheus_tolerance: float = Field(PrometheusOptions.tolerance, ge=0)
    """The relative change in usage that is worth a write to the SPD."""

    def spd_options(self) -> SpdOptions:
        selectors = (
            self.pod_annotation_qos_level_shared_selector,
            self.pod_annotation_qos_level_dedicated_selector,
            self.pod_annotation_qos_level_reclaimed_selector,
            self.pod_annotation_qos_level_system_selector,
        )
        return SpdOptions(
            workload_resources=full_names(self.spd_workload_resources),
            explicit_checking=self.spd_workload_explicit_checking,
            namespaces=frozenset(self.spd_workload_namespaces),
            anti_namespaces=frozenset(self.spd_workload_anti_namespaces),
            annotation_selector=self.spd_workload_anno_selector,
            label_selector=self.spd_workload_label_selector,
            qos_baseline_percent=dict(map(_level_percent, self.spd_qos_baseline_percent)),
            qos_selectors={level: dict(map(_pair, pairs)) for level, pairs in zip(QOS_LEVELS, selectors, strict=True)},
            node_cache=self.spd_enable_cnc_cache,
            resync_period=self.spd_resync_period,
        )

    def plugin_options(self) -> PrometheusOptions:
        return replace(
            self.prometheus_options(),
            interval=timedelta(seconds=self.prometheus_interval),
            tolerance=self.prometheus_tolerance,
        )
