"""One Node object, as its kubelet registers it."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from podfit.api.base import Json
from podfit.api.kinds import NODE
from podfit.api.times import format_time
from podfit.kube.client import KubeClient

DEFAULT_CAPACITY = {"cpu": "100k", "memory": "1Pi", "pods": "100k"}


class Machine(NamedTuple):
    name: str
    allocatable: Mapping[str, str] = {}
    """What it leaves out is ample."""
    labels: Mapping[str, str] = {}
    taints: Sequence[Json] = ()

    @property
    def capacity(self) -> dict[str, str]:
        return DEFAULT_CAPACITY | dict(self.allocatable)


async def register(kube: KubeClient, machine: Machine, kubelet_version: str) -> None:
    if not await kube.find(NODE, "", machine.name):
        labels = {"kubernetes.io/hostname": machine.name, "kubernetes.io/os": "linux", **machine.labels}
        spec = {"taints": list(machine.taints)}
        await kube.create(NODE, "", {"metadata": {"name": machine.name, "labels": labels}, "spec": spec})
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    status = {
        "capacity": machine.capacity,
        "allocatable": machine.capacity,
        "conditions": [ready | {"lastTransitionTime": format_time(time.time())}],
        "nodeInfo": {"kubeletVersion": kubelet_version, "operatingSystem": "linux"},
    }
    await kube.patch(NODE, "", machine.name, {"status": status}, "status")
