"""Readers of raw objects."""


def name_of(obj):
    return obj if isinstance(obj, str) else obj["metadata"]["name"]


def condition(obj, kind):
    return next((c for c in obj.get("status", {}).get("conditions") or () if c["type"] == kind), None)


def is_ready(pod):
    return (condition(pod, "Ready") or {}).get("status") == "True"


def size(pod, container=None):
    """The `resources` in the spec of a container, by default the first."""
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return _named(containers, pod, container).get("resources", {})


def running_size(pod, container=None):
    """The `resources` that the kubelet reports."""
    return container_status(pod, container).get("resources")


def container_status(pod, container=None):
    statuses = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    return _named(statuses, pod, container)


def _named(items, pod, name):
    return {item["name"]: item for item in items}[name or pod["spec"]["containers"][0]["name"]]
