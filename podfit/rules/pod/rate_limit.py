"""A token bucket whose whole state is one time, when it will be full again, and a queue of namespaces before it."""

from collections import Counter
from math import ceil, floor
from typing import NamedTuple

Queue = dict[str, int]
"""The namespaces that wait, in order, each with the time at which it loses its place."""

_LATE_SECONDS = 10


class Rate(NamedTuple):
    per_second: float
    """0 or less is unlimited."""
    burst: int


class Grant(NamedTuple):
    tokens: int
    full_at: float
    wait: float
    """Until the namespace's next grant."""
    queue: Queue


class Appointment(NamedTuple):
    namespace: str
    at: float
    tokens: int


def take_in_turn(rate: Rate, full_at: float, queue: Queue, namespace: str, wanted: int, now: float) -> Grant:
    """One token is left for each namespace ahead. One that is served goes to the back, if it wants more.

    A negative number gives tokens back.
    """
    queue = {name: until for name, until in queue.items() if now < until}
    # Never emptier than empty: the rate may have been raised since, or another clock be ahead.
    # The caller stores the result even when it gets no token, or the bucket would stay empty.
    interval = 1 / rate.per_second
    full_at = min(max(full_at, now), now + rate.burst * interval)
    spare = floor(rate.burst - (full_at - now) / interval + 1e-6) - [*queue, namespace].index(namespace)
    tokens = min(wanted, max(spare, 0))
    full_at += tokens * interval
    if tokens:
        queue.pop(namespace, None)
    if tokens == wanted:
        return Grant(tokens, full_at, 0, queue)
    ahead = [*queue, namespace].index(namespace)
    wait = max(full_at - now - (rate.burst - 1 - ahead) / rate.per_second, 0)
    return Grant(tokens, full_at, wait, queue | {namespace: ceil(now + wait + _LATE_SECONDS)})


def appointment(
    rate: Rate, grant: Grant, made: list[Appointment], namespace: str, wanted: int, now: float
) -> Appointment:
    """When a VPA that got too few tokens should come back: after as many rounds as its namespace has booked."""
    booked = Counter[str]()
    for each in made:
        booked[each.namespace] += each.tokens
    # With nobody else in the queue, one pass can as well wait for several tokens.
    tokens = min(wanted, rate.burst) if len(grant.queue) == 1 else 1
    before = sum(min(count, booked[namespace]) for count in booked.values())
    return Appointment(namespace, now + grant.wait + (before + tokens - 1) / rate.per_second, tokens)
