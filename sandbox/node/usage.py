"""What a pod's containers use, as metrics-server would report it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from podfit.api.base import Json
from podfit.api.times import format_time
from sandbox.node.faults import Faults
from sandbox.node.room import amount, amounts

_IDLE = {"cpu": "5m", "memory": "16Mi"}


def measure(pods: Iterable[tuple[Json, Faults]], now: float) -> list[Json]:
    """The PodMetrics of the pods that have a running container."""
    running = [(pod, faults) for pod, faults in pods if _running(pod)]
    sharing = Counter(_workload(pod) for pod, faults in running if faults.cpu_load and _serves(pod))
    return [_pod(pod, faults, sharing[_workload(pod)], now) for pod, faults in running if not faults.no_metrics]


def _running(pod: Json) -> list[Json]:
    groups = ("containerStatuses", "initContainerStatuses")
    return [each for group in groups for each in pod["status"].get(group, ()) if "running" in each.get("state", {})]


def _serves(pod: Json) -> bool:
    return "deletionTimestamp" not in pod["metadata"]


def _workload(pod: Json) -> tuple[str, str]:
    """A Deployment's pods count as one workload, whichever of its ReplicaSets made them."""
    metadata = pod["metadata"]
    owner = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), metadata)
    revision = metadata.get("labels", {}).get("pod-template-hash")
    return metadata["namespace"], owner["name"].removesuffix(f"-{revision}") if revision else owner["name"]


def _pod(pod: Json, faults: Faults, sharing: int, now: float) -> Json:
    if faults.cpu_load and _serves(pod):
        faults = replace(faults, cpu_usage=f"{amount('cpu', faults.cpu_load) // sharing}m")
    metadata = {name: pod["metadata"][name] for name in ("name", "namespace", "labels") if name in pod["metadata"]}
    return {
        "metadata": metadata | {"creationTimestamp": format_time(now)},
        "timestamp": format_time(now + faults.clock_ahead - faults.metrics_age),
        "window": "15s",
        "containers": [_container(each, faults) for each in _running(pod)],
    }


def _container(status: Json, faults: Faults) -> Json:
    own = faults if faults.affects(status["name"]) else Faults()
    wanted = {"cpu": own.cpu_usage or _IDLE["cpu"], "memory": own.memory_usage or _IDLE["memory"]}
    limits = amounts(status.get("resources", {}).get("limits", {}))
    used = {name: min(amount(name, value), limits.get(name) or 2**62) for name, value in wanted.items()}
    return {
        "name": status["name"],
        "usage": {"cpu": f"{used['cpu'] * 10**6}n", "memory": f"{used['memory'] // 1024}Ki"},
    }
