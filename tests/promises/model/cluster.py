"""The objects, the clock and the story of what happened to them."""

import json
from math import inf

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.constraints import PAUSE_LEASE, WEBHOOK_LEASE
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from tests.promises.model import objects
from tests.promises.model.controller import Controller
from tests.promises.model.demand import Demand
from tests.promises.model.kubelet import Kubelet
from tests.promises.model.ledger import Ledger
from tests.promises.model.prometheus import Prometheus
from tests.promises.model.sizes import DAY, START, differing


class Cluster:
    def __init__(self, scenario, options):
        self.scenario, self.options, self.now = scenario, options, START - DAY
        self.cache = ClusterState()
        """What podfit sees. `feed` brings it up to date."""
        self.changed = True
        """Whether podfit has something new to look at."""
        self.on_pod = lambda old, new: None
        """The bridge's watch."""
        self.story = []
        self.pods = {}
        self.kubelet, self.controller, self.ledger = Kubelet(self), Controller(self), Ledger(self)
        self.demand, self.prometheus = Demand(self), Prometheus(self)
        self.vpa, self.vpa_kind = None, kinds.STANDARD_VPA if scenario.standard else kinds.KATALYST_VPA
        self.state = {}
        """The VPA's state annotation."""
        self.backup = {}
        """The annotations of the Lease that outlives a generated VPA."""
        self.target, self.pod_targets = {}, {}
        self.all_paused = False
        self._version = self._renewed = 0
        self._touched, self._budget = {}, None

    @property
    def live_pods(self):
        return [pod for pod in self.pods.values() if pod.live]

    @property
    def has_acting_vpa(self):
        return bool(self.vpa) and self.vpa["spec"]["updatePolicy"].get("updateMode") != "Off"

    @property
    def is_labelled(self):
        return keys.MODE in self.controller.metadata.get("labels", ())

    @property
    def paused(self):
        """Or without a VPA that acts."""
        if self.all_paused or not self.has_acting_vpa:
            return True
        owners = (self.vpa["metadata"], self.controller.metadata)
        return any(each.get("annotations", {}).get(keys.PAUSED) == "true" for each in owners)

    @property
    def allowed_disruptions(self):
        """By the PodDisruptionBudget. Negative when it is overdrawn."""
        if self.scenario.max_unavailable is None:
            return inf
        desired = max(self.controller.replicas - self.scenario.max_unavailable, 0)
        return sum(pod.ready for pod in self.live_pods) - desired

    def tell(self, line):
        self.story.append((self.now - START, line))

    def put(self, kind, raw):
        self.cache.store(kind).add(raw)
        self.changed = True

    def add(self, pod):
        self.pods[pod.name] = pod
        self.touch(pod)
        self.kubelet.tick(pod)
        self.ledger.created(pod)

    def touch(self, pod):
        self._version += 1
        pod.version, self._touched[pod.name], self.changed = self._version, pod, True

    def resize(self, pod, size, manager):
        if changes := differing(pod.spec, size):
            pod.spec, pod.generation = pod.spec | changes, pod.generation + 1
            pod.managers |= dict.fromkeys(changes, manager)
            pod.managed_at[manager] = self.now
            self.kubelet.notice(pod)
            self.touch(pod)

    def create_vpa(self, raw):
        self._version += 1
        made = objects.metadata(self.scenario.vpa_name, self.now, uid=f"uid-vpa-{self._version}")
        self.vpa = raw | {"metadata": raw["metadata"] | made}
        self.state = json.loads(raw["metadata"]["annotations"].get(keys.STATE, "{}"))
        self.recommend()

    def read_vpa(self):
        self.feed()
        flavor = Flavor.STANDARD if self.scenario.standard else Flavor.KATALYST
        return self.cache.vpas[flavor].get(objects.NAMESPACE, self.scenario.vpa_name)

    def back_up(self, annotations):
        self.backup = {key: value for key, value in (self.backup | annotations).items() if value is not None}

    def delete_vpa(self):
        self.cache.store(self.vpa_kind).put((objects.NAMESPACE, self.scenario.vpa_name), None)
        self.vpa, self.changed = None, True

    def recommend(self):
        if self.vpa:
            self.vpa["status"] = objects.vpa_status(self.scenario, self.target, self.pod_targets)
            self.annotate_vpa({keys.KNOWN_PEAKS: objects.known_peaks(self.demand.known)})

    def annotate_vpa(self, annotations):
        metadata, self._version = self.vpa["metadata"], self._version + 1
        metadata["annotations"] = {k: v for k, v in (metadata["annotations"] | annotations).items() if v is not None}
        metadata["resourceVersion"] = str(self._version)
        if keys.STATE in annotations:
            self.state = json.loads(annotations[keys.STATE] or "{}")
        self.put(self.vpa_kind, self.vpa)

    def pause_all(self, paused):
        self.all_paused = paused
        self.put(kinds.LEASE, objects.lease(PAUSE_LEASE, annotations={keys.PAUSED: str(paused).lower()}))

    def feed(self):
        for name, pod in self._touched.items():
            summary = self.cache.pods.summarize(objects.pod(self.scenario, pod)) if name in self.pods else None
            self.on_pod(self.cache.pods.get(objects.NAMESPACE, name), summary)
            self.cache.pods.put((objects.NAMESPACE, name), summary)
        self._touched.clear()
        if self.scenario.max_unavailable is not None:
            counts = (self.controller.replicas, sum(pod.ready for pod in self.live_pods))
            if counts != self._budget:
                self._budget = counts
                self.put(kinds.DISRUPTION_BUDGET, objects.budget(self.scenario, START - DAY, *counts))
        if self.now > self._renewed + 30:
            self._renewed = self.now
            spec = {"holderIdentity": "podfit/model", "renewTime": objects.stamp(self.now)}
            self.cache.leases.add(objects.lease(WEBHOOK_LEASE, spec=spec))

    def next_event(self):
        return min([self.demand.next_event(), *map(self._next_event_of, self.pods.values())])

    def tick(self, admit):
        self.demand.tick()
        for pod in [pod for pod in self.pods.values() if self._next_event_of(pod) <= self.now]:
            if pod.live:
                self.kubelet.tick(pod)
            else:
                self.touch(self.pods.pop(pod.name))
        self.controller.reconcile(admit)

    def _next_event_of(self, pod):
        return self.kubelet.next_event(pod) if pod.live else pod.gone_at
