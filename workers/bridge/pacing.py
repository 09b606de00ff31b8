"""When a need may be signalled: news at once, the same need again only at growing intervals."""

from dataclasses import dataclass, field
from math import inf

from workers.bridge.controller import ROOM, Need

FIRST_REPEAT_SECONDS = 5
# Each repeat costs Temporal about five actions, and a quota or a missing permission can block for weeks.
LONGEST_REPEAT_SECONDS = 3 * 3600
LONGEST_ASKING_SECONDS = 300
HOLD_SECONDS = 1
# About what a pass takes. In a burst the last key's turn comes that much later for each before it.
SECONDS_FOR_EACH_OTHER_KEY = 0.1
# A target may be rewritten this often in a row, and once more for each interval, before it counts as restless.
REWRITES_IN_A_ROW = 5
REWRITE_INTERVAL_SECONDS = 5
RESTLESS_SIGNAL_SECONDS = 20


@dataclass(slots=True)
class Pacing:
    """Lasts as long as its key has a need without a break."""

    since: float
    intent: str | None = None
    told: set[str] = field(default_factory=set)
    outstanding: set[str] = field(default_factory=set)
    repeats: int = 0
    repeat_at: float = 0
    patience: float = 0

    def saw(self, need: Need) -> None:
        """A quota that has filled up again can bring news again."""
        if ROOM not in need.work:
            self.told.discard(ROOM)

    def is_news(self, need: Need) -> bool:
        return need.intent != self.intent or not need.work <= self.told

    def send_at(self, need: Need) -> float:
        if not self.is_news(need):
            return inf if need.once else self.repeat_at
        return self.since + HOLD_SECONDS if need.can_wait else 0

    def sent(self, need: Need, now: float, others: int = 0) -> None:
        """`others` is how many more keys have work undone."""
        self.patience = min(FIRST_REPEAT_SECONDS + others * SECONDS_FOR_EACH_OTHER_KEY, LONGEST_ASKING_SECONDS)
        if not self.is_news(need):
            self.repeats += 1
        if need.intent != self.intent:
            self.intent, self.told = need.intent, set()
        self.told |= need.work
        self.outstanding = set(need.pods)
        self.since = now
        self.repeat_at = now + min(self.patience * 2 ** min(self.repeats, 16), LONGEST_REPEAT_SECONDS)

    def was_busy(self, now: float) -> None:
        """A run was at it, so no signal was sent. Asking is free, and Temporal may yet lose the run."""
        if self.repeat_at > now + LONGEST_ASKING_SECONDS:
            self.repeats, self.repeat_at = max(self.repeats - 1, 0), now + LONGEST_ASKING_SECONDS

    def progressed(self, pod_uid: str, now: float) -> None:
        """A pod that was to be changed has been. While that goes on there is nothing to add;
        when all are done, whatever pods are due next are news.
        """
        if pod_uid in self.outstanding:
            self.outstanding.remove(pod_uid)
            self.repeats, self.since, self.repeat_at = 0, now, now + self.patience
            if not self.outstanding:
                self.told = {each for each in self.told if not each.startswith("pods:")}


@dataclass(slots=True)
class Rewrites:
    """Spaces the signals for an object whose target is rewritten all the time. It lasts as long as the object."""

    drained_at: float = 0
    sent_at: float = 0

    def count(self, now: float) -> None:
        full = now + (REWRITES_IN_A_ROW + 1) * REWRITE_INTERVAL_SECONDS
        self.drained_at = min(max(self.drained_at, now) + REWRITE_INTERVAL_SECONDS, full)

    def is_restless(self, now: float) -> bool:
        return now < self._calm_at

    def send_at(self, need: Need) -> float:
        return min(self.sent_at + RESTLESS_SIGNAL_SECONDS, self._calm_at) if need.restless and not need.urgent else 0

    def sent(self, need: Need, now: float) -> None:
        self.sent_at = now if need.restless else self.sent_at

    @property
    def _calm_at(self) -> float:
        return self.drained_at - REWRITES_IN_A_ROW * REWRITE_INTERVAL_SECONDS
