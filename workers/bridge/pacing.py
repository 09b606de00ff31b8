"""When a request may be signalled: new work at once, the same request again only at growing intervals."""

from dataclasses import dataclass, field
from math import inf

from workers.bridge.controller import QUOTA_ROOM, SyncRequest

FIRST_REPEAT_SECONDS = 5
# Each repeat costs Temporal about five actions, and a quota or a missing permission can block for weeks.
LONGEST_REPEAT_SECONDS = 3 * 3600
# Between two looks at whether a run is still busy.
LONGEST_ASKING_SECONDS = 300
HOLD_SECONDS = 1
# About what a pass takes. In a burst the last key's turn comes that much later for each before it.
SECONDS_FOR_EACH_OTHER_KEY = 0.1
# A target may be rewritten this often in a row, and once more for each interval, before it counts as flapping.
REWRITES_IN_A_ROW = 5
REWRITE_INTERVAL_SECONDS = 5
FLAPPING_SIGNAL_SECONDS = 20


@dataclass(slots=True)
class Pacing:
    """Lasts as long as its key has work to do without a break."""

    since: float
    intent: str | None = None
    signalled: set[str] = field(default_factory=set)
    """The kinds of work that were signalled for this intent."""
    outstanding: set[str] = field(default_factory=set)
    """The UIDs of the pods that the last signal was to change, and that have not changed yet."""
    repeats: int = 0
    repeat_at: float = 0
    first_interval: float = 0

    def saw(self, request: SyncRequest) -> None:
        """A quota that has filled up again can bring new work again."""
        if QUOTA_ROOM not in request.work:
            self.signalled.discard(QUOTA_ROOM)

    def is_new(self, request: SyncRequest) -> bool:
        return request.intent != self.intent or not request.work <= self.signalled

    def send_at(self, request: SyncRequest) -> float:
        if not self.is_new(request):
            return inf if request.once else self.repeat_at
        return self.since + HOLD_SECONDS if request.can_wait else 0

    def sent(self, request: SyncRequest, now: float, others: int = 0) -> None:
        """`others` is how many more keys have work undone."""
        self.first_interval = min(FIRST_REPEAT_SECONDS + others * SECONDS_FOR_EACH_OTHER_KEY, LONGEST_ASKING_SECONDS)
        if not self.is_new(request):
            self.repeats += 1
        if request.intent != self.intent:
            self.intent, self.signalled = request.intent, set()
        self.signalled |= request.work
        self.outstanding = set(request.pods)
        self.since = now
        self.repeat_at = now + min(self.first_interval * 2 ** min(self.repeats, 16), LONGEST_REPEAT_SECONDS)

    def was_busy(self, now: float) -> None:
        """A run was at it, so no signal was sent. Asking is free, and Temporal may yet lose the run."""
        if self.repeat_at > now + LONGEST_ASKING_SECONDS:
            self.repeats, self.repeat_at = max(self.repeats - 1, 0), now + LONGEST_ASKING_SECONDS

    def progressed(self, pod_uid: str, now: float) -> None:
        """A pod that was to be changed has been. While that goes on there is nothing to add;
        when all are done, whatever pods are due next are new work.
        """
        if pod_uid in self.outstanding:
            self.outstanding.remove(pod_uid)
            self.repeats, self.since, self.repeat_at = 0, now, now + self.first_interval
            if not self.outstanding:
                self.signalled = {each for each in self.signalled if not each.startswith("pods:")}


@dataclass(slots=True)
class FlapGuard:
    """Spaces the signals for an object whose target is rewritten all the time. It lasts as long as the object."""

    drained_at: float = 0
    """A leaky bucket, to which each rewrite adds one interval."""
    sent_at: float = 0

    def count(self, now: float) -> None:
        full = now + (REWRITES_IN_A_ROW + 1) * REWRITE_INTERVAL_SECONDS
        self.drained_at = min(max(self.drained_at, now) + REWRITE_INTERVAL_SECONDS, full)

    def is_flapping(self, now: float) -> bool:
        return now < self._flaps_until

    def send_at(self, request: SyncRequest) -> float:
        if request.urgent or not request.flapping:
            return 0
        return min(self.sent_at + FLAPPING_SIGNAL_SECONDS, self._flaps_until)

    def sent(self, request: SyncRequest, now: float) -> None:
        self.sent_at = now if request.flapping else self.sent_at

    @property
    def _flaps_until(self) -> float:
        return self.drained_at - REWRITES_IN_A_ROW * REWRITE_INTERVAL_SECONDS
