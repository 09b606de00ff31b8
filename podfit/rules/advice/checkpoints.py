"""Starts a history from the standard recommender's VerticalPodAutoscalerCheckpoint."""

from itertools import accumulate

from pydantic import Field

from podfit.api.base import ApiModel, Json
from podfit.api.times import parse_time
from podfit.rules.advice.cpu import CpuHistory
from podfit.rules.advice.history import History
from podfit.rules.advice.memory import MemoryHistory

FORGOTTEN_AFTER_SECONDS = 8 * 86400
_VERSION = "v3"
_BUCKETS, _BUCKET_GROWTH = 176, 1.05
_FIRST_CPU_BUCKET, _FIRST_MEMORY_BUCKET = 0.01, 1e7
_SAMPLE_SECONDS = 60


class _Histogram(ApiModel):
    bucket_weights: dict[int, int] = Field(default_factory=dict, max_length=_BUCKETS)

    def weights(self, first_bucket: float) -> dict[float, float]:
        """By the upper edge of each bucket, in order."""
        return {
            first_bucket * (_BUCKET_GROWTH ** (bucket + 1) - 1) / (_BUCKET_GROWTH - 1): min(weight, 2**32)
            for bucket, weight in sorted(self.bucket_weights.items())
            if 0 <= bucket < _BUCKETS and weight > 0
        }


class _Status(ApiModel):
    version: str = ""
    first_sample_start: str | None = None
    last_sample_start: str | None = None
    total_samples_count: int = Field(0, ge=0)
    cpu_histogram: _Histogram = _Histogram()
    memory_histogram: _Histogram = _Histogram()


def history_from(checkpoint: Json, now: float) -> History | None:
    """None if it is empty or too old to count. Raises ValueError if it cannot be read."""
    status = _Status.model_validate(checkpoint.get("status") or {})
    cpu = status.cpu_histogram.weights(_FIRST_CPU_BUCKET)
    peaks = status.memory_histogram.weights(_FIRST_MEMORY_BUCKET)
    last_at = min(parse_time(status.last_sample_start), now)
    if not (cpu and peaks) or now > last_at + FORGOTTEN_AFTER_SECONDS:
        return None
    if status.version != _VERSION:
        raise ValueError(f"status.version: {status.version[:20]!r} is not {_VERSION}")
    span = last_at - (parse_time(status.first_sample_start) or last_at)
    seconds = max(min(span, status.total_samples_count * _SAMPLE_SECONDS), 0)
    # It has each day's peak, so how far those differ has to stand for the jump.
    usual, high = _percentile(peaks, 0.5), _percentile(peaks, 0.95)
    memory = MemoryHistory(high, usual=usual, jump=high - usual)
    memory.move_to(memory.size, seconds)
    return History(CpuHistory.from_distribution(cpu, seconds), memory, last_at, seconds)


def highest_in(checkpoint: Json) -> float:
    """Of memory, in one that has given a history."""
    return max(_Status.model_validate(checkpoint["status"]).memory_histogram.weights(_FIRST_MEMORY_BUCKET))


def _percentile(weights: dict[float, float], share: float) -> float:
    enough = share * sum(weights.values())
    return next(value for value, total in zip(weights, accumulate(weights.values()), strict=True) if total >= enough)
