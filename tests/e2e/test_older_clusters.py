"""Clusters that cannot resize, or not in every way."""

import pytest

from podfit.api.kinds import POD
from tests.harness import Namespace, eventually
from tests.harness.syncs import APPLIED, QUICK, UPDATED, resizes, wait_for_event, wait_for_message


@pytest.mark.long
async def test_a_cluster_without_the_subresource_is_explained_and_resumes_after_an_upgrade(own_sandbox, podfit):
    sandbox = await own_sandbox("1.32")
    ns = await Namespace.fresh(sandbox)
    await ns.deployment(replicas=2)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    process = await podfit("run", *QUICK, ns=ns)

    condition = await ns.wait_for_condition("web", UPDATED, "False", reason="InPlaceResizeUnsupported")
    for named in ("pods/resize", "InPlacePodVerticalScaling", "v1.32", "Upgrade to Kubernetes 1.33"):
        assert named in condition["message"]
    (event,) = await wait_for_event(ns, "InPlaceResizeUnsupported")
    assert (event["type"], event["message"]) == ("Warning", condition["message"])
    assert resizes(ns) == []

    # 1.33 resizes, but lowers no memory limit of a container that keeps running.
    await sandbox.upgrade("1.33", kubelet=False)
    await ns.wait_for_condition("web", UPDATED, "False", reason="NodeResizeUnsupported")
    await ns.set_target(requests={"cpu": "150m"}, limits={"memory": "100Mi"})
    await sandbox.node.register()
    await wait_for_message(ns, APPLIED, "2 MemoryLimitDecrease")
    assert resizes(ns, code=422) == []

    # Now the API server would take it, but the kubelet would not see whether the container fits.
    await sandbox.upgrade("1.34", kubelet=False)
    await wait_for_message(ns, APPLIED, "kubelet 1.33 does not check")
    await ns.wait_for_size(requests={"cpu": "150m"}, limits={"memory": "128Mi"})

    await sandbox.node.register()
    await ns.wait_for_size(requests={"cpu": "150m"}, limits={"memory": "100Mi"})
    await ns.wait_for_condition("web", UPDATED)
    assert process.log.count("does not serve pods/resize") == 1
    assert len(process.processes) == 1


async def test_a_pod_deleted_in_mid_resize_is_not_taken_for_a_missing_subresource(ns, podfit, proxy):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    gate = proxy.gate(path="/resize$", times=1)
    await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)
    await gate.reached()

    (pod,) = await ns.pods()
    await ns.kube.delete(POD, ns.name, pod["metadata"]["name"], {"gracePeriodSeconds": 0})
    gate.release()

    await eventually(lambda: gate.hits[0].code == 404)
    await ns.wait_for_size(requests={"cpu": "150m"})
    await ns.wait_for_condition("web", UPDATED)
    assert await ns.events("InPlaceResizeUnsupported") == []
