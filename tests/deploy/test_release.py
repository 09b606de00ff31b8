"""`helm install`, `upgrade` and `uninstall` on the real API server."""

import asyncio
from itertools import product

import pytest
import yaml

from podfit.api import annotations as keys
from podfit.api.constraints import EVICTION_LEASE, PAUSE_LEASE
from podfit.api.crds import standard_crd
from podfit.api.kinds import CRD, LEASE, STANDARD_VPA, Kind
from tests.harness import eventually, name_of
from tests.harness.chart import CHART, DEV_SERVER, RESTRICTED, SECRET, helm, may, render
from tests.harness.objects import memory
from tests.harness.syncs import QUICK
from tests.harness.webhook import MUTATING

ROLLOUTS = "rollouts.argoproj.io"
LEASES = LEASE.full_name
EVERYONE = ("worker", "bridge", "webhook", "recommender")


@pytest.fixture
async def release(sandbox, new_namespace, ns):
    """Serves only `ns`, which stays empty, so the API server never calls the webhook's Service."""
    home = await new_namespace(labels=RESTRICTED)
    scope = {"watchNamespace": ns.name, "leaseNamespace": home.name}
    values = DEV_SERVER | scope | {"dynamicResources": ["rollouts.v1alpha1.argoproj.io"]}

    async def install(**changes):
        command = ("upgrade", "--install", "podfit", CHART, "--namespace", home.name)
        return await helm(*command, values=values | changes, env=sandbox.env)

    await install()
    yield home, install
    await helm("uninstall", "podfit", "--no-hooks", "--namespace", home.name, env=sandbox.env)


async def test_a_release_grants_little_and_an_upgrade_keeps_its_certificate_and_leases(release, ns):
    home, install = release

    async def every_pod_is_admitted():
        components = {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in await home.pods()}
        assert components == {*EVERYONE, "temporal"}

    async def granted(cases):
        answers = await asyncio.gather(*(may(home, *case[:3], namespace=case[3], name=case[4]) for case in cases))
        return [case for case, allowed in zip(cases, answers, strict=True) if allowed]

    await eventually(every_pod_is_admitted)
    here = ([ns.name], [""])
    needed = [
        *product(EVERYONE, ["list", "watch"], [ROLLOUTS], *here),
        *product(EVERYONE, ["get"], ["widgets.example.com/scale"], *here),
        ("worker", "patch", ROLLOUTS, ns.name, ""),
        ("bridge", "watch", "namespaces", "", ns.name),
        ("worker", "patch", LEASES, home.name, EVICTION_LEASE),
    ]
    assert await granted(needed) == needed
    changes = ["create", "update", "patch", "delete"]
    workloads = ["pods", "pods/resize", "pods/eviction", "deployments.apps", ROLLOUTS]
    barred = [
        *product(EVERYONE, ["get", "list", "watch"], ["secrets"], [ns.name, home.name], [""]),
        *product(EVERYONE, ["create", "delete", "deletecollection"], ["pods"], *here),
        *product(EVERYONE, ["list", "patch"], ["pods"], ["default"], [""]),
        *product(EVERYONE, ["patch"], [LEASES], [home.name], [PAUSE_LEASE, "kube-scheduler"]),
        ("bridge", "list", "namespaces", "", ""),
        *product(["bridge", "webhook"], changes, workloads, *here),
    ]
    assert await granted(barred) == []

    spent = {keys.BUCKET_FULL_AT: "1"}
    await home.create(LEASE, {"metadata": {"name": EVICTION_LEASE, "annotations": spent}})
    certificate = (await home.get(SECRET, "podfit-webhook"))["data"]
    await install(controllers=["vpa"])

    assert (await home.get(SECRET, "podfit-webhook"))["data"] == certificate
    (hook,) = (await home.kube.get(MUTATING, "", f"podfit-webhook.{home.name}"))["webhooks"]
    assert hook["clientConfig"]["caBundle"] == certificate["ca.crt"]
    assert (hook["reinvocationPolicy"], hook["sideEffects"]) == ("IfNeeded", "NoneOnDryRun")
    assert (await home.get(LEASE, EVICTION_LEASE))["metadata"]["annotations"] == spent
    assert not await may(home, "worker", "create", "pods/eviction", namespace=ns.name)


async def test_an_uninstall_restores_the_pods_first_and_the_next_install_says_that_it_is_paused(
    release, ns, podfit, cli
):
    """No container runs here, so the test runs the hook's command, under its account."""
    (home, install), sandbox = release, ns.sandbox
    await asyncio.gather(install(webhook={"enabled": False}), ns.deployment(replicas=2, **memory("2Gi")))
    await ns.standard_vpa(mode="InPlace")
    await ns.recommend("web", {"memory": "603Mi"})
    await podfit("run", *QUICK, "--lease-namespace", home.name)
    await ns.wait_for_size(**memory("603Mi"))

    uninstalling = asyncio.create_task(helm("uninstall", "podfit", "--namespace", home.name, env=sandbox.env))
    (hook,) = await eventually(lambda: home.pods(selector="app.kubernetes.io/component=restore"))
    account = await sandbox.service_account_kubeconfig(home.name, hook["spec"]["serviceAccountName"])
    done = await cli(*hook["spec"]["containers"][0]["args"], env={"KUBECONFIG": account})
    assert done.returncode == 0 and "2 of 2 pods have" in done.stdout, done.stdout + done.stderr
    await sandbox.node.finish(home.name, name_of(hook))
    await uninstalling

    assert f"podfit resume -n {ns.name}" in await install(webhook={"enabled": False})
    assert await ns.running_sizes() == [memory("2Gi")] * 2


async def test_the_crd_is_added_to_a_cluster_that_has_none_and_never_changed_or_removed(own_sandbox):
    sandbox = await own_sandbox(crds=[], temporal=False, node=False, controller_manager=False)
    assert yaml.safe_load((CHART / "files/standard-vpa-crd.yaml").read_text()) == standard_crd()
    assert CRD.name not in {each["kind"] for each in await render(DEV_SERVER)}
    values = DEV_SERVER | {"webhook": {"enabled": False}, "monitoring": {"dashboard": True}}

    await helm("install", "podfit", CHART, values=values, env=sandbox.env)
    theirs = {"spec": {"names": {"shortNames": ["theirs"]}}}
    crd = await sandbox.kube.patch(CRD, "", STANDARD_VPA.full_name, theirs)
    for command in (("upgrade", "podfit", CHART), ("uninstall", "podfit", "--no-hooks"), ("install", "podfit", CHART)):
        await helm(*command, values=values if CHART in command else None, env=sandbox.env)
        assert (await sandbox.kube.get(CRD, "", STANDARD_VPA.full_name))["spec"] == crd["spec"]
    (dashboard,) = await sandbox.kube.list_all(
        Kind("", "v1", "configmaps", "ConfigMap"), "default", "grafana_dashboard=1"
    )
    assert dashboard["data"]["podfit.json"] == (CHART / "files/dashboard.json").read_text()
