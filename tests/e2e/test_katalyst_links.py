"""The links between a Katalyst VPA and its workload, and targets that cannot be resolved."""

from functools import partial

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, REPLICA_SET, Kind
from tests.harness import eventually
from tests.harness.profile_checks import marks, settled_spd
from tests.harness.profiles import ENABLED
from tests.harness.syncs import APPLIED, QUICK, UPDATED, wait_for_message

# An irregular plural, which only discovery can know.
INDEX = Kind("links.podfit.dev", "v1", "indices", "Index")
INDEX_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": INDEX.full_name},
    "spec": {
        "group": INDEX.group,
        "scope": "Namespaced",
        "names": {"plural": INDEX.plural, "kind": INDEX.name},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


async def names_its_vpa(ns, workload, expected, kind=DEPLOYMENT):
    assert (await ns.get(kind, workload))["metadata"].get("annotations", {}).get(keys.VPA_NAME) == expected


async def has_owners(ns, expected):
    assert (await ns.get(KATALYST_VPA, "web"))["metadata"].get("ownerReferences", []) == expected


async def test_the_workload_names_its_vpa_for_as_long_as_there_is_one(ns, podfit):
    await ns.deployment(annotations={keys.VPA_NAME: "long-gone", "other": "kept"})
    await ns.deployment("api", annotations={keys.VPA_NAME: "not/a name"})
    await ns.katalyst_vpa("sizer", "web")
    await podfit("run", *QUICK)
    await eventually(partial(names_its_vpa, ns, "web", "sizer"))
    await eventually(partial(names_its_vpa, ns, "api", None))

    await ns.patch(KATALYST_VPA, "sizer", {"spec": {"targetRef": {"name": "api"}}})
    await eventually(partial(names_its_vpa, ns, "api", "sizer"))
    await eventually(partial(names_its_vpa, ns, "web", None))

    await ns.delete(KATALYST_VPA, "sizer")
    await eventually(partial(names_its_vpa, ns, "api", None))
    assert (await ns.get(DEPLOYMENT, "web"))["metadata"]["annotations"]["other"] == "kept"
    assert ns.writes(resource=REPLICA_SET.plural) == []


async def test_retain_ties_the_vpa_to_its_workload(ns, podfit):
    deployment = await ns.deployment()
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": deployment["metadata"]["uid"]}
    await ns.katalyst_vpa(annotations={keys.RETENTION_POLICY: "retain"})
    await podfit("run", *QUICK)
    await eventually(partial(has_owners, ns, [owner]))

    await ns.annotate(KATALYST_VPA, "web", {keys.RETENTION_POLICY: "delete"})
    await eventually(partial(has_owners, ns, []))

    await ns.annotate(KATALYST_VPA, "web", {keys.RETENTION_POLICY: "retain"})
    await eventually(partial(has_owners, ns, [owner]))
    await ns.delete(DEPLOYMENT, "web")

    async def collected():
        assert await ns.find(KATALYST_VPA, "web") is None

    await eventually(collected)


async def test_a_vpa_says_why_it_has_no_pods_and_recovers(ns, podfit):
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await ns.katalyst_vpa("odd", {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "x"}})
    await podfit("run", *QUICK)
    await wait_for_message(ns, "NoPodsMatched", "TargetRef workload not found: Deployment web")
    await wait_for_message(ns, "NoPodsMatched", "Unsupported targetRef kind: example.com/v1, Kind=Thing", "odd")

    await ns.deployment(replicas=0, annotations={keys.SELECTOR: "app in web"})
    await wait_for_message(ns, UPDATED, f"failed to find pods: Deployment web: annotation {keys.SELECTOR}")
    await ns.annotate(DEPLOYMENT, "web", {keys.SELECTOR: None})
    await wait_for_message(ns, "NoPodsMatched", "No pods match this VPA object, label selector: app=web")

    await ns.patch(DEPLOYMENT, "web", {"spec": {"replicas": 1}})
    await ns.wait_for_size(requests={"cpu": "150m"})
    await ns.wait_for_condition("web", "NoPodsMatched", "False")


async def test_a_custom_workload_kind_is_served_once_its_crd_appears(ns, podfit):
    await podfit("run", *QUICK, "--dynamic-resources", f"deployments.v1.apps,{INDEX.plural}.v1.{INDEX.group}")
    await ns.apply(INDEX_CRD)
    annotations = {keys.SELECTOR: "shard in (a)", **ENABLED}
    index = await ns.create(INDEX, {"metadata": {"name": "web", "annotations": annotations}})
    await ns.pod("a", labels={"shard": "a"}, owner=index)
    await ns.pod("b", labels={"shard": "b"}, owner=index)
    await ns.katalyst_vpa("web", index, requests={"cpu": "150m"})

    await ns.wait_for_condition("web", APPLIED)
    assert [each["requests"]["cpu"] for each in await ns.running_sizes()] == ["150m", "100m"]
    await eventually(partial(names_its_vpa, ns, "web", "web", INDEX))
    await eventually(partial(marks, ns, ["web", None]))
    assert (await settled_spd(ns))["spec"]["targetRef"]["kind"] == INDEX.name
