"""Fills in what a cluster would add to a pod, and makes the pods of a workload that came without any."""

from cli.shared.key_paths import at
from podfit.api.base import Json
from podfit.api.times import format_time

_LONG_AGO = format_time(1)
_POD_SPECS = {"Pod": "spec", "CronJob": "spec.jobTemplate.spec.template.spec"}


def pod_of(workload: Json) -> Json:
    """Without a name: its replicas differ in nothing else."""
    metadata, template = workload["metadata"], pod_controller_spec(workload)["template"]
    owner = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": metadata["name"]}
    own = {"namespace": metadata["namespace"], "creationTimestamp": _LONG_AGO}
    owners = [owner | {"controller": True}]
    return {"metadata": template["metadata"] | own | {"ownerReferences": owners}, "spec": template["spec"]}


def has_pod_template(workload: Json) -> bool:
    return bool(at(workload, "spec", "template", "spec", "containers"))


def containers_in(body: Json) -> tuple[str, int]:
    """The field, and how many, with the init containers. The object's form has yet to be checked."""
    spec = _POD_SPECS.get(body["kind"], "spec.template.spec")
    groups = (at(body, *spec.split("."), group) for group in ("containers", "initContainers"))
    count = sum(len(each) for each in groups if isinstance(each, list))
    return f"{spec}.containers" if count else "", count


def pod_controller_spec(workload: Json) -> Json:
    spec: Json = workload["spec"]["jobTemplate"]["spec"] if workload["kind"] == "CronJob" else workload["spec"]
    return spec


def as_running(pod: Json, defaults: Json) -> Json:
    """Admitted, ready, and old enough to be changed."""
    spec = pod["spec"] | {"nodeName": pod["spec"]["nodeName"] or "a node"}
    for group in ("containers", "initContainers"):
        spec[group] = [each | {"resources": _defaulted(each["resources"], defaults)} for each in spec[group]]
    statuses = [
        {"name": each["name"], "state": {"running": {}}, "resources": each["resources"]}
        for each in spec["containers"] + spec["initContainers"]
    ]
    status = {
        "phase": "Running",
        "startTime": _LONG_AGO,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": statuses,
    }
    return {"metadata": {"creationTimestamp": _LONG_AGO} | pod["metadata"], "spec": spec, "status": status}


def container_defaults(limit_ranges: list[Json]) -> Json:
    """The resources that a container gets where it names none. The first LimitRange that has one wins."""
    limits: Json = {}
    requests: Json = {}
    for item in reversed([item for each in limit_ranges for item in each.get("spec", {}).get("limits", ())]):
        if item["type"] == "Container":
            default = item.get("max", {}) | item.get("default", {})
            limits |= default
            requests |= item.get("min", {}) | default | item.get("defaultRequest", {})
    return {"requests": requests, "limits": limits}


def _defaulted(resources: Json, defaults: Json) -> Json:
    limits, requests = resources["limits"], resources["limits"] | resources["requests"]
    return {"requests": defaults["requests"] | requests, "limits": defaults["limits"] | limits}
