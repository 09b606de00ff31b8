"""Sums of requests, and what they are assumed to cost."""

from collections.abc import Iterable
from typing import NamedTuple

from podfit.api.size import Size


class Requests(NamedTuple):
    cpu: int = 0
    """Millicores."""
    memory: int = 0
    """Bytes."""

    @staticmethod
    def of(size: Size, times: float = 1) -> "Requests":
        return Requests(round((size.cpu_request or 0) * times), round((size.memory_request or 0) * times))

    @staticmethod
    def total(parts: Iterable["Requests"]) -> "Requests":
        return Requests(*map(sum, zip(Requests(), *parts, strict=True)))

    def minus(self, other: "Requests") -> "Requests":
        return Requests(self.cpu - other.cpu, self.memory - other.memory)

    def above(self, other: "Requests") -> "Requests":
        return Requests(*(max(each, 0) for each in self.minus(other)))


class Prices(NamedTuple):
    cpu: float
    """Of a core, for a month."""
    memory: float
    """Of a GiB, for a month."""

    def of(self, requests: Requests) -> float:
        return requests.cpu / 1000 * self.cpu + requests.memory / 2**30 * self.memory
