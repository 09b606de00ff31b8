"""Replays what a real kubelet was seen to do, and compares every update."""

import asyncio
import json
from contextlib import aclosing
from itertools import groupby

import pytest

from podfit.api.kinds import POD
from tests.harness import container_status, size
from tests.harness.crds import SHARED

TRACE = SHARED / "cases" / "kubelet-resize-trace.jsonl"
RECORDED_CONDITIONS = ("PodResizePending", "PodResizeInProgress", "Ready")
RECORDED_FIELDS = ("allocatedResources", "resources", "restartCount", "ready", "state", "lastState")
UNRECORDED = ("lastProbeTime", "lastTransitionTime", "startedAt", "finishedAt")
FAULTS_FROM_STEP = {
    "start": {"capacity": {"cpu": "2"}, "memory_usage": "53182464"},
    "deferred": {"used": {"cpu": "1400m"}},
    "room frees up": {"used": None},
}


@pytest.mark.skipif(not TRACE.exists(), reason="the recorded kubelet trace is not beside this checkout")
async def test_the_node_reproduces_a_real_kubelet(ns):
    updates = [json.loads(line) for line in TRACE.read_text().splitlines()]
    spec = None
    for step, group in groupby(updates, lambda update: update.pop("step")):
        expected = list(group)
        name = "restarting" if step == "restart policy" else "traced"
        if step == "restart policy":
            await ns.pod(name, restart_on=["memory"], **updates[0]["spec"])
        version = (await ns.kube.request("GET", POD.path(ns.name)))["metadata"]["resourceVersion"]
        if step != "start":
            version = (await ns.get(POD, name))["metadata"]["resourceVersion"]

        ns.inject(**FAULTS_FROM_STEP.get(step, {}))
        if step == "start":
            await ns.pod(name, wait=False, pod_spec={"nodeName": ns.sandbox.node.name}, **expected[0]["spec"])
        elif expected[0]["spec"] != spec:
            await ns.resize(name, **expected[0]["spec"])
        spec = expected[0]["spec"]

        seen = await next_updates(ns, version, len(expected))
        assert [as_recorded(pod) for pod in seen] == expected, step
        await ns.sandbox.node.idle()
        assert (await ns.get(POD, name))["metadata"] == seen[-1]["metadata"], f"an extra update in {step}"


async def next_updates(ns, version, count):
    pods = []
    watch = ns.kube.watch(POD, ns.name, {"resourceVersion": version}, silence=60)
    async with asyncio.timeout(60), aclosing(watch):
        while len(pods) < count:
            event = await anext(watch)
            if event["type"] != "BOOKMARK":
                pods.append(event["object"])
    return pods


def as_recorded(pod):
    status = pod["status"]
    container = container_status(pod) if "containerStatuses" in status else {}
    recorded = {
        "phase": status["phase"],
        "observedGeneration": status.get("observedGeneration"),
        "conditions": [without_times(c) for c in status.get("conditions", ()) if c["type"] in RECORDED_CONDITIONS],
        "container": {k: without_times(v) for k, v in container.items() if k in RECORDED_FIELDS and v != {}},
    }
    return {"generation": pod["metadata"]["generation"], "spec": size(pod), "status": recorded}


def without_times(value):
    if not isinstance(value, dict):
        return value
    return {key: without_times(item) for key, item in value.items() if key not in UNRECORDED}
