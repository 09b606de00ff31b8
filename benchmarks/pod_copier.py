"""Fills etcd with copies of one stored pod. Creating 50,000 through the API server would take a quarter of an hour."""

import random
import uuid
from base64 import b64decode, b64encode
from dataclasses import dataclass

import aiohttp

from benchmarks.realistic_pod import pod_name, realistic_pod, running_status, workload_name
from benchmarks.rig import Rig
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
        found = await _call(rig, "range", {"key": _key(rig, pod["metadata"]["name"])})
        await rig.sandbox.kube.delete(POD, rig.ns.name, pod["metadata"]["name"], {"gracePeriodSeconds": 0})
        return PodCopier(rig, pod["metadata"], b64decode(found["kvs"][0]["value"]))

    async def copy_for(self, owner: Json, count: int) -> None:
        workload, puts = owner["metadata"]["name"], []
        for index in range(count):
            name, value = pod_name(workload, index), self.stored
            # Each replacement is as long as what it replaces, so the protobuf stays valid.
            for old, new in (
                (self.model["name"], name),
                (_MODEL, workload),
                (self.model["uid"], str(uuid.uuid4())),
                (self.model["ownerReferences"][0]["uid"], owner["metadata"]["uid"]),
                ("node-000", f"node-{random.randrange(500):03}"),
            ):
                value = value.replace(old.encode(), new.encode())
            puts.append({"requestPut": {"key": _key(self.rig, name), "value": b64encode(value).decode()}})
        await _call(self.rig, "txn", {"success": puts})


def _key(rig: Rig, name: str) -> str:
    return b64encode(f"/registry/pods/{rig.ns.name}/{name}".encode()).decode()


async def _call(rig: Rig, method: str, body: Json) -> Json:
    url = f"{rig.sandbox.etcd.url}/v3/kv/{method}"
    async with aiohttp.request("POST", url, json=body, raise_for_status=True) as response:
        reply: Json = await response.json()
        return reply
