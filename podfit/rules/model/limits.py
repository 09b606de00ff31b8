"""How a limit is decided apart from its request. A saving comes from requests, and a low limit kills or throttles."""

from collections.abc import Iterable
from fractions import Fraction
from math import ceil

from podfit.api.size import RESOURCES, Peak, Resource, Size

UNIT = {"cpu": 1, "memory": 2**20}
"""What podfit rounds an amount to."""
_MARGIN = Fraction(115, 100)
# A template's ratio can be in the hundreds, which says nothing of the room that a larger request needs.
_MOST_HEADROOM = Fraction(2)


def follows_request(declared: Size, resource: Resource, *, guaranteed: bool) -> bool:
    """Whether request and limit are one amount, so that the limit has to fall for anything to be saved."""
    limit = declared.limit(resource)
    return bool(limit) and declared.request(resource) in (None, limit) and (guaranteed or resource == "memory")


def is_guaranteed(sizes: Iterable[Size]) -> bool:
    return all(follows_request(size, resource, guaranteed=True) for size in sizes for resource in RESOURCES)


def covering(peak: Peak, resource: Resource) -> int:
    """The least limit that leaves a margin over the known peak."""
    return rounded_up(peak.of(resource) * _MARGIN, resource)


def sized_apart(declared: Size, resource: Resource, request: int, peak: Peak) -> Size:
    """The template's size `declared`, with the request that usage asks for and the limit that is safe with it."""
    limit = declared.limit(resource)
    if not limit:
        return declared.with_resource(resource, request, limit)
    if follows_request(declared, resource, guaranteed=False):
        amount = max(request, covering(peak, resource))
        return declared.with_resource(resource, amount, amount)
    headroom = min(Fraction(limit, min(declared.request(resource) or limit, limit)), _MOST_HEADROOM)
    if request * headroom > limit:
        limit = rounded_up(request * headroom, resource)
    return declared.with_resource(resource, request, covering(peak, resource) if peak.of(resource) > limit else limit)


def rounded_down(amount: int, resource: Resource) -> int:
    return amount - amount % UNIT[resource]


def rounded_up(amount: Fraction | int, resource: Resource) -> int:
    return ceil(Fraction(amount, UNIT[resource])) * UNIT[resource]
