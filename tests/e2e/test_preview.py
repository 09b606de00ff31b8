"""`podfit plan -f policy.yaml` against a cluster, and what `podfit explain` says of policies."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
import yaml

from podfit.api import annotations as keys
from podfit.api.kinds import CRON_JOB, DEPLOYMENT, NAMESPACE, SIZING_POLICY, STANDARD_VPA
from podfit.api.quantity import Quantity
from podfit.kube.errors import NotFound
from sandbox.prometheus import Series, backfilled_prometheus, daily_cycle, steady
from tests.harness import Namespace, eventually, name_of, objects
from tests.harness.accounts import account, account_in, grant
from tests.harness.crds import all_crds
from tests.harness.policies import wait_for_status, wait_for_vpas
from tests.harness.recommender import NO_WAIT, QUICK_ROUNDS
from tests.harness.runner import run_cli
from tests.harness.syncs import QUICK

ROOMY = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}
AT_ONCE = (
    *QUICK,
    *QUICK_ROUNDS,
    *("--soak", "100ms", "--oom-watch", "100ms", "--in-recommendation-bounds-eviction-lifetime-threshold", "0s"),
)
NIGHTLY = {
    "schedule": "0 3 * * *",
    "suspend": True,
    "jobTemplate": {"spec": {"template": {"spec": objects.pod_spec() | {"restartPolicy": "Never"}}}},
}
READ_ONLY = [
    {"apiGroups": ["podfit.dev", "autoscaling.k8s.io"], "resources": ["*"], "verbs": ["list"]},
    {"apiGroups": ["metrics.k8s.io"], "resources": ["pods"], "verbs": ["list"]},
]


@pytest.fixture
async def policy(ns):
    """Makes manifests of policies for this namespace, and deletes those that were applied."""
    names = set()

    def manifest(suffix="", **spec):
        names.add(name := ns.name + suffix)
        selector = {"matchLabels": {"kubernetes.io/metadata.name": ns.name}}
        head = {"apiVersion": SIZING_POLICY.api_version, "kind": SIZING_POLICY.name, "metadata": {"name": name}}
        return head | {"spec": {"namespaceSelector": selector, **spec}}

    yield manifest
    for name in names:
        with suppress(NotFound):
            await ns.delete(SIZING_POLICY, name)


async def apply(ns, manifest):
    if present := await ns.find(SIZING_POLICY, name_of(manifest)):
        await ns.patch(SIZING_POLICY, name_of(manifest), {"spec": dict.fromkeys(present["spec"]) | manifest["spec"]})
    else:
        await ns.create(SIZING_POLICY, manifest)


async def viewer_of(ns):
    await asyncio.gather(grant(None, ns, "viewer", "view"), grant(None, ns, "viewer", READ_ONLY))
    return {"KUBECONFIG": await account(ns, "viewer")}


async def preview(cli, env, manifests, *args):
    done = await cli("plan", "-f", "-", "-o", "json", *args, stdin=yaml.safe_dump_all(manifests), env=env)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return result | {"workloads": {each["name"]: each for each in result["workloads"]}}


def sizes_in(result):
    return {name: each["containers"][0]["wanted"] for name, each in result["workloads"].items()}


async def wait_for_sizes(ns, sizes):
    async def reached():
        for name, size in sizes.items():
            assert all(each == size for each in await ns.running_sizes(name)), (name, await ns.running_sizes(name))

    await eventually(reached, 120, interval=0.5)


@pytest.mark.long
async def test_applying_a_policy_gives_the_sizes_of_its_preview_which_only_reads(ns, podfit, cli, policy):
    await asyncio.gather(
        ns.deployment(replicas=2, **ROOMY),
        ns.deployment("small", **ROOMY),
        ns.deployment("out", labels={keys.MODE: "ignore"}, **ROOMY),
    )
    usage = {"web": (steady(0.6), daily_cycle(400, 800)), "small": (steady(0.1), steady(600))}
    series = [Series(ns.name, name_of(pod), *usage[name]) for name in usage for pod in await ns.pods(name)]
    env, mark = await viewer_of(ns), ns.sandbox.audit.mark()
    least = [{"containerName": "*", "minAllowed": {"cpu": "550m"}}]
    first = policy(mode="Apply", containerPolicies=least)
    lean = policy(
        mode="Apply", containerPolicies=[{"containerName": "*", "controlledResources": ["memory"]}], risk="Lean"
    )

    async with backfilled_prometheus(series) as prometheus:
        flags = ("--prometheus-url", prometheus.url)
        new = await preview(cli, env, [first], *flags)
        assert new["policies"] == [{"name": ns.name, "change": "new", "matched": 3, "shadowedBy": {}, "ties": []}]
        assert {name: (each["mode"], each["effect"]) for name, each in new["workloads"].items()} == {
            "web": ("Apply", "Resize"),
            "small": ("Apply", "Resize"),
            "out": ("Ignore", "None"),
        }
        assert sizes_in(new)["small"]["requests"]["cpu"] == "550m" and sizes_in(new)["out"] == ROOMY
        assert await ns.list(STANDARD_VPA) == []

        await podfit("run", *AT_ONCE, *flags)
        await apply(ns, first)
        await wait_for_sizes(ns, sizes_in(new))
        status = await wait_for_status(ns, ns.name, "RolledOut")
        cpu = sum(Quantity.parse(each["requests"]["cpu"]).millis for each in await ns.sizes())
        assert new["saving"]["cpuMillis"] == 4000 - cpu and status["matched"] == 3

        same, edited = await asyncio.gather(*(preview(cli, env, [each], *flags) for each in (first, lean)))
        assert (same["policies"][0]["change"], same["workloads"]) == ("unchanged", {})
        assert edited["workloads"].keys() == {"web", "small"} and edited["saving"]["memoryBytes"] > 0
        assert {"name": "risk", "before": "balanced", "after": "lean"} in edited["workloads"]["web"]["settings"]
        assert sizes_in(edited)["web"]["requests"]["cpu"] == "1"
        await apply(ns, lean)
        await wait_for_sizes(ns, sizes_in(edited))
        await wait_for_status(ns, ns.name, "RolledOut")

        leaving = await preview(cli, env, [policy(mode="Ignore")], *flags)
        assert sizes_in(leaving) == {"web": ROOMY, "small": ROOMY} and leaving["saving"]["monthly"] < 0
        await apply(ns, policy(mode="Ignore"))
        await wait_for_sizes(ns, sizes_in(leaving))

    user = f"system:serviceaccount:{ns.name}:viewer"
    assert ns.sandbox.audit.writes(since=mark, user=user) == []


async def test_without_prometheus_it_goes_by_what_the_recommenders_know(ns, podfit, cli, policy, tmp_path):
    ns.inject(cpu_usage="600m", memory_usage="600Mi")
    await asyncio.gather(
        ns.deployment(labels={keys.MODE: "recommend"}, **ROOMY),
        ns.deployment("theirs", **ROOMY),
        ns.deployment("new", labels={"team": "b"}, **ROOMY),
    )
    await ns.standard_vpa("theirs", mode="InPlace")
    await ns.recommend("theirs", {"cpu": "500m"})
    await podfit("run", *AT_ONCE, *NO_WAIT)
    await ns.wait_for_size("theirs", requests={"cpu": "500m"})

    async def has_a_summary():
        return (await ns.get(STANDARD_VPA, "podfit-deployment-web"))["metadata"]["annotations"][keys.USAGE]

    await eventually(has_a_summary)
    # From here on a snapshot would give another size.
    ns.inject(cpu_usage="600m", memory_usage="100Mi")
    least = [{"containerName": "*", "minAllowed": {"cpu": "800m"}}]
    main = policy(mode="Apply", containerPolicies=least, locked=["mode"])
    team = policy("-b", workloadSelector={"matchLabels": {"team": "b"}}, priority=1)
    for each in (main, team):
        (tmp_path / f"{name_of(each)}.yaml").write_text(yaml.safe_dump(each))
    env, flags = await viewer_of(ns), ("-n", ns.name, *NO_WAIT)
    found, text, page = await asyncio.gather(
        preview(cli, env, [main, team], *flags),
        *(cli("plan", "-f", tmp_path, "-o", form, *flags, env=env) for form in ("text", "markdown")),
    )

    assert found["policies"][0]["shadowedBy"] == {f"{ns.name}-b": 1}
    assert found["workloads"]["new"]["effect"] == "Recommend" and found["savingIfApplied"]["monthly"] > 0
    assert sizes_in(found)["theirs"] == ROOMY | {"requests": {"cpu": "800m", "memory": "1Gi"}}
    assert found["saving"]["cpuMillis"] == 200 - 300
    for output in (text.stdout, page.stdout):
        assert "3 workloads would change policy" in output and "800m" in output
        assert re.search(r"podfit.dev/mode=\S+ on .+ has no effect, because \S+ locks that", output)
    assert ns.sandbox.audit.writes(user=f"system:serviceaccount:{ns.name}:viewer") == []
    await apply(ns, team)
    await apply(ns, main)
    await wait_for_sizes(ns, sizes_in(found) | {"new": ROOMY})


async def test_explain_names_the_policy_and_where_each_setting_is_from(ns, podfit, cli, policy):
    async def explained(name, **options):
        done = await cli("explain", name, "-n", ns.name, "-o", "json", "--soak", "1m", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    await asyncio.gather(
        ns.deployment(annotations={keys.MAX_STEP: "10%", keys.WINDOW: "always"}),
        ns.deployment("out", labels={keys.MODE: "ignore"}),
        ns.annotate(NAMESPACE, ns.name, {keys.RISK: "careful"}),
    )
    spec = {
        "containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": "50m"}}],
        "rollout": {"window": "00:00-24:00 UTC"},
        "locked": ["window"],
    }
    for each in (policy(**spec), policy("-tie"), policy("-low", priority=-1)):
        await apply(ns, each)
    await podfit("run", *QUICK, "--controllers", "standard-vpa")
    (vpa,) = await wait_for_vpas(ns, 1)
    most = {"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "2"}}]}
    await ns.patch(STANDARD_VPA, vpa, {"spec": {"resourcePolicy": most}})
    await ns.annotate(SIZING_POLICY, ns.name, {keys.PAUSED: "true"})
    await apply(ns, policy(mode="Apply", **spec))
    await wait_for_status(ns, ns.name, "Paused")

    tenant = {"KUBECONFIG": await account_in(ns, "tenant", ["get", "list"])}
    whole, narrow, text, out, refused = await asyncio.gather(
        explained("deploy/web"),
        explained("deploy/web", env=tenant),
        *(cli("explain", name, "-n", ns.name) for name in ("deploy/web", "deploy/out")),
        cli("plan", "-f", "-", "-n", ns.name, stdin=json.dumps(policy()), env=tenant),
    )
    title = f"sizingpolicy/{ns.name}"
    assert {name: tuple(each.values()) for name, each in whole["settings"].items()} == {
        "mode": ("Recommend", title),
        "risk": ("careful", f"namespace {ns.name}"),
        "limits": ("auto", "podfit's default"),
        "hpa": ("hold", "podfit's default"),
        "stages": ("none", "podfit's default"),
        "soak": ("1m", "the flag --soak"),
        "maxStep": ("10%", "Deployment web"),
        "window": ("00:00-24:00 UTC", title),
        "containers[*].minAllowed.cpu": ("50m", title),
        "containers[*].maxAllowed.cpu": ("2", f"vpa/{vpa}"),
    }
    assert whole["policy"] == whole["waitsForPolicy"] == ns.name
    assert (whole["shadowedPolicies"], whole["tiedPolicies"]) == (
        [f"{ns.name}-tie", f"{ns.name}-low"],
        [f"{ns.name}-tie"],
    )
    for said in (
        "wins a tie",
        "shadows",
        "waits for its turn",
        "(Paused: ",
    ):
        assert said in text.stdout
    assert re.search(rf"{keys.WINDOW}=.* has no effect, because {title} locks that", text.stdout)
    for field in ("policy", "settings", "ignoredOverrides"):
        assert narrow[field] == whole[field]
    assert "no other policy shows" in " ".join(narrow["notes"])
    assert f"is under {title}, and has no VPA: its mode is Ignore, from Deployment out" in out.stderr
    assert refused.returncode == 1 and "you may not list sizingpolicies" in refused.stderr


@pytest.mark.long
async def test_it_needs_no_crd_for_policies_and_follows_the_flags_of_the_installed_worker(own_sandbox):
    sandbox = await own_sandbox(temporal=False, crds=[each for each in all_crds() if "podfit" not in name_of(each)])
    shop, ignored, home = [await Namespace.fresh(sandbox, name) for name in ("shop", "ignored", "podfit")]
    shop.inject(cpu_usage="100m", memory_usage="100Mi")
    worker = objects.workload(
        replicas=0, labels={"app.kubernetes.io/name": "podfit", "app.kubernetes.io/component": "worker"}
    )
    pod = worker["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "gates", "configMap": {"name": "gates"}}]
    pod["containers"][0] |= {
        "args": ["--risk=careful", "--ignored-vpa-object-namespaces=ignored,podfit", "--gates-file=/gates/gates.yaml"],
        "volumeMounts": [{"name": "gates", "mountPath": "/gates"}],
    }
    gates = {"gates.yaml": yaml.safe_dump({"errors": {"query": "vector(0)", "max": 1}})}
    await asyncio.gather(
        home.create(DEPLOYMENT, worker),
        home.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "gates"}, "data": gates}),
        *(shop.deployment(name) for name in ("young", "katalyst")),
        shop.create(CRON_JOB, {"metadata": {"name": "nightly"}, "spec": NIGHTLY}),
        ignored.deployment(),
    )
    await shop.katalyst_vpa("katalyst", requests={"cpu": "100m"})

    def policy(gate):
        least = [{"containerName": "*", "minAllowed": {"cpu": "150m"}}]
        spec = {"mode": "Apply", "risk": "Lean", "containerPolicies": least, "rollout": {"gates": [gate]}}
        return {
            "apiVersion": SIZING_POLICY.api_version,
            "kind": "SizingPolicy",
            "metadata": {"name": "all"},
            "spec": spec,
        }

    env = {"KUBECONFIG": sandbox.kubeconfig}
    found, text, refused = await asyncio.gather(
        preview(run_cli, env, [policy("errors")]),
        *(run_cli("plan", "-f", "-", stdin=json.dumps(policy(gate)), env=env) for gate in ("errors", "erors")),
    )
    assert found["workloads"].keys() == {"young", "katalyst", "nightly"}
    assert "not counted: 2 workloads that podfit's flags leave out" in found["notes"]
    assert {"name": "risk", "before": "careful", "after": "lean"} in found["workloads"]["katalyst"]["settings"]
    # With too little usage nothing is cut, but a minimum holds.
    assert [sizes_in(found)[name]["requests"]["cpu"] for name in ("young", "katalyst")] == ["150m", "150m"]
    assert "Too little is known of 2 workloads" in text.stdout
    assert "standard input: SizingPolicy all: spec.rollout.gates: --gates-file has no gate erors" in refused.stderr
