"""Under the label, harm long after a cut brings the template back, and a leak comes to an end."""

import asyncio
import json
from functools import partial

import pytest

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, POD, STANDARD_VPA
from podfit.local.process import LOOPBACK, free_port
from tests.harness import container_status, eventually, name_of, size
from tests.harness.metrics import Scrape
from tests.harness.objects import memory
from tests.harness.standard import wait_for_notice, wait_for_pods, wait_for_state
from tests.harness.syncs import QUICK
from tests.harness.webhook import wait_for_next_size

WEB = "podfit-deployment-web"
HURRIED = (*QUICK, "--soak", "200ms", "--oom-watch", "200ms")


async def without_recommender(podfit, *flags):
    """Returns the bridge."""
    return (await asyncio.gather(*(podfit(role, *HURRIED, *flags) for role in ("bridge", "worker"))))[0]


async def labelled(ns, target, *, replicas=1, **template):
    await ns.deployment(replicas=replicas, labels={keys.MODE: "apply"}, **template)
    await eventually(lambda: ns.get(STANDARD_VPA, WEB))
    await ns.annotate(STANDARD_VPA, WEB, {keys.MAX_STEP: "none"})
    await ns.recommend(WEB, target)


async def proven(ns, resources):
    await wait_for_state(ns, WEB, lambda state: "trial" not in state and state["proven"]["app"] == resources)
    await wait_for_next_size(ns, resources)


async def release(ns):
    await ns.patch(DEPLOYMENT, "web", {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})


async def test_a_release_that_needs_more_memory_is_killed_once_and_the_commands_say_who_cut_it(
    ns, podfit, webhook, cli
):
    await asyncio.gather(without_recommender(podfit), webhook())
    await labelled(ns, {"memory": "560Mi"}, **memory("2Gi"))
    await proven(ns, memory("560Mi"))

    (old,) = await ns.pods()
    ns.inject(memory_need="1800Mi")
    ns.inject(name_of(old), memory_need="1Mi")
    spec = (await ns.get(DEPLOYMENT, "web"))["spec"]["template"]["spec"]
    spec["containers"][0]["image"] = "app:2"
    await ns.patch(DEPLOYMENT, "web", {"spec": {"template": {"spec": spec}}})

    (pod,) = await wait_for_pods(ns, "web", [memory("2Gi")])
    assert name_of(pod) != name_of(old)
    asked = [each for each in ns.writes(resource="pods", subresource="resize", code=200) if each.name == name_of(pod)]
    assert len(asked) == 1 and container_status(pod)["lastState"]["terminated"]["reason"] == "OOMKilled"
    for command in (("history",), ("explain", WEB)):
        said = " ".join((await cli(*command, "-n", ns.name)).stdout.split())
        assert "killed at 560Mi; podfit cut it from 2Gi at" in said, said


async def test_a_start_that_fails_on_a_proven_cpu_gets_the_template_s(ns, podfit, webhook):
    guaranteed = {side: {"cpu": "400m", "memory": "64Mi"} for side in ("requests", "limits")}
    await asyncio.gather(without_recommender(podfit), webhook())
    await labelled(ns, {"cpu": "115m"}, **guaranteed)
    await proven(ns, {side: values | {"cpu": "115m"} for side, values in guaranteed.items()})

    (old,) = await ns.pods()
    ns.inject(cpu_crash_need="300m")
    ns.inject(name_of(old), cpu_crash_need="1m")
    await release(ns)

    await wait_for_pods(ns, "web", [guaranteed])
    assert "podfit cut it from 400m" in (await wait_for_notice(ns, WEB, "RolledBack"))["message"]
    await wait_for_next_size(ns, guaranteed)


async def test_one_replica_s_leak_ends_at_the_bound(ns, podfit):
    process = await without_recommender(podfit, "--max-growth", "1.5")
    await labelled(ns, {"memory": "512Mi"}, replicas=5, **memory("512Mi"))
    leaking = name_of((await ns.pods())[0])
    ns.inject(leaking, memory_need="16Gi")

    assert "--max-growth stops container app at 768Mi" in (await wait_for_notice(ns, WEB, "Leaking"))["message"]
    limits = {name_of(pod): size(pod)["limits"]["memory"] for pod in await ns.pods()}
    assert (limits.pop(leaking), set(limits.values())) == ("768Mi", {"615Mi"})
    samples = (await Scrape.of(process)).samples
    assert [
        each.value for each in samples if each.name == "podfit_vpa_pods" and each.labels["reason"] == "Leaking"
    ] == [1]


@pytest.mark.parametrize("down", ["the workers", "Temporal"])
async def test_a_kill_outlives_a_pod_that_is_deleted_before_any_pass(ns, podfit, down):
    await ns.deployment(replicas=2, **memory("512Mi"))
    await ns.standard_vpa(mode="InPlace")
    await ns.recommend("web", {"memory": "512Mi"})
    if down == "Temporal":
        bridge = await podfit("bridge", env={"TEMPORAL_ADDRESS": f"{LOOPBACK}:{free_port()}"}, wait=False)
        await eventually(partial(says, bridge, "cannot reach Temporal"))
    else:
        bridge = await podfit("bridge")
    killed = name_of((await ns.pods())[0])
    await ns.sandbox.node.oom_kill(ns.name, killed)
    await ns.delete(POD, killed)
    await wait_for_state(ns, "web", lambda state: "OOM-killed at 512Mi" in json.dumps(state["floors"]))
    await bridge.kill()

    await podfit("run", *QUICK)
    await wait_for_pods(ns, "web", [memory("615Mi")] * 2)


async def says(process, text):
    assert text in process.log
