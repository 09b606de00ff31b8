"""Keeps the gauges and the timers of VPAs at rest, while their pods change without a new plan."""

import asyncio
import time
from collections.abc import Callable

from activities.key import Key
from podfit.api.pod import Pod
from podfit.cache.cluster import ClusterState
from podfit.rules.model.plan import Tally
from podfit.rules.model.totals import holds_room
from podfit.rules.pod.calm import Calm
from podfit.rules.savings.account import Account, account_of
from workers.runtime.telemetry.savings import Books


class CalmVpas:
    def __init__(
        self, state: ClusterState, tallies: dict[Key, Tally], accounts: dict[Key, Books], touch: Callable[[Key], None]
    ) -> None:
        self._state, self._tallies, self._accounts, self._touch = state, tallies, accounts, touch
        self._calm: dict[Key, Calm] = {}
        self._timers: dict[Key, tuple[float, asyncio.TimerHandle]] = {}

    def remember(self, key: Key, calm: Calm | None) -> None:
        if calm:
            self._calm[key] = calm

    def forget(self, key: Key) -> None:
        self._calm.pop(key, None)
        self._stop_timer(key)

    def absorbs(self, key: Key, old: Pod | None, new: Pod | None) -> bool:
        """False if the VPA has to be forgotten, and planned again."""
        calm, pod, now = self._calm.get(key), new or old, time.time()
        if calm is None or pod is None or not calm.absorbs(old, new, now):
            return False
        self._tallies[key] = calm.tally
        if (stays := bool(new and holds_room(new))) != bool(old and holds_room(old)):
            self._book(key, pod if stays else old or pod, arrives=stays)
        if due_at := calm.unhealthy_at.get(pod.name):
            self._wake_by(key, due_at, now)
        return True

    def _book(self, key: Key, pod: Pod, *, arrives: bool) -> None:
        workload, total, history = self._accounts[key]
        share = account_of([pod], workload, self._state)
        self._accounts[key] = Books(
            workload, Account.total([total, share]) if arrives else _less(total, share), history
        )

    def _wake_by(self, key: Key, at: float, now: float) -> None:
        """The timer is not the dispatcher's, which would plan even if the pod is ready again by then."""
        if key not in self._timers or at < self._timers[key][0]:
            self._stop_timer(key)
            self._timers[key] = (at, asyncio.get_running_loop().call_later(at - now, self._on_time, key))

    def _on_time(self, key: Key) -> None:
        del self._timers[key]
        due_at, now = min(self._calm[key].unhealthy_at.values(), default=None), time.time()
        if due_at is not None and due_at <= now:
            self._touch(key)
        elif due_at is not None:
            self._wake_by(key, due_at, now)

    def _stop_timer(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()


def _less(total: Account, share: Account) -> Account:
    sums = (total.templates.minus(share.templates), total.now.minus(share.now), total.added.minus(share.added))
    return Account(total.pods - share.pods, *sums)
