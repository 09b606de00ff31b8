"""Baseline pods are the oldest share of a workload. A sentinel names the youngest of them to node agents."""

from collections.abc import Iterable, Mapping

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.pod import Pod
from podfit.api.spd import SpdSpec
from podfit.api.times import format_time
from podfit.api.workload import Workload
from podfit.rules.katalyst.go_json import encode
from podfit.rules.katalyst.spd.options import QOS_LEVELS, SpdOptions

SENTINEL_ANNOTATIONS = (keys.BASELINE_SENTINEL, keys.EXTENDED_BASELINE_SENTINEL)


def sentinel_annotations(spec: SpdSpec, pods: Iterable[Pod]) -> dict[str, str]:
    by_age = sorted((pod.created, pod.name) for pod in pods if pod.active)

    def sentinel(percent: int | None) -> Json | None:
        if percent is None or not 0 < percent < 100 or not by_age:
            return None
        created, name = by_age[(len(by_age) - 1) * percent // 100]
        return {"timeStamp": format_time(created) if created else None, "podName": name}

    percents = {indicator.name: indicator.baseline_percent for indicator in spec.extended_indicator or ()}
    extended = {name: found for name in sorted(percents) if (found := sentinel(percents[name]))}
    values = zip(SENTINEL_ANNOTATIONS, (sentinel(spec.baseline_percent), extended), strict=True)
    return {key: encode(value) for key, value in values if value}


def default_baseline_percent(workload: Workload, options: SpdOptions) -> int:
    """In doubt every pod is a baseline pod, so that agents tune none."""
    notes = workload.template_annotations
    level = None if notes is None else qos_level(notes, options.qos_selectors)
    return 100 if level is None else options.qos_baseline_percent.get(level, 100)


def qos_level(notes: Mapping[str, str], selectors: Mapping[str, Mapping[str, str]]) -> str | None:
    """None if the annotations contradict each other or name an unknown level."""
    agreement = {}
    for level in QOS_LEVELS:
        pairs = {keys.QOS_LEVEL: level, **selectors.get(level, {})}
        agreement[level] = {notes[key] == value for key, value in pairs.items() if key in notes}
    claimed = [level for level in QOS_LEVELS if True in agreement[level]]
    if not claimed:
        return None if agreement["shared_cores"] else "shared_cores"
    return claimed[0] if len(claimed) == 1 and False not in agreement[claimed[0]] else None
