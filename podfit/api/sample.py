"""One container's usage over a short time, as every source gives it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

FEW_REPLICAS = 10
# Among this many replicas, one with over this many times the memory of the next is taken for a leak. Beyond the
# template's limit it must not size the others.
REPLICAS_TO_TELL_A_LEAK, LEAK_RATIO = 3, 2
# A container starts up until a while after it is Ready, but one that lacks the CPU to get there must be heard in time.
WARM_UP_SECONDS, LONGEST_START_UP_SECONDS = 180, 600
# Start-up counts like any other usage where no replica gets past it for this long, and for this share of the time.
START_UP_COUNTS_AFTER_SECONDS, START_UP_COUNTS_FROM_SHARE = 1800, 0.25


class Sample(NamedTuple):
    at: float
    """When that time ended."""
    seconds: float
    cpu: float
    """Cores, on average, of a busy replica among those that are past their start-up."""
    memory: float
    """The largest working set of any replica, in bytes."""
    throttled: float = 0
    """The share of the time in which the CPU limit held it back."""
    whole: bool = True
    """False if replicas are missing from it, so that true usage may be higher."""
    starting: bool = False
    """True if no replica was past its start-up, so that `cpu` and `throttled` are those of a start-up."""
    start_up_memory: float = 0
    """The largest working set of a replica that was starting up."""


class Replica(NamedTuple):
    pod: str
    cpu_limit: float
    """In cores; infinite if it has none."""
    created: int
    ready_at: float = 0
    """From when it warms up; infinite while it is not Ready."""
    settled_by: float = 0
    """When its start-up is over at the latest."""


def has_start_up(kind: str) -> bool:
    """What a Job's pod does in its first minutes is its work."""
    return kind not in ("Job", "CronJob")


def sample_from(at: float, seconds: float, column: Sequence[Any]) -> Sample:
    """A whole one, from a table whose rows are the other fields in order."""
    return Sample(at, seconds, *column[:3], True, *column[3:])  # type: ignore[call-arg]


def busy_replica(values: list[float]) -> float:
    """The busiest of up to ten. Among more, the highest is mostly noise, so the top tenth is left out."""
    return max(values) if len(values) <= FEW_REPLICAS else sorted(values)[-1 - (len(values) - 1) // 10]


def is_whole(seen: int, running: int) -> bool:
    """One node that does not report must not keep a large workload from ever shrinking."""
    return seen >= running - running // 10
