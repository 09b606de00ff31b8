"""What podfit keeps of LimitRanges.

Version 1 stored these tuples by position, so a new field goes at the end, with a default.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import NamedTuple

from podfit.api.base import Json
from podfit.api.quantity import Quantity
from podfit.api.size import FIELDS, RESOURCES, Size

# By resource.
Amounts = dict[str, int]


class Item(NamedTuple):
    """One item of a LimitRange, in thousandths as the API server compares: `1.2Gi` is no whole number of bytes."""

    per_pod: bool
    minimum: Amounts
    maximum: Amounts
    default: Amounts
    default_request: Amounts
    max_ratio: Amounts


class Limits(NamedTuple):
    """The strictest of the items of one type, in the millicores and bytes that podfit gives."""

    minimum: Amounts
    maximum: Amounts
    default: Amounts
    max_ratio: Amounts
    """In thousandths."""
    default_request: Amounts = {}  # noqa: RUF012


NO_LIMITS = Limits({}, {}, {}, {})


class LimitRange(NamedTuple):
    container: Limits = NO_LIMITS
    pod: Limits = NO_LIMITS
    items: tuple[Item, ...] = ()
    """Of two defaults, the later one counts."""

    @property
    def default(self) -> Size:
        sides = {"requests": self.container.default_request, "limits": self.container.default}
        return Size(*(sides[side].get(resource) for resource, side in FIELDS))

    @property
    def resources(self) -> list[str]:
        """Those that it speaks of."""
        return sorted({resource for item in self.items for amounts in item[1:] for resource in amounts})

    def in_each_order(self) -> Iterator["LimitRange"]:
        """The API server applies them in no fixed order. A request and its limit may take their defaults from two."""
        with_defaults = [item for item in self.items if item.default or item.default_request]
        if len(with_defaults) < 2:
            yield self
        for last in permutations(with_defaults, 2):
            yield _of([*(item for item in self.items if item not in last), *last])


def summarize_limit_range(raw: Json) -> LimitRange:
    items = (raw.get("spec") or {}).get("limits") or ()
    return _of([_item(each) for each in items if each.get("type") in ("Container", "Pod")])


def merge_limit_ranges(ranges: list[LimitRange]) -> LimitRange:
    return ranges[0] if len(ranges) == 1 else _of([item for each in ranges for item in each.items])


def _item(raw: Json) -> Item:
    def amounts(name: str) -> Amounts:
        return {resource: Quantity.parse(value).millis for resource, value in (raw.get(name) or {}).items()}

    return Item(
        raw["type"] == "Pod", *map(amounts, ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio"))
    )


def _of(items: list[Item]) -> LimitRange:
    container, pod = (_strictest(each for each in items if each.per_pod == per_pod) for per_pod in (False, True))
    return LimitRange(container, pod, tuple(items))


def _strictest(items: Iterable[Item]) -> Limits:
    merged = Limits({}, {}, {}, {}, {})
    for item in items:
        merged.default.update(_whole(item.default))
        merged.default_request.update(_whole(item.default_request))
        for into, values, pick in (
            (merged.minimum, _whole(item.minimum), max),
            (merged.maximum, _whole(item.maximum, up=False), min),
            (merged.max_ratio, item.max_ratio, min),
        ):
            into.update({name: pick(value, into.get(name, value)) for name, value in values.items()})
    return merged


def _whole(amounts: Amounts, *, up: bool = True) -> Amounts:
    return {
        name: amounts[name] if name == "cpu" else (amounts[name] + (999 if up else 0)) // 1000
        for name in RESOURCES
        if name in amounts
    }
