"""What really happened: which sizes ran, what failed, and what people did. The checks judge podfit by this."""

from dataclasses import dataclass
from itertools import groupby
from math import inf
from typing import NamedTuple

from tests.promises.model.pod import Pod
from tests.promises.model.sizes import MI, START, Field, deciding, differing, show_size
from tests.promises.model.stored import floors_of

_SAME_MOMENT = 3


@dataclass(eq=False)
class Failure:
    at: int
    pod: Pod
    container: str
    reason: str
    """`OOMKilled`, `Error`, `Unready`, `Evicted` or `Throttled`."""
    size: dict
    """What the pod ran with."""
    asked: dict
    applied_at: dict
    own_target: bool
    restarts: int
    in_a_row: int
    """How many times the container has now failed for want of a resource."""
    starting: bool
    """It never got up, for want of CPU."""
    theirs: int
    """The most memory that another replica had."""
    seen: int | None = None
    """When a pod's status first showed it to podfit."""
    witnessed: bool = False
    """The pod showed it as it was deleted, and the bridge was watching."""
    was_foreseen: bool = False
    """It came in the watch of a cut that a person's VPA still asked for, so a milder one may be tried."""
    seen_in_time: bool = False
    """Whether the pod still ran with that size then."""
    other_sizes: tuple = ()
    """Those that it went on with, or had a moment before."""
    last_seen: int = 0
    until: int = 0
    """When the floor that an OOM kill calls for expires."""

    @property
    def lasts(self):
        container = self.pod.containers[self.container]
        unbroken = container.restarts == self.restarts and self.pod.ready_changed <= self.at
        return self.reason == "Unready" and self.pod.live and container.stalled and unbroken

    def may_have_had(self, field):
        """The values that it can be blamed on. No status says when a size was applied: podfit has to have looked."""
        values = {size[field] for size in (self.size, *self.other_sizes)}
        if not self.seen_in_time:
            values.add(self.asked[field])
        return values | {self.pod.running[field]} if self.lasts else values

    @property
    def memory(self):
        return self.size[deciding(self.container, "memory")]


@dataclass(eq=False)
class Raise:
    """A person's, of one pod or, without one, of the template."""

    at: int
    pod: Pod | None
    size: dict
    seen: int | None = None


class Reading(NamedTuple):
    """One that Prometheus has answered."""

    at: int
    container: str
    limits: set
    """Of CPU, in the pods that it was about."""
    harmed: list
    """Those of them that were throttled, where the pods without the change were not."""


class Change(NamedTuple):
    """Something that podfit does to a pod."""

    at: int
    pod: Pod
    how: str
    """`resizes`, `evicts` or `creates`."""
    before: dict
    """For a new pod, its template."""
    after: dict
    """For an eviction, what podfit means the replacement to get."""
    disrupts: bool = False

    @property
    def moved(self):
        return differing(self.before, self.after)

    def __str__(self):
        return f"podfit {self.how} {self.pod.name}: {show_size(self.moved) or 'the same size'}"


class Ledger:
    def __init__(self, cluster):
        self._cluster = cluster
        self.checks = []
        self.failures, self.raises, self.changes, self.events = [], [], [], []
        self.readings = []
        self.forced_at = 0
        self.rescue = ""
        """`restore` or `undo`, while a round of one writes."""
        self.bridge_is_up = True
        self.undone_until = 0
        self._runs, self._values_run = {}, {}
        self._to_show = []

    def changing(self, change):
        """Called before the change is made, except for a new pod."""
        self._cluster.tell(change)
        for check in self.checks:
            check.on_change(change)
        self.changes.append(change)

    def created(self, pod):
        if self.checks:
            self.changing(Change(self._cluster.now, pod, "creates", self._cluster.controller.template, pod.spec))

    def failed(self, pod, container, reason):
        cluster, its = self._cluster, pod.containers[container]
        cluster.tell(f"{pod.name} {container} fails ({reason}) with {show_size(pod.running)}")
        own_target = pod.name in cluster.pod_targets
        sizes = (pod.running, pod.asked, pod.applied_at)
        in_a_row = its.crashes + 1 if its.short_since is not None else 0
        others = (each.asked[deciding(container, "memory")] for each in cluster.live_pods if each is not pod)
        course = (its.restarts, in_a_row, cluster.kubelet.cannot_start(pod, its), max(others, default=inf))
        self.failures.append(Failure(cluster.now, pod, container, reason, *sizes, own_target, *course))
        self._to_show.append(self.failures[-1])
        # No status tells which size a failure in the moment of a resize was at.
        resized = (field for field, at in pod.applied_at.items() if cluster.now - at <= _SAME_MOMENT)
        if former := {field: self._runs[pod, field][-1][0] for field in resized if (pod, field) in self._runs}:
            self.failures[-1].other_sizes = (pod.running | former,)

    def read(self, container, pods, harmed):
        limits = {pod.running[Field(container, "cpu", "limits")] for pod in pods}
        self.readings.append(Reading(self._cluster.now, container, limits, harmed))

    @property
    def is_watching(self):
        return self._cluster.has_acting_vpa and self.bridge_is_up

    def deleting(self, pod):
        for failure in self._to_show:
            if failure.pod is pod and self.is_watching:
                failure.witnessed = failure.reason == "OOMKilled" and self._still_shows(failure)
        self.stopped(pod)

    def forget_the_deleted(self):
        """What the bridge has had no moment to store goes with it, or with the VPA."""
        for failure in self._to_show:
            failure.witnessed = False

    def raised(self, pod, size):
        self.raises.append(Raise(self._cluster.now, pod, size))

    def stopped(self, pod, fields=None):
        """The pod no longer runs with these values."""
        for field in fields or pod.running:
            run = (pod.running[field], self._cluster.now - pod.applied_at[field])
            self._runs.setdefault((pod, field), []).append(run)
            self._values_run.setdefault(field, set()).add(pod.running[field])

    def shown(self, *, the_deleted_too):
        """podfit has read the pods, and has stored what it made of them."""
        now, later = self._cluster.now, [each for each in self._to_show if each.witnessed and not the_deleted_too]
        for failure in self._to_show:
            if failure not in later and self._still_shows(failure):
                failure.was_foreseen = self._was_foreseen(failure)
                failure.seen, failure.until = failure.seen or now, self._floor_ends(failure)
                failure.seen_in_time |= failure.pod.running == failure.size
                if failure.lasts and failure.pod.running not in failure.other_sizes:
                    failure.other_sizes += (failure.pod.running,)
                failure.last_seen = now
        self._to_show = [each for each in self._to_show if each.lasts or each in later]
        for each in () if self._cluster.paused else self.raises:
            each.seen = each.seen or now

    def values_run(self, field):
        return self._values_run.get(field, set()) | {pod.running[field] for pod in self._cluster.live_pods}

    def longest_run(self, field, at_most):
        """How many seconds on end any pod has run with no more than this."""
        runs = {pod: list(each) for (pod, its), each in self._runs.items() if its == field}
        for pod in self._cluster.live_pods:
            runs.setdefault(pod, []).append((pod.running[field], self._cluster.now - pod.applied_at[field]))
        stretches = (stretch for each in runs.values() for stretch in groupby(each, lambda run: run[0] <= at_most))
        return max((sum(seconds for _, seconds in stretch) for within, stretch in stretches if within), default=0)

    def recent_failures(self):
        """Those that a floor may still stand for."""
        oldest = self._cluster.now - self._cluster.options.floor_lifetime
        return [each for each in self.failures if max(each.last_seen, each.at) >= oldest or each.lasts]

    def standing_kills(self):
        """The OOM kills that podfit has been shown, and that neither time nor a person has put aside."""
        now = self._cluster.now
        return [
            each
            for each in self.failures
            if each.reason == "OOMKilled" and now < each.until and each.at > self.forced_at
        ]

    def standing_raises(self, pod):
        """Of this pod, and of the template. No time ends a template's before a pod has run with it."""
        oldest = self._cluster.now - self._cluster.options.manual_hold
        raises = (each for each in self.raises if each.pod in (None, pod) and each.at > self.forced_at)
        return [each for each in raises if each.at > oldest or not (each.pod or self._has_run(each.size))]

    def wanted(self, pod):
        """The pod's target, within the VPA's policy."""
        cluster = self._cluster
        target = cluster.target | cluster.pod_targets.get(pod.name, {})
        target = {field: min(value, cluster.scenario.ceiling(field)) for field, value in target.items()}
        for limit in [field for field in target if field.side == "limits" and cluster.scenario.standard]:
            target |= self._with_limit(pod, limit, target)
        return target

    def covering(self, limit):
        """The known peak with its margin."""
        unit = 1 if limit.resource == "cpu" else MI
        return -(-self._cluster.demand.known.get(limit, 0) * 115 // (100 * unit)) * unit

    def _with_limit(self, pod, limit, target):
        scenario, request, least = self._cluster.scenario, limit._replace(side="requests"), self.covering(limit)
        if scenario.limit_follows(limit.resource):
            least = min(least, max(scenario.ceiling(limit), pod.spec[limit]))
            return dict.fromkeys((request, limit), max(target[request], least))
        if not scenario.generated:
            return {limit: max(target[limit], least)}
        amount = max(target[limit], self._cluster.controller.templates[pod.revision][limit])
        amount = least if self._cluster.demand.known.get(limit, 0) > amount else amount
        return {limit: max(amount, pod.running[limit])}

    def _has_run(self, size):
        before = {field: self._values_run.get(field, ()) for field in size}
        old = [pod for pod in self._cluster.live_pods if pod.created < self._cluster.now]
        return all(max([0, *before[f], *(pod.running[f] for pod in old)]) >= value for f, value in size.items())

    def _was_foreseen(self, failure):
        cluster, wanted = self._cluster, self.wanted(failure.pod)
        if cluster.scenario.generated or cluster.demand.known or failure.pod.image or failure.pod.created > START:
            return False
        cut = [field for field, value in failure.size.items() if value < cluster.controller.template[field]]
        young = all(cluster.now < failure.applied_at[field] + cluster.options.oom_watch for field in cut)
        return young and all(wanted.get(field) == failure.size[field] for field in cut)

    def binds_others(self, kill):
        """Unless it has a target of its own, or is the one replica that has outgrown a raise."""
        kills = [each for each in self.failures if (each.reason, each.container) == ("OOMKilled", kill.container)]
        template = self._cluster.controller.templates[0][deciding(kill.container, "memory")]
        raised = any(template <= each.memory < kill.memory for each in kills) or template < kill.memory > kill.theirs
        others = (each for each in self.standing_kills() if each in kills and each.pod.name != kill.pod.name)
        alone = not any(each.memory >= kill.memory and not each.own_target for each in others)
        return not (kill.own_target or (raised and alone))

    def _floor_ends(self, failure):
        """A kill that a standing floor covers need not prolong it. One pod's own floor does not prolong all pods'."""
        cluster, field = self._cluster, deciding(failure.container, "memory")
        covering = [
            each for each in floors_of(cluster.state) if each.field == field and each.too_little >= failure.memory
        ]
        shared, own = ([each.until for each in covering if each.pod == name] for name in ("", failure.pod.name))
        # No status tells which size a kill in the moment of a resize was at. The next one will.
        if failure.at - failure.applied_at[field] <= _SAME_MOMENT:
            return 0
        return min(failure.at + cluster.options.floor_lifetime, max(shared or own, default=inf))

    def _still_shows(self, failure):
        pod, container = failure.pod, failure.pod.containers[failure.container]
        if self._cluster.pods.get(pod.name) is not pod or pod.deleted:
            return failure.witnessed
        if failure.reason == "Throttled":
            return False
        if failure.reason in ("Evicted", "Unready"):
            return pod.failed or container.stalled
        return not pod.failed and container.last.finished == failure.at and container.last.reason == failure.reason
