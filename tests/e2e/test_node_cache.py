"""The list of SPDs in a node's CustomNodeConfig."""

import pytest

from podfit.api import annotations as keys
from podfit.api.crds import crds
from podfit.api.kinds import CNC, DEPLOYMENT, SPD
from sandbox.prometheus import HOUR, Series, backfilled_prometheus, steady
from tests.harness import Namespace, eventually, name_of
from tests.harness.profile_checks import SHORT_LINGER, marks, settled_spd, stays_quiet
from tests.harness.profiles import ENABLED

NO_TYPE = {"group": "", "version": "", "resource": ""}
FOREIGN = {"configType": NO_TYPE, "configName": "x", "configNamespace": "elsewhere", "hash": "1"}


async def create_cnc(ns, **status):
    node = (await ns.pods())[0]["spec"]["nodeName"]
    await ns.kube.create(CNC, "", {"metadata": {"name": node}})
    await ns.kube.patch(CNC, "", node, {"status": status}, "status")
    return node


async def lists(ns, node, *names, others=()):
    hashes = [(await settled_spd(ns, name))["metadata"]["annotations"][keys.CONFIG_HASH] for name in names]
    expected = [
        {"configType": NO_TYPE, "configName": name, "configNamespace": ns.name, "hash": digest}
        for name, digest in zip(names, hashes, strict=True)
    ]
    status = (await ns.kube.get(CNC, "", node))["status"]
    assert status.get("serviceProfileConfigList", []) == [*others, *expected]
    return status


@pytest.fixture
async def node(ns):
    await ns.deployment("web", replicas=2, annotations=ENABLED)
    await ns.deployment("api", annotations=ENABLED)
    stale = FOREIGN | {"configNamespace": ns.name}
    name = await create_cnc(ns, katalystCustomConfigList=[FOREIGN], serviceProfileConfigList=[FOREIGN, stale])
    yield name
    await ns.kube.delete(CNC, "", name)


async def test_the_list_follows_the_node_s_pods_and_their_hashes(ns, node, podfit, temporal):
    # This podfit serves one namespace, so the entries of others are not its to remove.
    process = await podfit("run", *SHORT_LINGER)
    status = await eventually(lambda: lists(ns, node, "api", "web", others=[FOREIGN]))
    assert status["katalystCustomConfigList"] == [FOREIGN]

    await ns.patch(SPD, "web", {"spec": {"baselinePercent": 0}})
    assert await eventually(lambda: lists(ns, node, "api", "web", others=[FOREIGN])) != status

    await ns.patch(DEPLOYMENT, "api", {"spec": {"replicas": 0}})
    await eventually(lambda: lists(ns, node, "web", others=[FOREIGN]))
    async with stays_quiet(ns, temporal):
        await ns.patch(DEPLOYMENT, "web", {"spec": {"replicas": 1}})

    await process.terminate()
    await podfit("run", env={"PODFIT_SPD_ENABLE_CNC_CACHE": "false"})
    await eventually(lambda: lists(ns, node, others=[FOREIGN]))


def older_crds():
    """No CustomNodeConfig, and an SPD whose metrics have no scope, as in Katalyst v0.5.3."""
    by_name = {crd["metadata"]["name"]: crd for crd in crds()}
    del by_name[CNC.full_name]
    schema = by_name[SPD.full_name]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    entry = schema["properties"]["status"]["properties"]["aggMetrics"]["items"]
    del entry["properties"]["scope"], entry["x-kubernetes-preserve-unknown-fields"]
    return list(by_name.values())


@pytest.mark.long
async def test_spds_work_with_missing_and_older_crds_and_catch_up_once_they_are_applied(own_sandbox, podfit):
    ns = await Namespace.fresh(await own_sandbox(crds=older_crds()))
    await ns.deployment(annotations=ENABLED)
    usage = Series(ns.name, name_of((await ns.pods())[0]), steady(1), steady(1), begins=HOUR)
    async with backfilled_prometheus([usage]) as prometheus:
        await podfit("run", "--prometheus-url", prometheus.url, ns=ns, scoped=False)
        await eventually(lambda: marks(ns, ["web"]))
        assert "podfit crds" in (await eventually(lambda: ns.events("SPDWriteRefused", "web")))[0]["message"]
        assert "status" not in await settled_spd(ns)

        async def has_metrics():
            return len((await ns.get(SPD, "web"))["status"]["aggMetrics"]) == 2

        await ns.sandbox.apply(crds())
        node = await create_cnc(ns, serviceProfileConfigList=[FOREIGN])
        await eventually(has_metrics)
        await eventually(lambda: lists(ns, node, "web"))
