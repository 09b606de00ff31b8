"""`podfit restore`, an undo with no worker, the label's removal, and what outlives a generated VPA."""

import asyncio

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, HPA, LEASE, NAMESPACE, STANDARD_VPA
from tests.harness import eventually, name_of, objects
from tests.harness.objects import memory
from tests.harness.syncs import QUICK, is_steady, resizes, state_of, wait_for_event

WEB = "podfit-deployment-web"
APPLY = {keys.MODE: "apply"}
HURRIED = (*QUICK, "--soak", "200ms", "--oom-watch", "200ms")


async def generated(ns, name=WEB, *, other_than=None):
    """From then on the test is its recommender."""

    async def made():
        vpa = await ns.get(STANDARD_VPA, name)
        assert vpa["metadata"]["uid"] != other_than
        return vpa["metadata"]

    metadata = await eventually(made)
    await ns.patch(STANDARD_VPA, name, {"spec": {"recommenders": [{"name": "test"}]}})
    return metadata


async def settled(ns, vpa=WEB):
    async def steady():
        assert is_steady(await state_of(ns, vpa, STANDARD_VPA))

    await eventually(steady)


async def hpa_target(ns):
    return (await ns.get(HPA, "web"))["spec"]["metrics"][0]["resource"]["target"]["type"]


async def test_the_label_is_taken_off_after_a_cut_to_603mi(ns, podfit, proxy):
    """Once with writes lost and the worker killed halfway, and once with the VPA deleted while podfit is down."""
    names = ("web", "pruned", "full")
    await asyncio.gather(*(ns.deployment(name, replicas=2, **memory("2Gi")) for name in names))
    await ns.create(HPA, objects.hpa())
    await ns.patch(NAMESPACE, ns.name, {"metadata": {"labels": APPLY}})
    process = await podfit("run", *HURRIED, kubeconfig=proxy.kubeconfig)
    for vpa in (f"podfit-deployment-{name}" for name in names):
        await generated(ns, vpa)
        await ns.annotate(STANDARD_VPA, vpa, {keys.MAX_STEP: None, keys.STAGES: None, keys.HPA: "convert"})
        await ns.recommend(vpa, {"cpu": "50m", "memory": "603Mi"})
    await ns.wait_for_size(requests={"cpu": "50m", "memory": "603Mi"})
    assert await hpa_target(ns) == "AverageValue"

    outage = proxy.fail(500, method="PATCH", path="/pods/")
    await ns.patch(DEPLOYMENT, "web", {"metadata": {"labels": {keys.MODE: "off"}}})
    await wait_for_event(ns, "Restoring")
    await process.kill()
    outage.release()
    assert await hpa_target(ns) == "AverageValue"
    await ns.delete(STANDARD_VPA, "podfit-deployment-pruned")
    await ns.patch(NAMESPACE, ns.name, {"metadata": {"labels": {keys.MODE: None}}})
    ns.inject("full-*", capacity={"memory": "1Gi"})
    await process.start()

    async def all_gone():
        assert await ns.list(STANDARD_VPA) == []

    for name in ("web", "pruned"):
        await ns.wait_for_size(name, **memory("2Gi"))
    await eventually(all_gone)
    assert await hpa_target(ns) == "Utilization"
    (event,) = await wait_for_event(ns, "RestartNeeded")
    assert all(name_of(pod) in event["message"] for pod in await ns.pods("full"))
    assert [each["requests"] for each in await ns.running_sizes("full")] == [{"cpu": "100m", "memory": "603Mi"}] * 2


async def test_a_floor_and_a_pause_outlive_a_generated_vpa(ns, podfit, cli):
    await ns.deployment(replicas=2, labels=APPLY)
    ns.inject(cpu_crash_need="80m")
    process = await podfit("run", *QUICK)
    first = await generated(ns)
    await ns.recommend(WEB, {"cpu": "60m"})
    await wait_for_event(ns, "RolledBack")
    await ns.wait_for_size(requests={"cpu": "100m"})
    await process.kill()
    before = await state_of(ns, WEB, STANDARD_VPA)
    assert (await cli("pause", "deploy/web", "-n", ns.name)).returncode == 0
    await ns.delete(STANDARD_VPA, WEB)
    mark = ns.sandbox.audit.mark()
    await process.start()

    assert (await generated(ns, other_than=first["uid"]))["annotations"][keys.PAUSED] == "true"
    await ns.annotate(STANDARD_VPA, WEB, {keys.PAUSED: None})
    await ns.recommend(WEB, {"cpu": "60m", "memory": "96Mi"})

    async def canary_has_grown():
        assert {"cpu": "100m", "memory": "96Mi"} in [each["requests"] for each in await ns.sizes()]
        assert keys.PAUSED not in (await ns.get(LEASE, WEB))["metadata"]["annotations"]

    await eventually(canary_has_grown)
    after = await state_of(ns, WEB, STANDARD_VPA)
    assert after["floors"] == before["floors"] and after["history"] == before["history"]
    assert len(resizes(ns, since=mark, code=200)) == 1


async def test_restore_and_undo_need_no_worker_and_say_what_happened(ns, podfit, cli):
    names = ("web", "undone", "full")
    await asyncio.gather(*(ns.deployment(name, replicas=2, **memory("2Gi")) for name in names))
    await ns.create(HPA, objects.hpa())
    for name in names:
        await ns.standard_vpa(name, mode="InPlace", annotations={keys.HPA: "convert"})
        await ns.recommend(name, {"cpu": "50m", "memory": "1Gi"})
    process = await podfit("run", *HURRIED)
    await ns.wait_for_size(requests={"cpu": "50m", "memory": "1Gi"})
    await asyncio.gather(*(settled(ns, name) for name in names))
    await process.kill()
    await ns.annotate(STANDARD_VPA, "web", {keys.PAUSED: "true", keys.STAGES: "1,100%"})
    ns.inject("full-*", capacity={"memory": "4Gi"}, used={"memory": "3Gi"})
    mark = ns.sandbox.audit.mark()

    def ask(*args):
        return cli(*args, "-n", ns.name, env={"TEMPORAL_ADDRESS": None})

    preview = await ask("restore", "--dry-run")
    assert "1Gi/1Gi -> 2Gi/2Gi" in preview.stdout and ns.writes(since=mark) == []
    undone, refused = await asyncio.gather(ask("undo", "undone"), ask("undo", "full"))
    assert undone.returncode == 0 and await ns.running_sizes("undone") == [memory("2Gi")] * 2
    assert refused.returncode == 1 and "could not be carried out" in refused.stderr

    restored = await ask("restore")
    assert await ns.running_sizes("web") == [memory("2Gi")] * 2 and await hpa_target(ns) == "Utilization"
    full = ", ".join(map(name_of, await ns.pods("full")))
    assert restored.returncode == 1 and f"Restart pods {full} (Deferred" in restored.stdout, restored.stdout
    assert [each["requests"] for each in await ns.running_sizes("full")] == [{"cpu": "100m", "memory": "1Gi"}] * 2
    ns.clear_faults("full-*")
    await ns.wait_for_size(**memory("2Gi"))

    await ns.annotate(DEPLOYMENT, "full", {keys.PAUSED: "true"})
    await ns.annotate(STANDARD_VPA, "web", {keys.SOAK: "1h"})
    resumed, _ = await asyncio.gather(ask("resume"), process.start())
    assert "vpa/full in" in resumed.stdout and "paused is set on Deployment full" in resumed.stderr

    async def only_a_canary_is_cut():
        assert (await state_of(ns, "web", STANDARD_VPA))["trial"]["since"]
        assert sorted(each["limits"]["memory"] for each in await ns.sizes("web")) == ["1Gi", "2Gi"]

    await eventually(only_a_canary_is_cut)


async def test_a_pause_on_a_workload_or_a_namespace_holds(ns, installed):
    await ns.deployment(annotations={keys.PAUSED: "true"})
    await ns.standard_vpa(mode="InPlace")
    await ns.recommend("web", {"cpu": "50m"})
    await installed.wait_for_reasons(Paused=1)

    await ns.patch(NAMESPACE, ns.name, {"metadata": {"labels": {keys.PAUSED: "true"}}})
    assert "paused is set on Deployment web" in await installed.ask("explain", "web")
    await ns.annotate(DEPLOYMENT, "web", {keys.PAUSED: None})
    await ns.patch(DEPLOYMENT, "web", {"spec": {"replicas": 2}})
    await installed.wait_for_reasons(Paused=2)
    assert [each["requests"]["cpu"] for each in await ns.sizes()] == ["100m"] * 2 and resizes(ns) == []

    await ns.patch(NAMESPACE, ns.name, {"metadata": {"labels": {keys.PAUSED: None}}})
    await ns.wait_for_size(requests={"cpu": "50m"})
