"""A pod as clusters have them: two containers, environment, probes, volumes and annotations of its own."""

import secrets
import time

from podfit.api.base import Json
from podfit.api.times import format_time
from tests.harness import container, objects


def workload_name(number: int) -> str:
    return f"shop{number:05}"


def pod_name(workload: str, index: int) -> str:
    return f"{workload}-{index:05}"


def realistic_pod(owner: Json, index: int, **resources: Json | None) -> Json:
    """`resources` are the `requests` and `limits` of each container."""
    app = owner["metadata"]["name"]
    name = pod_name(app, index)
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    env = [{"name": f"SETTING_{number}", "value": secrets.token_hex(16)} for number in range(30)]
    common = {"readinessProbe": probe, "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}], **resources}
    pod: Json = objects.pod(
        name,
        owner=owner,
        # A label that is the pod's alone, as in a StatefulSet, so that no two share their labels.
        labels={"app": app, "app.kubernetes.io/part-of": "shop", "version": "v1.2.3", "instance": name},
        annotations={"checksum/config": secrets.token_hex(32), "network-status": secrets.token_hex(300)},
        containers=[container(env=env, args=["--serve", "--port=8080"], **common), container("proxy", **common)],
        pod_spec={"nodeName": "node-000", "volumes": [{"name": "config", "emptyDir": {}}]},
    )
    return pod


def running_status(pod: Json, since: float | None = None) -> Json:
    now = format_time(since or time.time())
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in kinds],
        "containerStatuses": [
            {
                "name": each["name"],
                "image": each["image"],
                "imageID": f"app@sha256:{secrets.token_hex(32)}",
                "containerID": f"containerd://{secrets.token_hex(32)}",
                "ready": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": now}},
                "resources": each["resources"],
                "allocatedResources": each["resources"]["requests"],
            }
            for each in pod["spec"]["containers"]
        ],
    }
