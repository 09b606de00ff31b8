"""The generated CRDs, on a real API server and through a real kubectl."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from podfit.api import annotations as keys
from podfit.api.crds import crds, target_dropping_problem
from podfit.api.kinds import CNC, CRD, KATALYST_VPA, POD, RECOMMENDATION, SPD
from podfit.local import programs
from tests.harness import Namespace, eventually, objects
from tests.harness.chart import ROOT, run_program
from tests.harness.crds import SHARED
from tests.harness.pods import size
from tests.harness.profiles import recommendation, recommended, spd


async def kubectl(sandbox, *args, documents=()):
    command = [await programs.find("kubectl"), "--kubeconfig", sandbox.kubeconfig, *args]
    command += ["--cache-dir", sandbox.directory / "kubectl"]
    text = yaml.safe_dump_all(documents)
    return await asyncio.to_thread(subprocess.run, command, input=text, capture_output=True, text=True)


def katalyst_crds():
    files = sorted((SHARED / "reference-crds" / "katalyst").glob("*.yaml"))
    if not files:
        pytest.skip("Katalyst's own CRDs are not beside the checkout")
    return [crd for file in files for crd in yaml.safe_load_all(file.read_text()) if crd]


def lossy_crds():
    """Like Katalyst's, these store a VPA as a v1alpha2 that has no place for targets, and only a name for a policy."""

    def record(**properties):
        return {"type": "object", "properties": properties}

    vpa, *others = crds()
    old, new = vpa["spec"]["versions"]
    spec, status = (old["schema"]["openAPIV3Schema"]["properties"][part]["properties"] for part in ("spec", "status"))
    policies = record(containerPolicies={"type": "array", "items": record(containerName={"type": "string"})})
    schema = record(spec=record(**spec | {"resourcePolicy": policies}), status=record(conditions=status["conditions"]))
    old["storage"] = False
    new |= {"served": True, "storage": True, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}}
    return [vpa, *others]


def guide_commands(heading):
    section = (ROOT / "docs/migrate.md").read_text().partition(f"### {heading}\n")[2].partition("\n#")[0]
    return [
        line.strip() for block in re.findall(r"```sh\n(.*?)\n *```", section, re.DOTALL) for line in block.split("\n")
    ]


async def test_kubectl_shows_the_columns_and_rejects_a_misspelt_policy(ns):
    await ns.katalyst_vpa(requests={"cpu": "250m", "memory": "96Mi"})
    await ns.create(SPD, spd(baselinePercent=30, annotations={keys.CONFIG_HASH: "0123456789ab"}))
    shown = (await kubectl(ns.sandbox, "get", "kvpa,spd", "-n", ns.name)).stdout.split()
    assert {"MODE", "Inplace", "250m", "96Mi", "BASELINE", "30", "0123456789ab"} <= {*shown}

    typo = objects.katalyst_vpa("typo", container_policies=[{"containerName": "app", "minAlowed": {}}])
    refused = await kubectl(ns.sandbox, "apply", "-n", ns.name, "-f", "-", documents=[typo])
    assert 'unknown field "spec.resourcePolicy.containerPolicies[0].minAlowed"' in refused.stderr


async def test_fields_of_other_katalyst_components_are_kept(ns):
    await ns.create(SPD, spd(future={"a": 1}))
    status = {"aggMetrics": [{"aggregator": "sum", "scope": "s", "future": 1}], "future": 1}
    stored = await ns.patch(SPD, "web", {"status": status}, "status")
    assert (stored["spec"]["future"], stored["status"]) == ({"a": 1}, status)
    cnc = await ns.kube.create(CNC, "", {"metadata": {"name": ns.name}, "spec": {"future": 1}})
    await ns.kube.delete(CNC, "", ns.name)
    assert cnc["spec"] == {"future": 1}


def test_each_schema_has_every_field_of_katalyst_s_and_demands_no_more():
    def check(theirs, ours, path):
        assert ours.get("type") == theirs.get("type"), path
        assert {*ours.get("required", ())} <= {*theirs.get("required", ())}, path
        assert "enum" not in ours or {*ours["enum"]} >= {*theirs["enum"]}, path
        for key in ("default", "minimum", "maximum", "format", "x-kubernetes-list-type"):
            assert ours.get(key) == theirs.get(key), (path, key)
        for key in ("items", "additionalProperties"):
            if key in theirs:
                check(theirs[key], ours[key], f"{path}[]")
        for name, child in theirs.get("properties", {}).items():
            if name != "metadata":
                check(child, ours["properties"][name], f"{path}.{name}")

    ours = {crd["metadata"]["name"]: crd["spec"] for crd in crds()}
    for crd in katalyst_crds():
        name = crd["metadata"]["name"]
        assert ours[name]["names"] == crd["spec"]["names"]
        check(*(spec["versions"][0]["schema"]["openAPIV3Schema"] for spec in (crd["spec"], ours[name])), name)


async def test_applying_them_over_katalyst_s_stops_the_loss_of_targets(own_sandbox):
    sandbox = await own_sandbox(crds=katalyst_crds(), controller_manager=False, node=False, temporal=False)
    ns = await Namespace.fresh(sandbox)

    async def problem():
        return target_dropping_problem(await sandbox.kube.get(CRD, "", KATALYST_VPA.full_name))

    async def target_is_kept():
        return "containerResources" in (await ns.set_target(requests={"cpu": "1"})).get("status", {})

    await ns.katalyst_vpa()
    policies = [{"containerName": "app", "controlledResourcesPolicies": [{"resourceName": "cpu"}]}]
    newer = objects.katalyst_vpa("newer", container_policies=policies)
    newer["spec"]["resourcePolicy"]["algorithmPolicy"] = {"algorithm": "percentile"}
    del newer["apiVersion"]
    await ns.create(KATALYST_VPA._replace(version="v1alpha2"), newer)
    assert not await target_is_kept()
    assert "podfit crds | kubectl apply -f -" in await problem()

    applied = await kubectl(sandbox, "apply", "-f", "-", documents=crds())
    assert applied.returncode == 0, applied.stderr
    await eventually(target_is_kept)
    assert await problem() is None
    kept = (await ns.annotate(KATALYST_VPA, "newer", {"rewritten": "yes"}))["spec"]["resourcePolicy"]
    assert kept["algorithmPolicy"]["algorithm"] == "percentile"
    assert kept["containerPolicies"][0]["controlledResourcesPolicies"] == [{"resourceName": "cpu"}]


@pytest.mark.long
async def test_the_guide_from_katalyst_and_back_resizes_only_what_its_plan_showed(
    sandbox, own_sandbox, podfit, tmp_path
):
    own = await own_sandbox(crds=lossy_crds(), controller_manager=False, temporal=False, audit=False)
    temporal = {"TEMPORAL_ADDRESS": sandbox.temporal.address}
    ns = await Namespace.fresh(own)
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, (await programs.find("kubectl")).parent, os.defpath)))
    env = own.env | temporal | {"PATH": path, "KUBECACHEDIR": tmp_path / "cache"}

    async def shell(command):
        return await run_program(Path("/bin/sh"), "-c", command, env=env, cwd=tmp_path)

    def write_source(folder, name, **policy):
        vpa = objects.katalyst_vpa(name, container_policies=[{"containerName": "app", **policy}])
        vpa["metadata"]["namespace"] = ns.name
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / f"{name}.json").write_text(json.dumps(vpa))

    async def cpu_requests():
        return {pod["metadata"]["name"]: size(pod)["requests"]["cpu"] for pod in await ns.pods()}

    bounded = {"minAllowed": {"cpu": "80m"}}
    write_source("vpas", "bounded", **bounded)
    write_source("vpas", "memory-only", controlledResources=["memory"])
    write_source("vpas", "plain")
    write_source("missed", "missed", **bounded)
    write_source("created", "created", **bounded)
    await shell("kubectl apply -f vpas -f missed && kubectl create -f created")
    before = dict.fromkeys(("bounded", "memory-only", "plain", "missed"), "100m")
    for name in before:
        await ns.deployment(name, wait=False)
        await ns.pod(name, labels={"app": name}, wait=False)
        vpa = await ns.get(KATALYST_VPA, name)
        assert vpa["spec"]["resourcePolicy"]["containerPolicies"] == [{"containerName": "app"}]
        await ns.create(RECOMMENDATION, recommendation(name, vpa, recommended(requests={"cpu": "20m"})))

    said = {}
    for command in guide_commands("Switch over"):
        if command.startswith("helm upgrade"):
            assert await cpu_requests() == before
            await podfit("run", ns=ns, env=temporal)
        else:
            said[command] = await shell(f"! {command}" if command == "podfit doctor" else command)
    doctor = " ".join(said["podfit doctor"].split())
    assert re.search(f"FAIL policies held, [^:]*: {ns.name}/missed fix: [^:]*kubectl apply", doctor), doctor
    assert re.search(f"warn policies not held, [^:]*: {ns.name}/created fix: ", doctor), doctor
    shown = dict(re.findall(r"Resize, 1 pod: (\S+)\n.*\n +app +100m/200m -> (\w+)/", said["podfit plan -A"]))
    assert shown == {"bounded": "80m", "plain": "20m"}, said["podfit plan -A"]

    for name in shown:
        await ns.wait_for_condition(name, "RecommendationApplied")
    await ns.wait_for_condition("memory-only", "RecommendationUpdatedToVPA", kind=RECOMMENDATION)
    await ns.wait_for_condition("missed", "RecommendationUpdated", "False", reason="PoliciesLost")
    await ns.wait_for_condition("missed", "RecommendationUpdatedToVPA", "False", reason="Illegal", kind=RECOMMENDATION)
    assert await cpu_requests() == before | shown
    assert "PoliciesLost" in await shell("kubectl get kvpa -A")
    assert "containerResources" not in (await ns.get(KATALYST_VPA, "missed"))["status"]

    await shell("kubectl apply -f missed")
    await ns.wait_for_size("missed", requests={"cpu": "80m"})

    assert "annotations" not in (await ns.get(POD, "memory-only"))["metadata"]
    for command in guide_commands("Go back to Katalyst"):
        await (podfit.started[0].kill() if command.startswith("helm uninstall") else shell(command))
    assert all(pod["metadata"].get("annotations") for pod in await ns.pods())
    assert await cpu_requests() == before | shown | {"missed": "80m"}
