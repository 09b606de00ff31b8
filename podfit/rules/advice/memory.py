"""Sizes memory from its usual daily peak, its recent peak, its largest jump, and what it takes to start."""

from functools import reduce
from typing import Self

from podfit.api.records.usage import MOST_BYTES, START_UP_DAYS, MemorySummary
from podfit.rules.advice.arithmetic import Value, any_of, maximum, median, minimum, round_up, where

MEBIBYTE = 2**20
GROWS_AT = 1.1
LARGEST_CUT = 0.25

_DAY = 86400
_DAYS = 7
_RECENT_HALF_LIFE_SECONDS = 8 * 3600
_JUMP_HALF_LIFE_SECONDS = 60 * _DAY
_MARGIN = 100 * MEBIBYTE
_SHRINKS_AT = 0.6
_SECONDS_BETWEEN_CUTS = 7200
KILL_COUNTS_SECONDS = 7 * _DAY


class MemoryHistory:
    """Its clock counts the seconds of usage that have been seen, so nothing is forgotten in a gap."""

    def __init__(self, used: Value, *, usual: float | None = None, jump: float = 0) -> None:
        self.recent, self._last, self._jump = used, used, jump
        self._peaks = [used] if usual is None else [usual, 0]
        self._usual = usual or 0
        self._changed, self._least, self.killed_at = 0.0, 0, 0
        self._start_ups, self._start_up, self._started = [0.0] * START_UP_DAYS, 0.0, 0.0
        self.size: int = self._target()

    @classmethod
    def from_summary(cls, summary: MemorySummary) -> Self:
        history = cls(summary.recent, jump=summary.jump)
        history._peaks, history._usual = list(summary.peaks), median(summary.peaks[:-1] or [0])
        history.size, history._changed = summary.size, summary.changed
        history._least, history.killed_at = summary.least, summary.killed_at
        history._start_ups = [*history._start_ups, *summary.start_ups][-START_UP_DAYS:]
        history._start_up, history._started = max(history._start_ups), summary.started
        return history

    def summary(self) -> MemorySummary:
        return MemorySummary(
            size=self.size,
            recent=round(self.recent),
            jump=round(self._jump),
            peaks=[round(each) for each in self._peaks],
            changed=round(self._changed),
            start_ups=[round(each) for each in self._start_ups if each],
            started=round(self._started),
            least=self._least,
            killed_at=self.killed_at,
        )

    def reach(self, used: Value, seen: float) -> None:
        """A new peak does not wait for its step to end."""
        self.recent = maximum(self.recent, used)
        target = self._target()
        self._move(target > self.size * GROWS_AT, target, seen)

    def start_with(self, used: Value, seen: float) -> None:
        """Only later start-ups displace this peak, because the next will need it however long that takes to come."""
        peaks = self._start_ups
        another_day = (used > 0) & (seen // _DAY > self._started // _DAY)
        peaks = [where(another_day, later, each) for each, later in zip(peaks, [*peaks[1:], 0], strict=True)]
        self._start_ups = [*peaks[:-1], maximum(peaks[-1], used)]
        self._start_up, self._started = reduce(maximum, self._start_ups), where(used > 0, seen, self._started)

    def learn(self, peak: Value, seconds: float, seen: float, at: Value, *, starting: Value) -> None:
        """Of a step in which every replica was seen. Filling up after a start is no jump."""
        if seen // _DAY > (seen - seconds) // _DAY:
            self._peaks = [*self._peaks[-_DAYS:], 0]
            self._usual = median(self._peaks[:-1])
        self._peaks[-1] = maximum(self._peaks[-1], peak)
        self.recent = maximum(self.recent * 0.5 ** (seconds / _RECENT_HALF_LIFE_SECONDS), peak)
        rise = where(starting, 0, peak - self._last)
        self._jump, self._last = maximum(self._jump * 0.5 ** (seconds / _JUMP_HALF_LIFE_SECONDS), rise), peak
        if self._least and at > self.killed_at + KILL_COUNTS_SECONDS:
            self._least = 0

    def weigh(self, seen: float, *, anyway: Value, may_shrink: Value) -> None:
        """A pod that is resized `anyway`, for its CPU, takes a small change too."""
        target, size = self._target(), self.size
        may_shrink = may_shrink & (seen >= self._changed + _SECONDS_BETWEEN_CUTS)
        grows = target > size * where(anyway, 1, GROWS_AT)
        shrinks = may_shrink & (target < size * where(anyway, 1, _SHRINKS_AT))
        if any_of(grows | shrinks):
            self._move(grows | shrinks, maximum(target, self._rounded(size * (1 - LARGEST_CUT))), seen)

    def killed(self, at: int, had: float, bumped: float, seen: float) -> None:
        """It used all that it `had`, and would have used more."""
        self.killed_at, self._least = at, max(self._least, self._rounded(bumped))
        self.recent = max(self.recent, min(had, MOST_BYTES))
        self.weigh(seen, anyway=True, may_shrink=False)

    def forgive(self) -> None:
        self._least = 0

    def move_to(self, size: int, seen: float) -> None:
        self.size, self._changed = min(size, MOST_BYTES), seen

    def _move(self, due: Value, size: Value, seen: float) -> None:
        self.size, self._changed = where(due, size, self.size), where(due, seen, self._changed)

    def _target(self) -> Value:
        usual = self._usual if len(self._peaks) > 1 else self._peaks[0]
        need = maximum(0.9 * usual + 0.33 * self._jump, 1.15 * self.recent + 0.35 * self._jump)
        need = maximum(need, 1.15 * self._start_up)
        # A small sidecar is doubled, not given the whole margin.
        return maximum(self._rounded(need + minimum(need, _MARGIN)), self._least or MEBIBYTE)

    def _rounded(self, amount: Value) -> Value:
        return round_up(minimum(amount, MOST_BYTES) / MEBIBYTE) * MEBIBYTE
