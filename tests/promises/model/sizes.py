"""The model's own sizes, so that a fault in podfit's arithmetic cannot hide in the checks too."""

from functools import cache
from typing import NamedTuple

from kubernetes.utils import parse_quantity

START = 1_800_000_000
MI = 2**20
MINUTE, HOUR, DAY = 60, 3600, 86400


class Field(NamedTuple):
    """One value of a pod's size. A size maps these to millicores or bytes."""

    container: str
    resource: str
    side: str

    def __str__(self):
        return f"{self.container}'s {self.resource} {self.side[:-1]}"

    def show(self, value):
        return f"{value}m" if self.resource == "cpu" else f"{value / MI:.5g}Mi"


@cache
def deciding(container, resource):
    """The value that must meet a container's need."""
    return Field(container, resource, "requests" if resource == "cpu" else "limits")


def resources_of(size, container):
    resources = {}
    for (name, resource, side), value in size.items():
        if name == container:
            resources.setdefault(side, {})[resource] = f"{value}m" if resource == "cpu" else str(value)
    return resources


def read_size(by_container):
    """From each container's `resources`."""
    return {
        Field(container, resource, side): read_amount(resource, text)
        for container, resources in by_container.items()
        for side in ("requests", "limits")
        for resource, text in (resources.get(side) or {}).items()
    }


@cache
def read_amount(resource, text):
    return int(parse_quantity(text) * (1000 if resource == "cpu" else 1))


def show_size(size):
    """Such as `app 100m/200m 64Mi/64Mi`: requests and limits."""
    containers = {}
    for field in sorted(size, key=lambda field: (field.container, field.resource, field.side == "limits")):
        containers.setdefault(field.container, {}).setdefault(field.resource, []).append(field.show(size[field]))
    return ", ".join(" ".join([name, *map("/".join, values.values())]) for name, values in containers.items())


def differing(old, new):
    """What `new` changes."""
    return {field: value for field, value in new.items() if old.get(field) != value}


def show_time(seconds):
    days, rest = divmod(int(seconds), DAY)
    return f"{f'{days}d ' if days else ''}{rest // HOUR:02}:{rest % HOUR // MINUTE:02}:{rest % MINUTE:02}"
