"""Fills etcd with copies of one stored pod. Creating 50,000 through the API server would take a quarter of an hour."""

import random
import uuid
from dataclasses import dataclass

from benchmarks.realistic_pod import pod_name, realistic_pod, running_status, workload_name
from benchmarks.rig import Rig
from benchmarks.stored import read_stored, replaced, store
from podfit.api.base import Json
from podfit.api.kinds import POD, REPLICA_SET
from tests.harness import objects

_MODEL = workload_name(99999)


@dataclass
class PodCopier:
    rig: Rig
    model: Json
    stored: bytes

    @staticmethod
    async def prepare(rig: Rig) -> "PodCopier":
        owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, _MODEL))
        pod = await rig.ns.create(POD, realistic_pod(owner, 0))
        await rig.ns.patch(POD, pod, {"status": running_status(pod)}, "status")
        (stored,) = (await read_stored(rig, _key(rig, pod["metadata"]["name"]))).values()
        await rig.sandbox.kube.delete(POD, rig.ns.name, pod["metadata"]["name"], {"gracePeriodSeconds": 0})
        return PodCopier(rig, pod["metadata"], stored)

    async def copy_for(self, owner: Json, count: int) -> None:
        workload, copies = owner["metadata"]["name"], {}
        for name in (pod_name(workload, index) for index in range(count)):
            changes = {
                self.model["name"]: name,
                _MODEL: workload,
                self.model["uid"]: str(uuid.uuid4()),
                self.model["ownerReferences"][0]["uid"]: owner["metadata"]["uid"],
                "node-000": f"node-{random.randrange(500):03}",
            }
            copies[_key(self.rig, name)] = replaced(self.stored, changes)
        await store(self.rig, copies)


def _key(rig: Rig, name: str) -> bytes:
    return f"/registry/pods/{rig.ns.name}/{name}".encode()
