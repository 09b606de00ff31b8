"""The furthest that one resource can go from one size towards another."""

from bisect import bisect_left
from collections.abc import Callable

from podfit.api.size import Resource, Size, Sizes
from podfit.rules.model.limits import rounded_down

_STEPS = 2**16


def as_far_as_fits(start: Sizes, end: Sizes, resource: Resource, fits: Callable[[Sizes], bool]) -> Sizes:
    """`end`, with every container gone the same share of its way. No way at all if even `start` does not fit."""

    def at(step: int) -> Sizes:
        return {name: size.taking(resource, _between(start[name], size, resource, step)) for name, size in end.items()}

    if fits(end):
        return end
    return at(max(bisect_left(range(_STEPS), True, key=lambda step: not fits(at(step))) - 1, 0))


def _between(start: Size, end: Size, resource: Resource, step: int) -> Size:
    """The limit goes as far along its way as the request does."""
    had, wanted, limit = start.request(resource) or 0, end.request(resource) or 0, end.limit(resource)
    if wanted <= had:
        return end
    request = max(rounded_down(had + (wanted - had) * step // _STEPS, resource), had)
    if limit and (least := start.limit(resource)) is not None and least < limit:
        limit = max(rounded_down(least + (limit - least) * (request - had) // (wanted - had), resource), least, request)
    return end.with_resource(resource, request or start.request(resource), limit)
