"""What was done to a seed's workloads, and when. The checks hold the pods' history against it."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos import cast

_NEWS_SECONDS = 2
"""How long podfit may take to hear of something through a watch."""
_LIST_LAG_SECONDS = 0.5
"""How far behind a list from the API server's cache may be."""
_OLDEST_PLAN_SECONDS = 10
"""The heartbeat timeout of a batch. A write that comes later is a stale plan tried again."""


class Span(NamedTuple):
    """By `time.time`."""

    start: float
    end: float


class Pause(NamedTuple):
    workload: str | None
    """None for all."""
    span: Span


@dataclass
class Diary:
    targets: dict[str, list[tuple[int, tuple[int, int]]]]
    """By workload, each target with the revision at which it was set."""
    replicas: dict[str, int]
    needs: dict[str, int]
    raised_pods: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By the pod's name."""
    raised_templates: dict[str, tuple[int, int]] = field(default_factory=dict)
    pauses: list[Pause] = field(default_factory=list)
    outages: list[Span] = field(default_factory=list)
    """Of the API server."""
    webhook_outages: list[Span] = field(default_factory=list)
    watches_broke: bool = False
    """Whether a fault may have kept a change of a pod from podfit."""
    leaks: set[str] = field(default_factory=set)
    """The names of the pods that no memory is enough for."""
    left: dict[str, int] = field(default_factory=dict)
    """By workload, the revision after which it is to have its template's size."""
    stalls: list[tuple[float, float]] = field(default_factory=list)
    """When podfit had waited for a core, and for how long."""
    listings: list[tuple[str, float]] = field(default_factory=list)
    """Each time that podfit asked for a workload's pods."""

    @classmethod
    def for_roles(cls, roles):
        return cls(
            targets={role.name: [(0, cast.FIRST_TARGET)] for role in roles},
            replicas={role.name: role.replicas for role in roles} | dict.fromkeys(cast.BYSTANDERS, 1),
            needs={role.name: cast.NEED for role in roles if role.has_need},
        )

    @property
    def roles(self):
        return [cast.ROLES[name] for name in self.targets]

    def asked(self, role, before=float("inf")):
        """The permitted targets that were set before a revision, oldest first."""
        return [role.permitted(target) for revision, target in self.targets[role.name] if revision < before]

    def note_leaving(self, name, revision):
        if name not in self.left:
            self.left[name] = revision
            self.targets[name].append((revision, cast.FIRST_TARGET))

    def elapsed(self, start, end):
        """The seconds between two times in which the machine let podfit run."""
        return end - start - sum(seconds for at, seconds in self.stalls if start < at <= end)

    def webhook_was_down(self, change):
        """A pod is stored a moment after the webhook was called for it."""
        outages = (each for each in self.webhook_outages if each.start < change.at)
        return any(self.elapsed(each.end, change.at) <= _NEWS_SECONDS for each in outages)

    def was_paused(self, change):
        """As far as the webhook could know."""
        own = (each.span for each in self.pauses if each.workload in (None, cast.workload_of(change.new)))
        return any(start - _NEWS_SECONDS < change.at and self.came_before_news(change, end) for start, end in own)

    def note_listing(self, request):
        """For a rule of the proxy, which is to claim nothing."""
        self.listings.append((request.query.get("labelSelector", "").removeprefix("app="), time.time()))
        return False

    def came_before_news(self, change, since):
        """The webhook answers from a cache, which cannot hear of anything until the API server is back."""
        if not change.old:
            since = max([since, *(outage.end for outage in self.outages if outage.start < change.at)])
        return self.elapsed(since, change.at) <= _NEWS_SECONDS

    def was_in_flight(self, change, since):
        """Whether podfit decided on a resize, or sized a new pod, before it could know what happened at `since`."""
        if not change.old:
            return self.came_before_news(change, since)
        workload = cast.workload_of(change.new)
        lists = (at for name, at in self.listings if name == workload and at < change.at)
        looked = any(self.elapsed(since, at) > _LIST_LAG_SECONDS for at in lists)
        return not looked and self.elapsed(since, change.at) <= _OLDEST_PLAN_SECONDS
