"""Pods under an operator's resource, a Rollout and a CronJob, and a workload that replaces its own pods."""

import asyncio
from functools import partial

from podfit.api import annotations as keys
from podfit.api.kinds import CRD, CRON_JOB, DEPLOYMENT, JOB, POD, REPLICA_SET, STANDARD_VPA, STATEFUL_SET, Kind
from sandbox.standard_vpa_crd import standard_vpa_crd
from tests.harness import objects
from tests.harness.pods import size
from tests.harness.standard import SIZED, TARGET, TEMPLATE, evicted, uids, wait_for_notice, wait_for_pods
from tests.harness.waiting import eventually

DATABASE = Kind("test.podfit.dev", "v1", "databases", "Database")
# Only its scale subresource matters here, so it leaves Argo's own name to other tests.
BLUE_GREEN = Kind("test.podfit.dev", "v1", "bluegreens", "BlueGreen")
SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.size",
    "labelSelectorPath": ".status.pods",
}
HASH = "rollouts-pod-template-hash"


async def define(ns, kind, **subresources):
    version = standard_vpa_crd()["spec"]["versions"][0] | {"subresources": subresources}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]}
    await ns.apply(
        {"apiVersion": CRD.api_version, "kind": CRD.name, "metadata": {"name": kind.full_name}, "spec": spec}
    )


async def create_under(ns, owner, kind, body):
    body["metadata"]["ownerReferences"] = objects.pod("", owner=owner)["metadata"]["ownerReferences"]
    return await ns.create(kind, body)


async def size_in_place(ns, target, name=None):
    await ns.recommend(await ns.standard_vpa(name or target["metadata"]["name"], target, mode="InPlace"), TARGET)


def pod_selectors(installed, ns):
    return [each.query.get("labelSelector", "") for each in installed.proxy.requests if each.path == POD.path(ns.name)]


async def test_pods_under_custom_owners_are_sized(ns, installed):
    await asyncio.gather(define(ns, DATABASE), define(ns, BLUE_GREEN, scale=SCALE))

    async def scalable(name, selector):
        body = {"metadata": {"name": name}, "spec": {"replicas": 1}, "status": {"pods": selector}}
        return await ns.create(BLUE_GREEN, body)

    rollout, queue = await scalable("shop", f"app=shop,{HASH}=blue"), await scalable("queue", "app=queue")
    sharded, direct = [await ns.create(DATABASE, {"metadata": {"name": n}, "spec": {}}) for n in ("sharded", "direct")]
    for side in ("blue", "green"):
        body = objects.workload(REPLICA_SET, side, selector={"app": "shop", HASH: side})
        await create_under(ns, rollout, REPLICA_SET, body)
        body = objects.workload(STATEFUL_SET, side, selector={"app": "sharded", "shard": side})
        shard = await create_under(ns, sharded, STATEFUL_SET, body)
    brokers = await create_under(ns, queue, STATEFUL_SET, objects.workload(STATEFUL_SET, "queue"))
    await ns.pod("direct-1", labels={"app": "direct"}, owner=direct)
    stranger = await ns.pod("stranger", labels={"app": "direct"}, owner=queue)
    counts = {"shop": 2, "sharded": 2, "queue": 1}
    for app, count in counts.items():
        await wait_for_pods(ns, app, [TEMPLATE] * count)

    for target in (rollout, sharded, brokers, direct):
        await size_in_place(ns, target)
    await ns.recommend(await ns.standard_vpa("sharded-again", shard, mode="InPlace"), {"cpu": "180m"})
    for name, like in (("no-database", direct), ("no-rollout", rollout)):
        await ns.standard_vpa(name, like | {"metadata": {"name": "nothing"}})

    for app, count in counts.items():
        await wait_for_pods(ns, app, [SIZED] * count)
    await wait_for_pods(ns, "direct", [SIZED, TEMPLATE])
    assert size(await ns.get(POD, stranger)) == TEMPLATE
    assert size(await ns.pod("direct-2", labels={"app": "direct"}, owner=direct, wait=False)) == SIZED
    for vpa, reason, text in (
        ("sharded-again", "OverlappingVPAs", "vpa/sharded selects it too"),
        ("no-database", "NoPodsMatched", "Database nothing does not exist, or controls nothing"),
        ("no-rollout", "NoPodsMatched", "BlueGreen nothing; it does not exist"),
    ):
        assert text in (await wait_for_notice(ns, vpa, reason))["message"]
    # A sync that is asked for reads from the API server, and must not list the whole namespace.
    for name in ("sharded", "direct"):
        await ns.annotate(STANDARD_VPA, name, {keys.SYNC_REQUESTED: "now"})
    await eventually(lambda: {"app=sharded,shard in (blue,green)", "app=direct"} <= set(pod_selectors(installed, ns)))


async def test_a_cron_job_without_labels_is_sized_without_a_list_of_the_namespace(ns, installed):
    template = {"spec": objects.pod_spec(pod_spec={"restartPolicy": "Never"})}
    schedule = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": {"template": template}}}
    nightly = await ns.create(CRON_JOB, {"metadata": {"name": "nightly"}, "spec": schedule})

    async def run_job(name):
        await create_under(ns, nightly, JOB, {"metadata": {"name": name}, "spec": {"template": template}})
        return (await eventually(partial(ns.pods, selector=f"job-name={name}")))[0]

    running = await run_job("nightly-1")
    await size_in_place(ns, nightly)
    (resized,) = await ns.wait_for_size(**SIZED)
    assert (size(running), resized["metadata"]["uid"]) == (TEMPLATE, running["metadata"]["uid"])
    following = await run_job("nightly-2")
    assert size(following) == SIZED and not ns.writes(subresource="resize", name=following["metadata"]["name"])
    assert all(pod_selectors(installed, ns))


async def test_no_pod_is_evicted_until_a_deployment_below_the_target_has_rolled_out(ns, installed):
    await define(ns, DATABASE)
    owner = await ns.create(DATABASE, {"metadata": {"name": "web"}, "spec": {}})
    # With this much time between its steps, the rollout stays at its first.
    spec = {"minReadySeconds": 3600, "progressDeadlineSeconds": 7200}
    await create_under(ns, owner, DEPLOYMENT, objects.workload(replicas=2, spec=spec))
    await wait_for_pods(ns, "web", [TEMPLATE] * 2)
    await ns.patch(DEPLOYMENT, "web", {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})
    await wait_for_pods(ns, "web", [TEMPLATE] * 3)
    before = await uids(ns, "web")

    await ns.recommend(await ns.standard_vpa("web", owner, mode="Recreate"), TARGET)
    await installed.wait_for_reasons(WorkloadRollingOut=3)
    assert (evicted(ns), await uids(ns, "web")) == ([], before)

    await ns.patch(DEPLOYMENT, "web", {"spec": {"minReadySeconds": 0}})
    await wait_for_pods(ns, "web", [SIZED] * 2)
    assert evicted(ns), "the first new pod was made before there was a VPA"
