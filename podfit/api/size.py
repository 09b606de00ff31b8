"""A container's CPU and memory as integers: millicores and bytes, the finest units that a node applies."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from podfit.api.base import Json
from podfit.api.quantity import Quantity

Resource = Literal["cpu", "memory"]
RESOURCES: tuple[Resource, ...] = ("cpu", "memory")
SIDES = ("requests", "limits")


class Size(NamedTuple):
    """None means not set."""

    cpu_request: int | None = None
    cpu_limit: int | None = None
    memory_request: int | None = None
    memory_limit: int | None = None

    @staticmethod
    def of(requests: Mapping[str, object] | None, limits: Mapping[str, object] | None = None) -> Size:
        requests, limits = requests or {}, limits or {}
        return _shared(requests.get("cpu"), limits.get("cpu"), requests.get("memory"), limits.get("memory"))

    def request(self, resource: str) -> int | None:
        return self.cpu_request if resource == "cpu" else self.memory_request

    def limit(self, resource: str) -> int | None:
        return self.cpu_limit if resource == "cpu" else self.memory_limit

    def with_resource(self, resource: str, request: int | None, limit: int | None) -> Size:
        return Size(request, limit, *self[2:]) if resource == "cpu" else Size(self[0], self[1], request, limit)

    def of_resource(self, resource: str) -> Size:
        """With nothing set for the other one."""
        return Size(self[0], self[1]) if resource == "cpu" else Size(None, None, self[2], self[3])

    def taking(self, resource: str, source: Size) -> Size:
        return self.with_resource(resource, source.request(resource), source.limit(resource))

    def lower_than(self, other: Size) -> Size:
        """The values that are lower than the other's. Any limit is lower than none."""
        return Size(
            *(
                mine if mine is not None and (mine < theirs if theirs else bool(mine) and side == "limits") else None
                for (_, side), mine, theirs in zip(FIELDS, self, other, strict=True)
            )
        )

    def overlaid(self, other: Size) -> Size:
        return Size(*(mine if theirs is None else theirs for mine, theirs in zip(self, other, strict=True)))

    def defaulted(self) -> Size:
        """As the API server leaves it in a pod: a limit stands in for a request that is not set."""
        return Size(self.cpu_limit, None, self.memory_limit).overlaid(self)

    def only(self, mask: Size) -> Size:
        """The values that `mask` sets too."""
        return Size(*(None if kept is None else mine for mine, kept in zip(self, mask, strict=True)))

    def changed_from(self, old: Size) -> Size:
        return Size(*(None if mine == theirs else mine for mine, theirs in zip(self, old, strict=True)))

    def to_resources(self) -> Json:
        """As a container's `resources`."""
        resources: Json = {}
        for (resource, side), value in zip(FIELDS, self, strict=True):
            if value is not None:
                resources.setdefault(side, {})[resource] = format_amount(resource, value)
        return resources

    def describe(self) -> str:
        """Such as `cpu 100m/200m, memory 64Mi/-`: each resource's request and limit."""
        return ", ".join(
            f"{name} {format_amount(name, self.request(name))}/{format_amount(name, self.limit(name))}"
            for name in RESOURCES
            if self.request(name) is not None or self.limit(name) is not None
        )


class Peak(NamedTuple):
    """A container's highest use in 35 days: of CPU the busiest hour, of memory the highest sample. 0 is not known."""

    cpu: int = 0
    memory: int = 0

    def of(self, resource: str) -> int:
        return self.cpu if resource == "cpu" else self.memory


# The (resource, side) of each field of a Size.
FIELDS = tuple((resource, side) for resource in RESOURCES for side in SIDES)
UNSET = Size()

# By container name.
Sizes = dict[str, Size]


def amount(resource: str, value: object) -> int | None:
    if value is None:
        return None
    quantity = Quantity.parse(value)
    return quantity.millis if resource == "cpu" else quantity.units


@lru_cache(maxsize=4096)
def format_amount(resource: str, value: int | None) -> str:
    if value is None:
        return "-"
    return str(Quantity.from_millis(value) if resource == "cpu" else Quantity.from_bytes(value))


def describe_sizes(sizes: Sizes) -> str:
    return "; ".join(f"{name}: {size.describe() or 'nothing set'}" for name, size in sizes.items())


@lru_cache(maxsize=8192)
def _shared(*values: object) -> Size:
    """Replicas share one tuple, which keeps the cache small."""
    return Size(*(amount(resource, value) for (resource, _), value in zip(FIELDS, values, strict=True)))
