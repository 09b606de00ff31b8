"""Fills in `current` in a Katalyst VPA's status, and leaves everything else in its entries as stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from podfit.api.base import Json
from podfit.api.pod import Container, Pod
from podfit.api.quantity import Quantity
from podfit.api.size import RESOURCES, SIDES, UNSET, format_amount
from podfit.api.vpa import Vpa
from podfit.rules.model.blockers import why_too_large
from podfit.rules.model.plan import Step

Values = dict[str, Quantity]


def resource_lists(vpa: Vpa, pods: Iterable[Pod]) -> Json:
    """Those of the status's two lists that have to change."""
    # Recreate is refused only once the whole status has been read.
    if vpa.standard or (vpa.problem and vpa.mode_name != "Recreate"):
        return {}
    pods = list(pods)
    if why_too_large(vpa, pods):
        return {}
    by_pod = {pod.name: pod.containers for pod in pods if pod.active}
    # Replicas are mostly alike, and only their resources matter here.
    shapes = dict.fromkeys(by_pod.values())
    distinct = {(each.name, each.spec, each.other): each for shape in shapes for each in shape}
    per_pod_only = (vpa.spec.get("updatePolicy") or {}).get("podApplyStrategy") == "Pod"

    def pod_entry(entry: Json) -> Json:
        inner = _entries(entry.get("containerRecommendations"), by_pod.get(entry["podName"], ()))
        return entry | {"containerRecommendations": inner} if inner else entry

    lists = {
        "containerResources": _entries(vpa.status.get("containerResources"), distinct.values(), per_pod_only),
        "podResources": _descending(map(pod_entry, vpa.status.get("podResources") or ()), "podName"),
    }
    return {name: entries for name, entries in lists.items() if entries != (vpa.status.get(name) or [])}


def as_resized(pods: Iterable[Pod], steps: list[Step]) -> Iterator[Pod]:
    """With the specs that the steps leave behind."""
    changes = {step.pod: step.containers for step in steps if step.containers}
    for pod in pods:
        sizes = {each.name: each.size for each in changes.get(pod.name, ())}
        resized = (each._replace(spec=each.spec.overlaid(sizes.get(each.name, UNSET))) for each in pod.containers)
        yield pod._replace(containers=tuple(resized))


def _entries(entries: list[Json] | None, containers: Iterable[Container], drop_current: bool = False) -> list[Json]:
    by_name = defaultdict(list)
    for each in (each for each in containers if each.role != "init"):
        by_name[each.name].append(each)

    def filled(entry: Json) -> Json:
        named = by_name[entry["containerName"]]
        sides = [side for side in SIDES if named and entry.get(side)]
        return entry | {side: _side(entry[side], side, [] if drop_current else named) for side in sides}

    return _descending(map(filled, entries or ()), "containerName")


def _side(stored: Json, side: str, containers: list[Container]) -> Json:
    target = _values(stored.get("target"))
    observed = [_observed(container, side, target) for container in containers]
    # The smallest pod that is off target, under a total order so that the choice never flips.
    current = min(
        observed,
        key=lambda values: (
            values == target,
            [(name not in values, values.get(name, _ZERO)) for name in sorted(target)],
        ),
        default={},
    )
    if current == _values(stored.get("current")):
        return stored
    rest = {key: value for key, value in stored.items() if key != "current"}
    return rest | {"current": {name: str(value) for name, value in current.items()}} if current else rest


def _observed(container: Container, side: str, target: Values) -> Values:
    values = {name: Quantity.parse(value) for where, name, value in container.other if where == side}
    for resource in RESOURCES:
        has = container.spec.request(resource) if side == "requests" else container.spec.limit(resource)
        if has is not None and resource in target:
            wanted = target[resource]
            rounded = wanted.millis if resource == "cpu" else wanted.units
            values[resource] = wanted if has == rounded else Quantity.parse(format_amount(resource, has))
    return {name: values[name] for name in target if name in values}


def _values(stored: Json | None) -> Values:
    return {name: Quantity.parse(value) for name, value in (stored or {}).items()}


def _descending(entries: Iterable[Json], key: str) -> list[Json]:
    return sorted(entries, key=lambda entry: entry[key], reverse=True)


_ZERO = Quantity.parse(0)
