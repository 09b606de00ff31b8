"""Applies resizes, late or not at all, and fails the containers that have less than they need."""

from math import inf

from tests.promises.model.pod import Answer, Ending
from tests.promises.model.sizes import DAY, HOUR, deciding, differing, show_size

STARTUP = 10
AGENT = "resize-agent"
"""Whatever acts on Katalyst's annotation."""
_STARTUP_PROBE = 60
_LONGEST_BACK_OFF = 300
# By crashes in a row. A real kubelet stops at five minutes, but a week of that would take thousands of passes.
_BACK_OFFS = (1, 1, 10, 40, _LONGEST_BACK_OFF, HOUR, DAY, 3 * DAY)


class Kubelet:
    def __init__(self, cluster):
        self._cluster = cluster
        # podfit judges the annotation method by the spec, so there it is the spec that comes late.
        self.delay = 0 if cluster.scenario.by_annotation else 2
        self.page_cache = 0
        """A running container's memory limit cannot be lowered below this."""
        self.cpu_room = inf
        """A CPU request cannot grow beyond this."""

    def notice(self, pod):
        """The pod's spec has changed."""
        pod.applies_at = self._cluster.now + self.delay
        self.shorten_back_offs(pod)

    def shorten_back_offs(self, pod):
        """To what a real kubelet has, for as long as something is about to happen to the pod."""
        for container in pod.containers.values():
            container.crashes = min(container.crashes, 3)
            container.starts_at = min(container.starts_at, self._cluster.now + _LONGEST_BACK_OFF)

    def reconsider(self):
        """A need, or the node's room, has changed."""
        for pod in self._cluster.live_pods:
            if pod.spec != pod.running or pod.answer:
                pod.applies_at = min(pod.applies_at or inf, self._cluster.now + self.delay)
            for container in pod.containers.values():
                self._judge(pod, container)

    def next_event(self, pod):
        due = min(self._next_event_of(pod, each) for each in pod.containers.values())
        return min(due, pod.applies_at or inf, pod.request_at or inf)

    def tick(self, pod):
        cluster = self._cluster
        if pod.request_at and pod.request_at <= cluster.now:
            request, pod.request, pod.request_at = pod.request, None, None
            cluster.resize(pod, request, AGENT)
        if pod.applies_at and pod.applies_at <= cluster.now:
            self._apply(pod)
        for container in pod.containers.values():
            self._judge(pod, container)
            if self._next_event_of(pod, container) <= cluster.now:
                self._advance(pod, container)
        self._report(pod)

    def restarted_by(self, pod, size):
        """The running containers that this size would restart."""
        scenario = self._cluster.scenario
        if not scenario.restarts_for:
            return []
        changes = differing(pod.running, size)
        if scenario.by_annotation:
            # Katalyst's policy holds for both resources, and only for what its annotation asks.
            names = {f.container for f in changes if size[f] != pod.spec[f] or pod.managers[f] == AGENT}
        else:
            names = {field.container for field in changes if field.resource in scenario.restarts_for}
        return [each for each in pod.containers.values() if each.name in names and each.started is not None]

    def crash(self, pod, container, reason):
        cluster = self._cluster
        cluster.ledger.failed(pod, container.name, reason)
        container.last, container.started = Ending(reason, container.started, cluster.now), None
        container.crashes += container.short_since is not None
        container.ready, container.is_up, container.short_since = False, False, None
        container.starts_at = cluster.now + _BACK_OFFS[min(container.crashes, len(_BACK_OFFS) - 1)]
        if pod.applies_at or pod.request_at:
            self.shorten_back_offs(pod)
        self._report(pod)

    def evict(self, pod):
        """For the node's want of memory."""
        self._cluster.ledger.failed(pod, "app", "Evicted")
        self._cluster.ledger.stopped(pod)
        pod.failed, pod.ready, pod.ready_changed, pod.answer = True, False, self._cluster.now, None
        # A StatefulSet needs the name; a ReplicaSet leaves the pod lying.
        pod.gone_at = self._cluster.now + (5 if self._cluster.scenario.stateful else 7200)
        self._cluster.touch(pod)

    def lacks(self, pod, container):
        """A container that is throttled shows nothing in its status."""
        cluster, fields = self._cluster, (deciding(container, "memory"), deciding(container, "cpu"))
        fields = fields[:1] if cluster.scenario.prometheus else fields
        short = [field.resource for field in fields if pod.running[field] < cluster.demand.need(pod, field)]
        return short + ["cpu"] * self.cannot_start(pod, pod.containers[container])

    def cannot_start(self, pod, container):
        starts = container.name == "app" and not container.is_up
        return starts and pod.running[deciding("app", "cpu")] < self._cluster.demand.images[pod.image].to_start

    def _apply(self, pod):
        cluster, changes = self._cluster, differing(pod.running, pod.spec)
        restarting, pod.applies_at = self.restarted_by(pod, pod.spec), None
        if refusal := self._refusal(pod, changes, restarting):
            since = pod.answer.since if pod.answer and pod.answer[:2] == refusal else cluster.now
            pod.answer = Answer(*refusal, since, pod.generation)
            pod.was_refused = True
            cluster.tell(f"the kubelet answers {refusal[1]} for {pod.name}")
            return
        pod.answer = None
        if changes:
            cluster.tell(f"{pod.name} runs with {show_size(changes)}{' after a restart' if restarting else ''}")
            cluster.ledger.stopped(pod, changes)
            pod.running, pod.applied_at = pod.spec, pod.applied_at | dict.fromkeys(changes, cluster.now)
            self.shorten_back_offs(pod)
        for container in restarting:
            container.last = Ending("Error", container.started, cluster.now)
            self._start(container)

    def _refusal(self, pod, changes, restarting):
        """A resize is applied whole or not at all."""
        for field, value in changes.items():
            container = pod.containers[field.container]
            if field == deciding(container.name, "cpu") and value > max(pod.running[field], self.cpu_room):
                return "PodResizePending", "Deferred"
            in_use = container.started is not None and container not in restarting
            if field == deciding("app", "memory") and in_use and value < min(pod.running[field], self.page_cache):
                return "PodResizeInProgress", "Error"
        return None

    def _judge(self, pod, container):
        now = self._cluster.now
        if not self.lacks(pod, container.name):
            container.short_since, container.crashes, container.stalled = None, 0, False
            container.starts_at = min(container.starts_at, now + _LONGEST_BACK_OFF)
        elif container.started is not None and container.short_since is None:
            container.short_since = now

    def _next_event_of(self, pod, container):
        if container.started is None:
            return container.starts_at
        ready_at = inf if container.ready else container.started + STARTUP
        if container.short_since is None:
            return ready_at
        if container.stalled and self._symptom(pod, container) == "Unready":
            return inf
        stuck = container.stalled or self.cannot_start(pod, container)
        return min(inf if stuck else ready_at, self._fails_at(pod, container))

    def _fails_at(self, pod, container):
        cluster = self._cluster
        if self.cannot_start(pod, container):
            return container.short_since + min(cluster.scenario.endurance, _STARTUP_PROBE)
        leaks = container.name == "app" and cluster.demand.leaks(pod)
        return container.short_since + (cluster.demand.leak.lasts if leaks else cluster.scenario.endurance)

    def _symptom(self, pod, container):
        if self.cannot_start(pod, container):
            return "Error"
        if "memory" in self.lacks(pod, container.name):
            return "OOMKilled"
        return "Error" if self._cluster.scenario.short_of_cpu == "crashes" else "Unready"

    def _advance(self, pod, container):
        cluster = self._cluster
        if container.started is None:
            self._start(container)
            self._judge(pod, container)
        elif container.short_since is None or cluster.now < self._fails_at(pod, container):
            container.ready = container.is_up = True
        elif (symptom := self._symptom(pod, container)) == "Unready":
            container.ready, container.stalled = False, True
            cluster.ledger.failed(pod, container.name, symptom)
        else:
            self.crash(pod, container, symptom)

    def _start(self, container):
        container.started, container.ready, container.short_since = self._cluster.now, False, None
        container.restarts, container.stalled, container.is_up = container.restarts + 1, False, False

    def _report(self, pod):
        ready = all(each.ready for each in pod.containers.values())
        if ready != pod.ready:
            pod.ready, pod.ready_changed = ready, self._cluster.now
        self._cluster.touch(pod)
