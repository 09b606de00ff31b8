"""A StatefulSet, or a Deployment with its ReplicaSets. It makes each pod through podfit's webhook."""

from podfit.api import kinds
from tests.promises.model import objects
from tests.promises.model.pod import Container, Pod
from tests.promises.model.sizes import read_size

_GRACE_PERIOD = 5


class Controller:
    def __init__(self, cluster):
        self._cluster = cluster
        self._created = cluster.now
        self._made = 0
        self._published = None
        self.kind = kinds.STATEFUL_SET if cluster.scenario.stateful else kinds.DEPLOYMENT
        self.metadata = {}
        """The workload's labels and annotations."""
        self.replicas = cluster.scenario.replicas
        self.templates = [cluster.scenario.first_size()]
        """One for each revision. They hold an injected container too, though no object shows it there."""
        self.images = [0]
        """By revision."""
        self.rolls = True
        """False is a StatefulSet's `OnDelete`, or a paused Deployment."""

    @property
    def template(self):
        return self.templates[-1]

    def revise(self, size, image):
        self.templates.append(self.template | size)
        self.images.append(image)

    def mark(self, section, values):
        """`labels` or `annotations`."""
        merged = self.metadata.get(section, {}) | values
        self.metadata = self.metadata | {section: {key: value for key, value in merged.items() if value is not None}}
        self.publish()

    def declared(self, size):
        injected = self._cluster.scenario.sidecar == "injected"
        return {field: value for field, value in size.items() if field.container == "app" or not injected}

    def reconcile(self, admit):
        """`admit` is the webhook: from a raw pod to a raw pod."""
        cluster, revision = self._cluster, len(self.templates) - 1
        for pod in self._surplus():
            self.delete(pod)
        live = cluster.live_pods
        old = [pod for pod in live if pod.revision != revision]
        # A rolling update takes the unready pods first, and else one pod at a time.
        if old and self.rolls and len(live) == self.replicas and all(pod.ready or pod in old for pod in live):
            self.delete(min(old, key=lambda pod: pod.ready))
        self.publish()
        for name in self._missing():
            cluster.feed()
            self._create(name, revision, admit)

    def delete(self, pod, grace_period=_GRACE_PERIOD):
        cluster = self._cluster
        cluster.feed()
        cluster.ledger.deleting(pod)
        pod.deleted, pod.gone_at = cluster.now, cluster.now + grace_period
        cluster.touch(pod)

    def _surplus(self):
        live = self._cluster.live_pods
        if self._cluster.scenario.stateful:
            return [pod for pod in live if int(pod.name.removeprefix("web-")) >= self.replicas]
        return live[self.replicas :]

    def _missing(self):
        cluster = self._cluster
        if cluster.scenario.stateful:
            return [name for index in range(self.replicas) if (name := f"web-{index}") not in cluster.pods]
        return [f"web-{self._made + index}" for index in range(self.replicas - len(cluster.live_pods))]

    def _create(self, name, revision, admit):
        cluster, self._made = self._cluster, self._made + 1
        image = self.images[revision]
        raw = admit(objects.new_pod(cluster.scenario, name, revision, self.declared(self.template), image))
        size = self.template | read_size({each["name"]: each["resources"] for each in raw["spec"]["containers"]})
        pod = Pod(
            name=name,
            uid=f"{self._made:08}-pod",
            revision=revision,
            image=image,
            created=cluster.now,
            spec=size,
            running=size,
            applied_at=dict.fromkeys(size, cluster.now),
            containers={each: Container(each, cluster.now) for each in cluster.scenario.containers},
            annotations=raw["metadata"].get("annotations", {}),
            ready_changed=cluster.now,
        )
        cluster.add(pod)

    def publish(self):
        cluster, scenario = self._cluster, self._cluster.scenario
        counts = [
            sum(pod.revision == revision for pod in cluster.live_pods) for revision in range(len(self.templates) - 1)
        ]
        counts.append(self.replicas - sum(counts))
        if (counts, self.metadata) == self._published:
            return
        self._published = (counts, self.metadata)
        owners = [(self.kind, "web", self.replicas, -1)]
        if not scenario.stateful:
            owners += [(kinds.REPLICA_SET, f"web-r{n}", count, n) for n, count in enumerate(counts)]
        for kind, name, replicas, revision in owners:
            spec = objects.pod_spec(scenario, self.declared(self.templates[revision]), self.images[revision])
            raw = objects.workload(scenario, kind, name, self._created, replicas, spec)
            for section, values in self.metadata.items() if name == "web" else ():
                raw["metadata"][section] = raw["metadata"].get(section, {}) | values
            cluster.put(kind, raw)
