"""A cluster described in few words, and the objects that Kubernetes would have for it."""

from dataclasses import dataclass, field

from podfit.api import kinds
from podfit.api.node_details import CSI_NODE, VOLUME
from podfit.api.size import Size
from podfit.api.workload import summarize_workload
from podfit.rules.savings.cluster_details import ClusterDetails
from podfit.rules.savings.footprint import footprint_of
from podfit.rules.savings.packing.count import count_nodes
from podfit.rules.savings.packing.problem import Resize
from tests.harness import objects

HOST, ZONE, POOL = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "eks.amazonaws.com/nodegroup"
GPU, DRIVER, REQUIRED = "example.com/gpu", "disks.example.com", "requiredDuringSchedulingIgnoredDuringExecution"
CLAIM = kinds.Kind("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
MI, NOW = 2**20, 1_800_000_000


@dataclass
class Node:
    name: str
    cpu: int = 4000
    memory: int = 8192
    """MiB."""
    pods: int = 110
    gpus: int = 0
    pool: str = "main"
    zone: str = "a"
    extra_labels: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)
    taint: str = ""
    cordoned: bool = False
    ready: bool = True
    disks: int = 16
    price: float = 100

    @property
    def labels(self):
        return {HOST: self.name, ZONE: self.zone, **({POOL: self.pool} if self.pool else {}), **self.extra_labels}

    @property
    def is_open(self):
        return self.ready and not self.cordoned

    def objects(self):
        room = {"cpu": f"{self.cpu}m", "memory": f"{self.memory}Mi", "pods": str(self.pods), GPU: str(self.gpus)}
        taints = [self.taint, "" if self.ready else "node.kubernetes.io/not-ready"]
        spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints if key]}
        conditions = [{"type": "Ready", "status": str(self.ready)}]
        yield (
            kinds.NODE,
            {
                "metadata": {"name": self.name, "labels": self.labels, "annotations": self.annotations},
                "spec": spec | {"unschedulable": self.cordoned},
                "status": {"capacity": dict(room), "allocatable": room, "conditions": conditions},
            },
        )
        driver = {"name": DRIVER, "nodeID": self.name, "allocatable": {"count": self.disks}}
        yield CSI_NODE, {"metadata": {"name": self.name}, "spec": {"drivers": [driver]}}


@dataclass
class App:
    name: str
    nodes: list
    """The name of each pod's node, or an empty one while it is pending."""
    size: tuple = (100, 128)
    """Millicores and MiB."""
    after: tuple | None = None
    namespace: str = "shop"
    kind: str = "ReplicaSet"
    gpus: int = 0
    selector: dict = field(default_factory=dict)
    not_in: dict = field(default_factory=dict)
    tolerates: str = ""
    port: int = 0
    disk_zones: list = field(default_factory=list)
    """For each pod."""
    apart: tuple = ()
    """A topology key and an app."""
    near: tuple = ()
    spread: tuple = ()
    """Each is a topology key, a skew and the fewest domains."""
    budget: int | None = None
    annotations: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)
    mean: float | None = None

    def pod(self, index, size=None):
        (cpu, memory), name = size or self.size, f"{self.name}-{index}"
        gpus = {GPU: str(self.gpus)} if self.gpus else {}
        ports = [{"containerPort": 80, "hostPort": self.port}] if self.port else []
        requests = {"cpu": f"{cpu}m", "memory": f"{memory}Mi", **gpus}
        owner = {"apiVersion": "apps/v1", "kind": self.kind, "metadata": {"name": self.name, "uid": self.name}}
        pod = objects.pod(
            name,
            labels={"app": self.name},
            annotations=self.annotations,
            owner=self.kind and owner,
            containers=[objects.container(requests=requests, limits=gpus, ports=ports)],
            pod_spec=self._rules(name) | self.spec,
        )
        pod["metadata"]["namespace"] = self.namespace
        return pod

    def _rules(self, name):
        affinity = {
            kind: {REQUIRED: [{"topologyKey": rule[0], "labelSelector": _of(rule[1]), "namespaceSelector": {}}]}
            for kind, rule in (("podAntiAffinity", self.apart), ("podAffinity", self.near))
            if rule
        }
        if self.not_in:
            shunned = [{"key": key, "operator": "NotIn", "values": [value]} for key, value in self.not_in.items()]
            affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": shunned}]}}
        common = {"whenUnsatisfiable": "DoNotSchedule", "labelSelector": _of(self.name)}
        return {
            "affinity": affinity,
            "nodeSelector": self.selector,
            "tolerations": [{"key": self.tolerates, "operator": "Exists"}] if self.tolerates else [],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}] if self.disk_zones else [],
            "topologySpreadConstraints": [
                common | {"topologyKey": key, "maxSkew": skew, "minDomains": fewest}
                for key, skew, fewest in self.spread
            ],
        }

    def objects(self):
        for index, zone in enumerate(self.disk_zones):
            yield from self._disk(f"{self.name}-{index}", zone, by_label=index % 2)
        for index, node in enumerate(self.nodes):
            pod = self.pod(index)
            pod["spec"]["nodeName"] = node
            yield kinds.POD, pod
        if self.budget is not None:
            metadata = {"name": self.name, "namespace": self.namespace}
            status = {"disruptionsAllowed": self.budget, "observedGeneration": 1}
            yield (
                kinds.DISRUPTION_BUDGET,
                {"metadata": metadata, "spec": {"selector": _of(self.name), "maxUnavailable": 1}, "status": status},
            )

    def _disk(self, name, zone, by_label):
        own, common = f"{self.namespace}-{name}", {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        claim, size = {"name": name, "namespace": self.namespace}, {"storage": "1Gi"}
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
        spec = {"capacity": size, "claimRef": claim, "csi": {"driver": DRIVER, "volumeHandle": own}}
        spec |= {} if by_label else {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        metadata = {"name": own, "labels": {ZONE: zone} if by_label else {}}
        yield VOLUME, {"metadata": metadata, "spec": common | spec, "status": {"phase": "Bound"}}
        metadata = claim | {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        yield CLAIM, {"metadata": metadata, "spec": common | {"volumeName": own, "resources": {"requests": size}}}

    @property
    def is_pinned(self):
        return not self.kind or self.budget == 0 or bool(self.annotations) or "schedulerName" in self.spec

    def selects(self, node):
        labels = node.labels.items()
        return self.selector.items() <= labels and labels.isdisjoint(self.not_in.items())

    def may_run_on(self, index, node):
        in_zone = not self.disk_zones or self.disk_zones[index] == node.zone
        return in_zone and self.selects(node) and node.taint in ("", self.tolerates)

    def size_of(self, resized):
        return (resized and self.after) or self.size

    def needs(self, size=None):
        """In the order of `room_of`."""
        return *(size or self.size), 1, self.gpus, int(bool(self.disk_zones))


def room_of(node):
    return node.cpu, node.memory, node.pods, node.gpus, node.disks


def _of(app):
    return {"matchLabels": {"app": app}}


@dataclass
class Cluster:
    nodes: list
    apps: list

    def objects(self):
        return [pair for each in (*self.nodes, *self.apps) for pair in each.objects()]

    def details(self, objects=None):
        details = ClusterDetails()
        for kind, raw in objects or self.objects():
            details.add(kind, raw)
        return details

    def pack(self, details=None):
        details = details or self.details()
        return count_nodes(details, self.resizes(details), {each.name: each.price for each in self.nodes}, NOW)

    def resizes(self, details):
        for app in (each for each in self.apps if each.after and each.nodes):
            pods = [details.pods[app.namespace, f"{app.name}-{index}"].pod for index in range(len(app.nodes))]
            raw = objects.workload(name=app.name)
            workload = summarize_workload(kinds.DEPLOYMENT, raw | {"metadata": {"name": app.name, "uid": app.name}})
            sizes = {"app": Size(app.after[0], None, app.after[1] * MI)}
            yield Resize((app.namespace, app.name), pods, footprint_of(workload, pods, pods[0], app.mean), sizes)
