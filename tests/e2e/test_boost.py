"""A start-up boost, and a runtime's heap, through the webhook and a real Temporal."""

import asyncio
import time

from podfit.api import annotations as keys
from podfit.api.kinds import STANDARD_VPA
from podfit.api.times import parse_time
from tests.harness import objects
from tests.harness.pods import running_size, size
from tests.harness.syncs import evictions, workflow_id
from tests.harness.waiting import eventually
from tests.harness.webhook import updater_flags

MARK = keys.BOOSTED + "app"
SECONDS = 12


def boost(seconds):
    return {"startupBoost": {"cpu": {"type": "Factor", "factor": 4, "durationSeconds": seconds}}}


async def test_a_boost_ends_on_time_whatever_happens_meanwhile(ns, podfit, webhook, temporal):
    flags = (*updater_flags(ns), "--startup-boost-limit", "5s")
    vpas = {
        "single": {"mode": "Recreate", "spec": boost(SECONDS)},
        "unready": {"mode": "Off", "annotations": {keys.STARTUP_BOOST: "+500m"}},
        "orphan": {"mode": "Initial", "spec": boost(3600)},
    }
    for name, options in vpas.items():
        await ns.recommend(await ns.standard_vpa(name, **options), {"cpu": "150m", "memory": "100Mi"})
    ns.inject("unready-*", unready=True)
    worker, bridge, _ = await asyncio.gather(podfit("worker", *flags), podfit("bridge", *flags), webhook())
    java = {"args": ["-Xmx256m", "-Dpassword=hunter2"], **objects.memory("1Gi")}
    await asyncio.gather(ns.deployment("unready", wait=False), ns.deployment("orphan"), ns.deployment("single", **java))

    async def has(name, cpu, *, boosted):
        (pod,) = await ns.pods(name)
        assert size(pod)["requests"]["cpu"] == cpu and running_size(pod) == size(pod)
        assert (MARK in pod["metadata"].get("annotations", {})) is boosted
        return pod

    pod = await has("single", "600m", boosted=True)
    assert size(pod)["limits"] == {"cpu": "1200m", "memory": "384Mi"}
    await has("orphan", "600m", boosted=True)
    await ns.delete(STANDARD_VPA, "orphan")
    await eventually(lambda: has("orphan", "150m", boosted=False))
    await eventually(lambda: has("unready", "100m", boosted=False))
    assert any(each.name.startswith("unready") for each in ns.writes(subresource="resize", code=200))

    # From here on only Temporal's timer knows of the boost.
    assert "Boosted" in await temporal.summary(workflow_id(ns, "single", "vpa"))
    await asyncio.gather(worker.kill(), bridge.kill())
    await has("single", "600m", boosted=True)
    await worker.start()

    async def ended():
        return size((await ns.pods("single"))[0])["requests"]["cpu"] == "150m"

    await eventually(ended)
    ready = next(each for each in pod["status"]["conditions"] if each["type"] == "Ready")
    assert time.time() >= parse_time(ready["lastTransitionTime"]) + SECONDS
    after = await eventually(lambda: has("single", "150m", boosted=False))
    assert after["metadata"]["uid"] == pod["metadata"]["uid"] and not evictions(ns)
    recorded = b"".join(each.SerializeToString() for each in await temporal.events(workflow_id(ns, "single", "vpa")))
    assert pod["metadata"]["name"].encode() in recorded and b"hunter2" not in recorded
    assert "hunter2" not in worker.log + bridge.log
