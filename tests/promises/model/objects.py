"""The model as an API server would serve it."""

import json
from functools import lru_cache

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.times import format_time
from tests.harness import objects
from tests.promises.model.prometheus import GATE
from tests.promises.model.sizes import resources_of

NAMESPACE = "shop"
LABELS = {"app": "web"}
_MESSAGES = {
    "Error": "cannot decrease memory limits: attempting to set the memory limit below current usage",
    "Deferred": "Node didn't have enough resource: cpu, requested: 900, used: 3500, capacity: 4000",
}
stamp = lru_cache(maxsize=4096)(format_time)


def metadata(name, created, **fields):
    return {"name": name, "namespace": NAMESPACE, "uid": f"uid-{name}", "creationTimestamp": stamp(created), **fields}


def pod_spec(scenario, size, image):
    # Katalyst's annotation carries a restart policy of its own.
    restarts_for = () if scenario.by_annotation else scenario.restarts_for
    policy = [{"resourceName": resource, "restartPolicy": "RestartContainer"} for resource in restarts_for]
    names = dict.fromkeys(field.container for field in size)
    images = {"app": f"shop/web:{image}", "sidecar": "proxy:1"}
    return {
        "containers": [
            {"name": name, "image": images[name], "resources": resources_of(size, name), "resizePolicy": policy}
            for name in names
        ]
    }


def workload(scenario, kind, name, created, replicas, pod_spec):
    spec = {"replicas": replicas, "selector": {"matchLabels": LABELS}}
    spec["template"] = {"metadata": {"labels": LABELS}, "spec": pod_spec}
    raw = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata(name, created), "spec": spec}
    if kind == kinds.REPLICA_SET:
        raw["metadata"]["ownerReferences"] = [_owner(kinds.DEPLOYMENT, "web")]
    elif not scenario.standard:
        raw["metadata"]["annotations"] = {keys.VPA_ENABLE: "true", keys.VPA_NAME: "web"}
    return raw


def new_pod(scenario, name, revision, size, image):
    """As its controller sends it."""
    owner = _owner(kinds.STATEFUL_SET, "web") if scenario.stateful else _owner(kinds.REPLICA_SET, f"web-r{revision}")
    naming = {"name": name} if scenario.stateful else {"generateName": "web-"}
    fields = {"namespace": NAMESPACE, "labels": LABELS, "ownerReferences": [owner], **naming}
    return {"metadata": fields, "spec": pod_spec(scenario, size, image)}


def pod(scenario, pod):
    raw = new_pod(scenario, pod.name, pod.revision, pod.spec, pod.image)
    raw["spec"]["nodeName"] = "node"
    raw["metadata"] |= metadata(
        pod.name,
        pod.created,
        uid=pod.uid,
        resourceVersion=str(pod.version),
        generation=pod.generation,
        annotations=dict(pod.annotations),
        managedFields=_managed_fields(pod),
    )
    if pod.deleted:
        raw["metadata"]["deletionTimestamp"] = stamp(pod.gone_at)
    conditions = [{"type": "Ready", "status": str(pod.ready), "lastTransitionTime": stamp(pod.ready_changed)}]
    if answer := pod.answer:
        times = {"lastTransitionTime": stamp(answer.since), "observedGeneration": answer.generation}
        message = _MESSAGES[answer.reason]
        conditions.append({"type": answer.type, "status": "True", "reason": answer.reason, "message": message} | times)
    raw["status"] = {
        "phase": "Failed" if pod.failed else "Running",
        "startTime": stamp(pod.created),
        "conditions": conditions,
        "containerStatuses": [_container_status(pod, each) for each in pod.containers.values()],
    }
    if pod.failed:
        raw["status"] |= {"reason": "Evicted", "message": "The node was low on resource: memory."}
    return raw


def vpa(scenario, created):
    target = {"apiVersion": "apps/v1", "kind": "StatefulSet" if scenario.stateful else "Deployment"}
    target["metadata"] = {"name": "web"}
    policy = {"containerName": "*", "controlledResources": ["cpu", "memory"]}
    if scenario.max_memory:
        policy["maxAllowed"] = {"memory": f"{scenario.max_memory}Mi"}
    if scenario.by_annotation and scenario.restarts_for:
        policy["resourceResizePolicy"] = "Restart"
    if scenario.standard:
        raw = objects.standard_vpa("web", target, mode=scenario.mode, container_policies=[policy])
    else:
        raw = objects.katalyst_vpa("web", target, container_policies=[policy])
    controls = {keys.STAGES: scenario.stages, keys.MAX_STEP: scenario.max_step and f"{scenario.max_step}%"}
    controls[keys.GATES] = GATE if scenario.prometheus == "a gate" else ""
    annotations = {key: value for key, value in controls.items() if value}
    return raw | {"metadata": metadata("web", created, uid="uid-vpa", annotations=annotations), "status": {}}


def vpa_status(scenario, target, pod_targets):
    if not scenario.standard:
        own = [{"podName": name, "containerRecommendations": _katalyst(size)} for name, size in pod_targets.items()]
        return {"containerResources": _katalyst(target), "podResources": own}
    entries = []
    for name in dict.fromkeys(field.container for field in target):
        lower, wanted, upper = (
            resources_of({field: int(value * factor) for field, value in target.items()}, name)["requests"]
            for factor in (1 - scenario.bounds, 1, 1 + scenario.bounds)
        )
        entries.append(objects.recommendation(wanted, name, lower=lower, upper=upper))
    return {"recommendation": {"containerRecommendations": entries}}


def known_peaks(known):
    return json.dumps({"app": resources_of(known, "app")["limits"]}) if known else None


def budget(scenario, created, replicas, healthy):
    desired = max(replicas - scenario.max_unavailable, 0)
    counts = {"expectedPods": replicas, "currentHealthy": healthy, "desiredHealthy": desired}
    return {
        "metadata": metadata("web", created, generation=1),
        "spec": {"selector": {"matchLabels": LABELS}, "maxUnavailable": scenario.max_unavailable},
        "status": {"observedGeneration": 1, "disruptionsAllowed": max(healthy - desired, 0), **counts},
    }


def lease(name, *, spec=None, annotations=None):
    return {"metadata": {"name": name, "namespace": "kube-system", "annotations": annotations}, "spec": spec}


def _owner(kind, name):
    return {"apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": f"uid-{name}", "controller": True}


def _katalyst(size):
    names = dict.fromkeys(field.container for field in size)
    return [objects.katalyst_target(name, **resources_of(size, name)) for name in names]


def _managed_fields(pod):
    """A manager whose values have all been overwritten loses its entry."""
    owned = {}
    for (container, resource, side), manager in pod.managers.items():
        fields = owned.setdefault(manager, {}).setdefault(f'k:{{"name":"{container}"}}', {"f:resources": {}})
        fields["f:resources"].setdefault(f"f:{side}", {})[f"f:{resource}"] = {}
    entries = [{"manager": "kube-controller-manager", "operation": "Update", "time": stamp(pod.created)}]
    for manager, containers in owned.items():
        entry = {"manager": manager, "operation": "Update", "subresource": "resize"}
        fields = {"f:spec": {"f:containers": containers}}
        entries.append(entry | {"time": stamp(pod.managed_at[manager]), "fieldsV1": fields})
    return entries


def _container_status(pod, container):
    status = {"name": container.name, "restartCount": container.restarts, "ready": container.ready}
    status["resources"] = resources_of(pod.running, container.name)
    if last := container.last:
        times = {"startedAt": stamp(last.started), "finishedAt": stamp(last.finished)}
        status["lastState"] = {"terminated": {"reason": last.reason, "exitCode": 137, **times}}
    if pod.failed:
        times = {"startedAt": stamp(container.started or pod.created), "finishedAt": stamp(pod.ready_changed)}
        return status | {"state": {"terminated": {"reason": "Error", "exitCode": 137, **times}}}
    if container.started is None:
        return status | {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    return status | {"state": {"running": {"startedAt": stamp(container.started)}}}
