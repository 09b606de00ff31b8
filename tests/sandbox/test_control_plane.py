"""What the sandbox offers around its servers: identities, the audit log, restarts and upgrades."""

import pytest

from podfit.api.kinds import NODE, POD, STANDARD_VPA
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.errors import Expired, Forbidden, NotServed, TransientError
from sandbox import Sandbox
from sandbox.audit import Request
from sandbox.standard_vpa_crd import standard_vpa_crd
from tests.harness import Namespace, eventually, objects, running_size


async def test_a_service_account_has_only_its_own_rights_and_its_writes_are_audited(sandbox, ns):
    await ns.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader"}},
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "reader"},
            "roleRef": {"kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": "reader"}],
        },
    )
    kubeconfig = await sandbox.service_account_kubeconfig(ns.name, "reader")
    mark = sandbox.audit.mark()
    async with await KubeClient.connect(str(kubeconfig)) as kube:

        async def may_read():
            try:
                return await kube.list_all(POD, ns.name) == []
            except Forbidden:
                return False

        await eventually(may_read)
        with pytest.raises(Forbidden):
            await kube.patch(POD, ns.name, "web", {}, "resize")
    user = f"system:serviceaccount:{ns.name}:reader"
    writes = await eventually(lambda: sandbox.audit.writes(since=mark, user=user))
    assert writes == [Request(user, "patch", "pods", "resize", ns.name, "web", 403)]


async def test_an_unknown_kind_or_version_is_named(sandbox):
    with pytest.raises(PodfitError, match=r"serves no Widget in example\.com/v1"):
        await sandbox.apply([{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}])
    with pytest.raises(PodfitError, match=r"no Kubernetes 1\.20"):
        Sandbox("1.20")


@pytest.mark.long
async def test_an_upgrade_under_running_pods_brings_resizing(own_sandbox):
    sandbox = await own_sandbox("1.32", temporal=False)
    ns = await Namespace.fresh(sandbox)
    await ns.deployment()
    [pod] = await ns.pods()
    assert running_size(pod) is None
    with pytest.raises(NotServed):
        await ns.resize(pod, requests={"cpu": "150m"})

    await sandbox.upgrade("1.34")
    await ns.wait_for_size(requests={"cpu": "100m"})
    await ns.resize(pod, requests={"cpu": "150m"})
    await ns.wait_for_size(requests={"cpu": "150m"})
    await ns.deployment("later")
    node = await sandbox.kube.get(NODE, "", sandbox.node.name)
    assert node["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.34.")


async def test_a_small_node_on_a_bare_server_through_a_restart_and_a_compaction(own_sandbox):
    sandbox = await own_sandbox("1.33", crds=[], controller_manager=False, temporal=False, capacity={"cpu": "1"})
    ns = await Namespace.fresh(sandbox)
    _, vpa = await ns.apply(standard_vpa_crd(), objects.standard_vpa(spec={"unheardOf": 1}))
    assert (await ns.get(STANDARD_VPA, vpa))["spec"]["unheardOf"] == 1
    neighbour = await ns.pod("neighbour", requests={"cpu": "800m"}, limits=None)
    await ns.resize(await ns.pod(limits=None), requests={"cpu": "500m"})

    deferred = await ns.wait_for_condition("solo", "PodResizePending", reason="Deferred", kind=POD)
    assert "requested: 500, used: 800, capacity: 1000" in deferred["message"]

    await sandbox.api_server.stop()
    assert sandbox.api_server.process.returncode == 0
    with pytest.raises(TransientError):
        await ns.pods()
    await sandbox.etcd.compact()
    await sandbox.api_server.start()
    past = {"resourceVersion": neighbour["metadata"]["resourceVersion"], "resourceVersionMatch": "Exact"}
    with pytest.raises(Expired):
        await sandbox.kube.request("GET", POD.path(), query=past)

    await ns.delete(POD, neighbour)
    await ns.wait_for_size(requests={"cpu": "500m"})
