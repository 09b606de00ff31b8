"""A small cluster in memory, built from raw objects, for the standard VPA's rules and the webhook's."""

import copy
import json

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.constraints import WEBHOOK_LEASE
from podfit.api.pod import summarize_pod
from podfit.api.records.reading import read_state
from podfit.api.times import format_time
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.rules.admission.new_pod import admit_pod
from podfit.rules.admission.patch import pod_patch
from podfit.rules.admission.replacements import Replacements
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action
from podfit.rules.planner import plan
from tests.harness import objects

NAMESPACE = "shop"
NOW = 1_800_000_000
HOUR = 3600
TEMPLATE = {"requests": objects.DEFAULT_REQUESTS, "limits": objects.DEFAULT_LIMITS}
TARGET = {"cpu": "150m", "memory": "96Mi"}
SIZED = {"requests": TARGET, "limits": {"cpu": "300m", "memory": "192Mi"}}
WIDE = {"lower": {"cpu": "1m", "memory": "1Mi"}, "upper": {"cpu": "100", "memory": "100Gi"}}


def with_memory(amount, cpu="100m"):
    """A container's resources, with its memory request equal to its limit."""
    return {"requests": {"cpu": cpu, "memory": amount}, "limits": {"memory": amount}}


def memory(amount):
    return {"requests": {"memory": amount}, "limits": {"memory": amount}}


def resized_by_hand(pod, resources, now):
    """As `kubectl patch --subresource resize` leaves a pod."""
    for side, values in resources.items():
        pod["spec"]["containers"][0]["resources"].setdefault(side, {}).update(values)
    owned = {f"f:{side}": {f"f:{name}": {} for name in values} for side, values in resources.items()}
    fields = {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:resources": owned}}}}
    entry = {"manager": "kubectl-patch", "subresource": "resize", "time": format_time(now), "fieldsV1": fields}
    pod["metadata"]["managedFields"] = [entry]


def apply_patch(document, patch):
    """As strict as the API server: a missing parent, or removing what is not there, is an error."""
    document = copy.deepcopy(document)
    for operation in patch:
        *parents, last = (part.replace("~1", "/") for part in operation["path"].split("/")[1:])
        node = document
        for part in parents:
            node = node[int(part)] if isinstance(node, list) else node[part]
        if operation["op"] == "remove":
            del node[last]
        else:
            node[last] = operation["value"]
    return document


def resources_of(pod, index=0):
    return pod["spec"]["containers"][index].get("resources", {})


def record_of(pod):
    return json.loads(pod["metadata"].get("annotations", {}).get(keys.LAST_CHANGE, "{}"))


def state_after(decided, raw_vpa):
    """The VPA's annotation once the plan's state is stored and its events are published."""
    text = decided.state or raw_vpa["metadata"].get("annotations", {}).get(keys.STATE)
    if decided.notices and decided.hold != "InvalidAnnotation":
        state = read_state(text or "{}")
        text = state.but(reported=sorted({*state.reported, *(each.key for each in decided.notices)})).encode()
    return {keys.STATE: text} if text else {}


class World:
    """The Deployment `web` with its ReplicaSet and running pods `web-0`, `web-1`..., and a live webhook."""

    def __init__(self, replicas=2, *, age=60, annotations=None, **template):
        self.state, self.places, self.now = ClusterState(), Replacements(), NOW
        self.template, self.pods, self._made = template, {}, 0
        deployment = objects.workload(replicas=replicas, annotations=annotations, **template)
        self.deployment = self.put(kinds.DEPLOYMENT, deployment)
        self.replica_set = self.owned(kinds.REPLICA_SET, "web-a", self.deployment, replicas=replicas)
        self.lease("podfit/test")
        for _ in range(replicas):
            self.run(self.new_pod(), age=age)

    def put(self, kind, raw, *, age=24 * HOUR, namespace=NAMESPACE):
        metadata = raw["metadata"]
        if "uid" not in metadata:
            self._made += 1
            metadata |= {"uid": f"{self._made:08}", "creationTimestamp": format_time(self.now - age)}
        metadata["namespace"] = namespace
        self.state.store(kind).add(raw)
        return raw

    def owned(self, kind, name, owner, **options):
        raw = objects.workload(kind, name, selector={"app": "web"}, **options)
        raw["metadata"]["ownerReferences"] = objects.pod("", owner=owner)["metadata"]["ownerReferences"]
        return self.put(kind, raw)

    def lease(self, holder, age=0):
        spec = {"holderIdentity": holder, "renewTime": format_time(self.now - age)}
        self.put(kinds.LEASE, {"metadata": {"name": WEBHOOK_LEASE}, "spec": spec}, namespace="kube-system")

    def limit_range(self, name="limits", **item):
        self.put(kinds.LIMIT_RANGE, {"metadata": {"name": name}, "spec": {"limits": [{"type": "Container"} | item]}})

    def quota(self, hard, used, **scopes):
        spec = {"hard": hard, **scopes}
        self.put(kinds.RESOURCE_QUOTA, {"metadata": {"name": "q"}, "spec": spec, "status": {"used": used}})

    def vpa(self, mode="Recreate", target=TARGET, *, name="web", of="web", age=HOUR, lower=None, upper=None, **options):
        self.raw_vpa = self.put(kinds.STANDARD_VPA, objects.standard_vpa(name, of, mode=mode, **options), age=age)
        return self.recommend(*([objects.recommendation(target, lower=lower, upper=upper)] if target else []))

    def recommend(self, *entries):
        self.raw_vpa["status"] = {"recommendation": {"containerRecommendations": list(entries)}}
        self.put(kinds.STANDARD_VPA, self.raw_vpa)
        return self

    def annotate_vpa(self, annotations):
        self.raw_vpa["metadata"].setdefault("annotations", {}).update(annotations)
        self.put(kinds.STANDARD_VPA, self.raw_vpa)

    def new_pod(self, **options):
        """As its controller would send it."""
        defaults = {"labels": {"app": "web"}, "owner": self.replica_set, **self.template}
        # Through JSON, so that no two containers share a map.
        raw = json.loads(json.dumps(objects.pod("", **defaults | options)))
        raw["metadata"] |= {"generateName": "web-", "namespace": NAMESPACE}
        return raw

    def run(self, raw, *, age=0, ready=True):
        since = format_time(self.now - age)
        raw["metadata"]["name"] = name = f"web-{len(self.pods)}"
        raw["spec"]["nodeName"] = "node"
        ready_condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": since}
        raw["status"] = {"phase": "Running", "startTime": since, "conditions": [ready_condition]}
        self.pods[name] = self.put(kinds.POD, raw, age=age)
        self.apply(name)
        return raw

    def edit(self, name, part="status", **fields):
        self.pods[name][part].update(fields)
        self.put(kinds.POD, self.pods[name])

    def apply(self, name):
        """The kubelet applies the pod's spec."""
        pod = self.pods[name]
        for group, key in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
            earlier = {each["name"]: each for each in pod["status"].get(key, ())}
            pod["status"][key] = [
                earlier.get(each["name"], {})
                | {"name": each["name"], "state": {"running": {}}, "resources": copy.deepcopy(each["resources"])}
                for each in pod["spec"].get(group, ())
            ]
        self.edit(name, conditions=pod["status"]["conditions"][:1])

    def answer_resize(self, name, kind, reason=""):
        answer = {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": format_time(self.now)}
        self.edit(name, conditions=[self.pods[name]["status"]["conditions"][0], answer])

    def oom_kill(self, name, after=60, *, down=False):
        times = {"startedAt": format_time(self.now - after), "finishedAt": format_time(self.now)}
        status = self.pods[name]["status"]["containerStatuses"][0]
        restarts = status.get("restartCount", 0) + 1
        status |= {"lastState": {"terminated": {"reason": "OOMKilled", **times}}, "restartCount": restarts}
        status |= {"state": {"waiting": {"reason": "CrashLoopBackOff"}}} if down else {}
        self.edit(name)

    def restart(self, name):
        """As a resize policy does."""
        status = self.pods[name]["status"]["containerStatuses"][0]
        status["lastState"] = {"terminated": {"reason": "Error", "finishedAt": format_time(self.now)}}
        self.edit(name)

    def settle(self, **options):
        """Passes until nothing is left to do now, with a kubelet and a controller that act at once."""
        notices = []
        for _ in range(40):
            decided = self.sync(**options)
            notices += [notice.reason for notice in decided.notices]
            if not decided.steps and decided.state is None:
                return notices
            self.wait(1)
            for step in decided.steps:
                if step.action is Action.EVICT:
                    self.state.pods.put((NAMESPACE, step.pod), None)
                    self.run(self.admit(**options))
                else:
                    self.apply(step.pod)
        raise AssertionError("it never comes to rest")

    def values(self, resource="memory", side="requests"):
        """Of the pods that are there."""
        live = (self.pods[pod.name] for pod in sorted(self.state.pods.values(), key=lambda pod: pod.name) if pod.live)
        return [resources_of(pod)[side][resource] for pod in live]

    def wait(self, seconds):
        self.now += seconds
        self.lease("podfit/test")

    def plan(self, name="web", readings=None, **options):
        vpa, options = self.state.vpas[Flavor.STANDARD].get(NAMESPACE, name), Options(**options)
        return plan(*gather(vpa, self.state, options, self.now), options, self.now, readings)

    def reasons(self, name="web", **options):
        return [verdict.reason for verdict in self.plan(name, **options).verdicts]

    def sync(self, **options):
        """Makes a plan's writes. The kubelet and the controller have yet to react."""
        decided = self.plan(**options)
        self.annotate_vpa(state_after(decided, self.raw_vpa))
        for step in decided.steps:
            pod = self.pods[step.pod]
            if step.action is Action.EVICT:
                self.edit(step.pod, "metadata", deletionTimestamp=format_time(self.now))
                continue
            containers = {
                each["name"]: each for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
            }
            for change in step.containers:
                for side, values in change.size.to_resources().items():
                    containers[change.name]["resources"].setdefault(side, {}).update(values)
            merged = pod["metadata"].get("annotations", {}) | (step.annotations or {})
            self.edit(step.pod, "metadata", annotations={k: v for k, v in merged.items() if v is not None})
        return decided

    def admission(self, raw=None, **options):
        pod = summarize_pod(raw or self.new_pod())
        return admit_pod(pod, self.state, Options(**options), SpdOptions(), self.places, self.now)

    def admit(self, raw=None, **options):
        """The pod as the webhook leaves it."""
        raw = raw or self.new_pod()
        admission = self.admission(raw, **options)
        if admission.place:
            self.places.take(admission.place)
        return apply_patch(raw, pod_patch(raw, summarize_pod(raw), admission))
