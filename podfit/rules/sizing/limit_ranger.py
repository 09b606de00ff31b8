"""What the API server's LimitRanger makes of a pod. It treats a resize as a new pod: it fills in the defaults of
every container, and then checks every resource, whether or not that has changed.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from podfit.api.limit_range import Item, LimitRange
from podfit.api.pod import Container, Pod
from podfit.api.quantity import Quantity
from podfit.api.size import SIDES, Sizes, format_amount
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.model.totals import pod_total


class Bound(Enum):
    MINIMUM = "less {resource} than the minimum {amount}"
    MAXIMUM = "more {resource} than the maximum {amount}"
    RATIO = "a {resource} limit above the maxLimitRequestRatio {amount}"
    DEFAULT = "a {resource} request above the default limit {amount}"


class Breach(NamedTuple):
    container: str
    """Empty for the pod as a whole."""
    bound: Bound
    thousandths: int


class _Amounts(NamedTuple):
    """Of one resource, in thousandths."""

    request: int | None
    limit: int | None


def with_defaults(pod: Pod, sizes: Sizes, limit_range: LimitRange) -> Sizes:
    """Of every container, init containers too."""
    default = limit_range.default
    return {each.name: default.overlaid(sizes.get(each.name, each.spec).defaulted()) for each in pod.containers}


def as_created(pod: Pod, limit_range: LimitRange) -> Pod:
    """As the webhook is shown it."""
    sizes, containers = with_defaults(pod, {}, limit_range), []
    for each in pod.containers:
        request, limit = _defaulted(_own(each, {}, "memory"), limit_range, "memory")
        rounding = (-(request or 0) % 1000, -(limit or 0) % 1000)
        containers.append(each._replace(spec=sizes[each.name], memory_rounding=rounding))
    return pod._replace(containers=tuple(containers))


def limit_range_refusal(
    pod: Pod, sizes: Sizes, limit_range: LimitRange, resources: Sequence[str] = ()
) -> Obstacle | None:
    """Over all resources, unless some are named."""
    for resource in resources or limit_range.resources:
        for container, bound, thousandths in breaches(pod, sizes, limit_range, resource):
            who, amount = f"container {container}" if container else "the pod", f"{thousandths / 1000:g}"
            if bound is not Bound.RATIO:
                amount = format_amount(resource, thousandths if resource == "cpu" else thousandths // 1000)
            fault = bound.value.format(resource=resource, amount=amount)
            return Obstacle(Reason.LIMIT_RANGE, f"{who} would have {fault} of the namespace's LimitRange")
    return None


def breaches(pod: Pod, sizes: Sizes, limit_range: LimitRange, resource: str) -> Iterator[Breach]:
    if not limit_range.items:
        return
    every = []
    for container in pod.containers:
        own = _own(container, sizes, resource)
        request, limit = _defaulted(own, limit_range, resource)
        every.append(_Amounts(request, limit))
        if own.limit is None and limit is not None and (request or 0) > limit:
            yield Breach(container.name, Bound.DEFAULT, limit)
    for item in limit_range.items:
        if item.per_pod:
            sides = zip(*every, strict=True)
            totals = (None if all(value is None for value in side) else pod_total(pod, side) for side in sides)
            yield from _breaches("", _Amounts(*totals), item, resource)
        else:
            for container, amounts in zip(pod.containers, every, strict=True):
                yield from _breaches(container.name, amounts, item, resource)


def largest_limit(request: int, max_ratio: int) -> int:
    limit = request * max_ratio // 1000
    return limit - 1 if _exceeds(request, limit, max_ratio) else limit


def smallest_request(limit: int, max_ratio: int) -> int:
    request = max(-(-limit * 1000 // max_ratio), 1)
    return request + 1 if _exceeds(request, limit, max_ratio) else request


def _exceeds(request: int, limit: int, max_ratio: int) -> bool:
    """In floating point, as the API server does it: 2007m over 1 is a hair more than a ratio of 2.007."""
    return limit / request * 1000 > max_ratio


def _own(container: Container, sizes: Sizes, resource: str) -> _Amounts:
    size = sizes.get(container.name, container.spec)
    if resource == "cpu":
        return _Amounts(size.cpu_request, size.cpu_limit)
    if resource == "memory":
        # A value that podfit leaves as it is keeps its fraction of a byte.
        values = zip(size[2:], container.spec[2:], container.memory_rounding, strict=True)
        return _Amounts(*(new and new * 1000 - (added if new == old else 0) for new, old, added in values))
    others = {side: Quantity.parse(value).millis for side, name, value in container.other if name == resource}
    return _Amounts(*map(others.get, SIDES))


def _defaulted(own: _Amounts, limit_range: LimitRange, resource: str) -> _Amounts:
    request, limit = own.limit if own.request is None else own.request, own.limit
    for item in reversed(limit_range.items):
        request = item.default_request.get(resource) if request is None else request
        limit = item.default.get(resource) if limit is None else limit
    return _Amounts(request, limit)


def _breaches(container: str, amounts: _Amounts, item: Item, resource: str) -> Iterator[Breach]:
    request, limit = amounts
    minimum, maximum, ratio = item.minimum.get(resource), item.maximum.get(resource), item.max_ratio.get(resource)
    if minimum is not None and (request is None or request < minimum or (limit is not None and limit < minimum)):
        yield Breach(container, Bound.MINIMUM, minimum)
    if maximum is not None and (limit is None or max(request or 0, limit) > maximum):
        yield Breach(container, Bound.MAXIMUM, maximum)
    if ratio and (not request or not limit or _exceeds(request, limit, ratio)):
        yield Breach(container, Bound.RATIO, ratio)
