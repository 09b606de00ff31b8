"""SPDs and their pods' annotations, with the real Deployment controller and garbage collector."""

import json
from functools import partial

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, POD, SPD, STATEFUL_SET
from tests.harness import consistently, eventually, name_of
from tests.harness.profile_checks import SHORT_LINGER, marks, settled_spd, stays_quiet
from tests.harness.profiles import ENABLED, spd


async def test_an_spd_follows_its_workload_from_enabling_to_disabling(ns, podfit, temporal):
    web = await ns.deployment(replicas=3, annotations=ENABLED, labels={"team": "a"})
    process = await podfit("run", *SHORT_LINGER, "--spd-qos-baseline-percent", "shared_cores=50")

    async def sentinel_is_pod(index):
        pods = sorted((pod["metadata"]["creationTimestamp"], name_of(pod)) for pod in await ns.pods())
        sentinel = json.loads((await settled_spd(ns))["metadata"]["annotations"][keys.BASELINE_SENTINEL])
        assert (sentinel["timeStamp"], sentinel["podName"]) == pods[index]

    await eventually(lambda: marks(ns, ["web"] * 3))
    await eventually(partial(sentinel_is_pod, 1))
    (created,) = await ns.list(SPD)  # The ReplicaSet has the annotation too, and no SPD.
    assert (created["metadata"]["labels"], created["spec"]["baselinePercent"]) == ({"team": "a"}, 50)
    assert created["metadata"]["ownerReferences"][0]["uid"] == web["metadata"]["uid"]
    assert len(ns.writes(resource="pods")) == 3 and len(ns.writes(resource=SPD.plural)) == 1

    await ns.patch(DEPLOYMENT, "web", {"spec": {"replicas": 19}})
    await eventually(lambda: marks(ns, ["web"] * 19))
    await eventually(partial(sentinel_is_pod, 9))

    await ns.delete(SPD, "web")
    await eventually(partial(sentinel_is_pod, 9))
    assert (await ns.get(SPD, "web"))["metadata"]["uid"] != created["metadata"]["uid"]

    async with stays_quiet(ns, temporal):
        for pod in (await ns.pods())[:5]:
            await ns.patch(POD, pod, {"status": {"message": "churn", "phase": "Pending"}}, "status")
        await process.terminate()
        await process.start()

    await ns.annotate(DEPLOYMENT, "web", {keys.SPD_ENABLE: None})
    await eventually(lambda: marks(ns, [None] * 19))

    async def spd_is_gone():
        return await ns.list(SPD) == []

    await eventually(spd_is_gone)


async def test_namesakes_in_two_namespaces_get_separate_spds(ns, new_namespace, podfit):
    twin, disabled = await new_namespace(), await new_namespace()
    for each in (ns, twin, disabled):
        await each.deployment(annotations=ENABLED)
    flags = ["--spd-workload-explicit-checking", "--spd-workload-namespaces", f"{ns.name},{twin.name}"]
    await podfit("run", *flags, "--spd-qos-baseline-percent", "shared_cores=50", scoped=False)

    for each in (ns, twin):
        await eventually(partial(marks, each, ["web"]))
        sentinel = (await settled_spd(each))["metadata"]["annotations"][keys.BASELINE_SENTINEL]
        assert json.loads(sentinel)["podName"] == name_of((await each.pods())[0])
    assert await disabled.list(SPD) == [] and await marks(disabled, [None])


async def test_spds_that_podfit_did_not_create(ns, podfit):
    web = await ns.deployment(annotations=ENABLED)
    await ns.create(SPD, spd("custom", web, baselinePercent=50))
    await ns.create(SPD, spd("no-workload"))
    from_katalyst = await ns.deployment("legacy", annotations=ENABLED)
    adopted = await ns.create(SPD, spd("legacy", owner=from_katalyst))
    await ns.workload(STATEFUL_SET, "custom", annotations=ENABLED)
    await ns.create(SPD, spd("odd"))
    await ns.patch(SPD, "odd", {"status": {"businessStatus": [{"name": "n", "current": 1e300}]}}, "status")
    await podfit("run")

    await eventually(lambda: marks(ns, [None, "legacy", "custom"]))
    assert keys.BASELINE_SENTINEL in (await eventually(lambda: settled_spd(ns, "custom")))["metadata"]["annotations"]
    assert (await eventually(lambda: settled_spd(ns, "legacy")))["metadata"]["uid"] == adopted["metadata"]["uid"]
    assert "gets no SPD" in (await eventually(lambda: ns.events("SPDNameTaken", "custom")))[0]["message"]
    invalid = await eventually(lambda: ns.events("InvalidSPD", "odd"))
    assert "status.businessStatus[0].current" in invalid[0]["message"]

    await ns.kube.delete(DEPLOYMENT, ns.name, "web", {"propagationPolicy": "Orphan"})
    await ns.annotate(DEPLOYMENT, "legacy", {keys.SPD_ENABLE: "false"})

    async def only_hand_written_ones_remain():
        # The orphaned ReplicaSet is now a workload in its own right.
        names = {name_of(each) for each in await ns.list(SPD) if not name_of(each).startswith("web-")}
        assert names == {"custom", "no-workload", "odd"}
        assert not {"custom", "legacy"} & {*await marks(ns)}

    await eventually(only_hand_written_ones_remain)
    await consistently(only_hand_written_ones_remain, 1)


async def test_a_dry_run_reports_its_writes_and_makes_none(ns, podfit):
    await ns.deployment(annotations=ENABLED)
    process = await podfit("run", "--dry-run")
    await eventually(lambda: f"would PATCH {POD.path(ns.name)}/web-" in process.log)
    assert f"would POST {SPD.path(ns.name)}" in process.log
    assert ns.writes() == []


async def test_a_pod_that_refuses_its_annotation_holds_up_no_other(ns, podfit, proxy):
    await ns.stateful_set(replicas=3, annotations=ENABLED)
    proxy.fail(422, method="PATCH", path="/pods/web-0$")
    process = await podfit("run", kubeconfig=proxy.kubeconfig)
    await eventually(lambda: marks(ns, [None, "web", "web"]))
    await eventually(lambda: "1 pods cannot be annotated" in process.log)
