"""Paths into an object of any kind, such as those of its containers."""

from collections.abc import Iterator
from typing import Any

from podfit.api.base import Json

KeyPath = tuple[str | int, ...]
GROUPS = ("initContainers", "containers")
_POD_SPECS = (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"), ("spec",))


def at(value: Any, *path: str | int) -> Any:
    """None where there is nothing. A file may hold anything under the usual names."""
    for step in path:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def containers_of(body: Any) -> Iterator[tuple[KeyPath, Json]]:
    for pod in _POD_SPECS:
        for group in GROUPS:
            listed = at(body, *pod, group)
            for position, container in enumerate(listed if isinstance(listed, list) else ()):
                if isinstance(at(container, "name"), str):
                    yield (*pod, group, position), container


def nested(values: dict[KeyPath, Any]) -> Json:
    tree: dict[Any, Any] = {}
    for path, value in values.items():
        place = tree
        for step in path[:-1]:
            place = place.setdefault(step, {})
        place[path[-1]] = value
    return tree


def walk(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(each, (*path, step))
