"""How far a worker's watches must have come before a pass may read from them."""

from collections.abc import Iterable
from typing import NamedTuple


class Seen(NamedTuple):
    """The latest resource versions that the bridge has seen, or that a run has written. 0 asks for none."""

    vpa: int = 0
    workload: int = 0
    pods: int = 0

    def joined(self, other: "Seen") -> "Seen":
        return Seen(*map(max, self, other))


def latest(versions: Iterable[str]) -> int:
    """A dry run's write has no version, and neither has a workload that is known only by name."""
    return max((int(each) for each in versions if each.isdecimal()), default=0)
