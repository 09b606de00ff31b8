"""Objects that are legal but odd affect only themselves, and get a reason. A healthy VPA converges beside them."""

import asyncio
import json
import ssl
from functools import partial

import aiohttp
import pytest

from podfit.api import annotations as keys
from podfit.api.crds import crds
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, POD, STANDARD_VPA
from podfit.kube.client import MERGE
from sandbox import Sandbox
from sandbox.standard_vpa_crd import standard_vpa_crd
from tests.harness import Histories, Namespace, eventually, objects, size
from tests.harness.syncs import APPLIED, QUICK, UPDATED, resizes, wait_for_message, wait_until_idle

GROWN = {"cpu": "150m"}
BOTH_KINDS = pytest.mark.parametrize(
    "kind", [pytest.param(KATALYST_VPA, marks=pytest.mark.long), STANDARD_VPA], ids=["katalyst", "standard"]
)


@pytest.fixture(scope="module")
async def lenient():
    """Its CRD for standard VPAs validates nothing, so that podfit meets all that any such CRD lets through."""
    async with Sandbox(crds=[*crds(), standard_vpa_crd()], audit=True) as sandbox:
        yield sandbox


@pytest.fixture
async def ns(lenient):
    namespace = await Namespace.fresh(lenient)
    yield namespace
    await namespace.clean_up()


@pytest.fixture
def serve(ns, podfit):
    """`await serve()` starts podfit on the odd objects, and returns once it has done all it will do."""

    async def start():
        await sized_workload(ns, KATALYST_VPA, "healthy")
        await sized_workload(ns, STANDARD_VPA, "healthy-standard")
        process = await podfit("run", *QUICK)
        await ns.wait_for_condition("healthy", APPLIED)
        await ns.wait_for_size("healthy-standard", requests=GROWN)
        await wait_until_idle(await Histories.connect(ns.sandbox.temporal.address), ns)
        assert "Traceback" not in process.log and "cannot be read" not in process.log
        return process

    return start


async def add_vpa(ns, kind, name, target=None, *, requests=GROWN, **options):
    if kind == KATALYST_VPA:
        return await ns.katalyst_vpa(name, target, requests=requests, **options)
    await ns.standard_vpa(name, target, mode="InPlace", **options)
    return await ns.recommend(name, requests)


async def sized_workload(ns, kind, name, *, workload=None, **vpa):
    await ns.deployment(name, **(workload or {}))
    return await add_vpa(ns, kind, name, **vpa)


async def is_told(ns, kind, name, text):
    """A Katalyst VPA's owner reads its conditions, and a standard VPA's its events."""
    told = (await ns.conditions(name)).values() if kind == KATALYST_VPA else await ns.events(about=name)
    said = [f"{each.get('reason')}: {each.get('message')}" for each in told]
    assert any(text in each for each in said), (name, said)


async def all_are_told(ns, kind, texts):
    for name, text in texts.items():
        await eventually(partial(is_told, ns, kind, name, text))


def resized_workloads(ns):
    return {write.name.rsplit("-", 2)[0] for write in resizes(ns)} - {"healthy", "healthy-standard"}


def nested(depth):
    """As JSON text, which Python's encoders could not write."""
    return "[" * depth + "]" * depth


@BOTH_KINDS
async def test_absurd_targets_are_explained_and_zero_is_a_size(ns, serve, kind):
    targets = {"endless": "1e999999999", "long": "9" * 100, "negative": "-1", "huge": "1e30", "zero": "0"}
    await asyncio.gather(*(sized_workload(ns, kind, name, requests={"cpu": cpu}) for name, cpu in targets.items()))
    await serve()

    huge = "request greater than limit"
    await all_are_told(
        ns, kind, {"endless": "out of range", "long": "out of range", "negative": "negative", "huge": huge}
    )
    await ns.wait_for_size("zero", requests={"cpu": "0"})
    await ns.wait_for_size("huge", requests={"cpu": "100m"})
    assert resized_workloads(ns) == {"zero"}


@BOTH_KINDS
async def test_unparsable_annotations_hold_their_vpa(ns, serve, kind):
    rollout = {"id": "x", "targets": {}, "former": {}, "stage": -9, "soakFrom": 1e300, "superseded": -1}
    trial = {"before": {"app": [1]}, "to": {}, "targets": {}, "stage": -9, "since": 1e300}
    notes = {
        "stages": {keys.STAGES: "1,,200%"},
        "soak": {keys.SOAK: "-1e999999999s"},
        "window": {keys.WINDOW: "00:00-01:00 ../../zone"},
        "paused": {keys.PAUSED: "\0"},
        "state": {keys.STATE: nested(20_000)},
        "future": {keys.STATE: '{"v":3}'},
        "impossible": {keys.STATE: json.dumps({"v": 2, "trial": trial})},
        "impossible-v1": {keys.STATE: json.dumps({"rollout": rollout})},
        "step": {keys.MAX_STEP: "-1e999%"},
    }
    await asyncio.gather(*(sized_workload(ns, kind, name, annotations=each) for name, each in notes.items()))
    await serve()

    await all_are_told(ns, kind, {name: f"annotation {next(iter(each))}" for name, each in notes.items()})
    for name, each in notes.items():
        assert each.items() <= (await ns.get(kind, name))["metadata"]["annotations"].items()
    assert resized_workloads(ns) == set()


@BOTH_KINDS
async def test_odd_pods_and_workloads_are_resized_all_the_same(ns, serve, kind):
    impossible = json.dumps({"at": 10**400, "change": "x", "origin": {"app": [-1, 0, 1, -(2**70)]}})
    pod_notes = {keys.RESIZE_RESOURCES: "{", keys.RESIZE_POLICY: "[", keys.SPD_NAME: "../\0"}
    workloads = {
        "unreadable": {"pod_annotations": pod_notes | {keys.LAST_CHANGE: nested(20_000)}},
        "impossible": {"pod_annotations": {keys.LAST_CHANGE: impossible}},
        "misnamed": {"annotations": {keys.VPA_NAME: "../\0 é?" * 60, keys.SPD_ENABLE: "perhaps"}},
        "neighbour": {},
    }
    await asyncio.gather(*(sized_workload(ns, kind, name, workload=each) for name, each in workloads.items()))
    garbage = {"empty": "", "dots": "..", "emoji": "🙂" * 1000}
    for name, text in garbage.items():
        await ns.deployment(name, replicas=0, annotations={keys.VPA_NAME: text})
    giant = {"requests": {"memory": "1e100", "ephemeral-storage": "9" * 100}, "limits": {}}
    await ns.deployment("giant", selector={"app": "neighbour", "size": "giant"}, wait=False, **giant)
    await eventually(lambda: ns.pods(selector="size=giant"))
    await serve()

    assert resized_workloads(ns) == workloads.keys()
    for name in workloads:
        assert [size(pod)["requests"]["cpu"] for pod in await ns.pods(selector=f"app={name},!size")] == ["150m"]
    for name in (*garbage, "misnamed"):
        claimed_by = (await ns.get(DEPLOYMENT, name))["metadata"]["annotations"].get(keys.VPA_NAME)
        assert claimed_by == (name if (name, kind) == ("misnamed", KATALYST_VPA) else None)


@BOTH_KINDS
async def test_the_longest_names_work(ns, serve, kind):
    # They differ only past where a workflow id or an event's name is cut.
    names = {app: "n" * 199 + "." + "n" * 52 + app for app in "ab"}
    for app, name in names.items():
        await ns.deployment(name, selector={"app": app})
        await add_vpa(ns, kind, name)
    await serve()

    for app, name in names.items():
        await ns.wait_for_size(app, requests=GROWN)
        assert await ns.events("PodsChanged", about=name)


@BOTH_KINDS
async def test_odd_target_refs_match_nothing(ns, serve, kind):
    await ns.deployment()
    web = objects.target_ref("web")
    refs = {
        "blank": ({"kind": "", "name": ""}, "needs a kind and a name"),
        "path": (web | {"name": "web/../web"}, "not found"),
        "dots": (web | {"name": ".."}, "not found"),
        "query": (web | {"name": "web?watch=true"}, "not found"),
        "percent": (web | {"name": "%77eb"}, "not found"),
        "long": (web | {"name": "w" * 5000}, "not found"),
        "unknown": ({"apiVersion": "a.b/../v1", "kind": "Mystery", "name": "web"}, "Mystery"),
        "node": ({"apiVersion": "v1", "kind": "Node", "name": "simulated"}, "Node"),
    }
    if kind == STANDARD_VPA:
        refs |= {"missing": (None, "spec.targetRef"), "text": ("web", "spec.targetRef")}
    await asyncio.gather(*(add_vpa(ns, kind, name, spec={"targetRef": ref}) for name, (ref, _) in refs.items()))
    await serve()

    await all_are_told(ns, kind, {name: text for name, (_, text) in refs.items()})
    assert resized_workloads(ns) == set()


async def test_an_empty_or_invalid_selector_selects_nothing(ns, serve):
    selectors = {"empty": ("", "is empty"), "blank": (" ", "is empty"), "broken": ("app in (", "not a label selector")}
    for name, (text, _) in selectors.items():
        await sized_workload(ns, KATALYST_VPA, name, workload={"annotations": {keys.SELECTOR: text}})
    await ns.pod("bare", labels={"app": "empty"})
    await serve()

    await all_are_told(ns, KATALYST_VPA, {name: text for name, (_, text) in selectors.items()})
    assert resized_workloads(ns) == set()


async def test_a_thousand_per_pod_entries_and_unknown_fields_survive(ns, serve):
    await ns.stateful_set(replicas=2, pod_annotations={"example.com/note": "kept"})
    target = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}
    extra = {"future": {"list": [1, None, {"deep": True}]}}
    await ns.katalyst_vpa(spec={"targetRef": target, **extra}, annotations={keys.RETENTION_POLICY: "retain"})
    entry = objects.katalyst_target(requests=GROWN) | extra
    per_pod = [{"podName": f"web-{n}", "containerRecommendations": [entry], **extra} for n in range(1, 1001)]
    foreign = {"type": "Foreign", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z", **extra}
    shared = objects.katalyst_target(requests={"cpu": "120m"}) | extra
    status = {"containerResources": [shared], "podResources": per_pod, "conditions": [foreign], **extra}
    await ns.patch(KATALYST_VPA, "web", {"status": status}, "status")
    await serve()

    await ns.wait_for_condition("web", APPLIED)
    assert [each["requests"]["cpu"] for each in await ns.running_sizes("web")] == ["120m", "150m"]
    assert (await ns.get(POD, "web-1"))["metadata"]["annotations"]["example.com/note"] == "kept"
    vpa = await ns.get(KATALYST_VPA, "web")
    status = vpa["status"]
    entries = [*status["podResources"], *(each["containerRecommendations"][0] for each in status["podResources"])]
    assert len(entries) == 2000 and foreign in status["conditions"]
    assert all(
        each["future"] == extra["future"] for each in (vpa["spec"], status, *status["containerResources"], *entries)
    )


async def test_nameless_or_misshapen_parts_get_a_reason(ns, serve):
    nameless = {"requests": {"target": GROWN}}
    statuses = {
        "container": {"containerResources": [nameless]},
        "pod": {"podResources": [{"containerRecommendations": [objects.katalyst_target(requests=GROWN)]}]},
    }
    for name, status in statuses.items():
        await sized_workload(ns, KATALYST_VPA, name)
        await ns.patch(KATALYST_VPA, name, {"status": status}, "status")
    for name, entries in {"nameless": [{"target": GROWN}], "misshapen": [None, 7]}.items():
        await sized_workload(ns, STANDARD_VPA, name)
        await ns.patch(
            STANDARD_VPA, name, {"status": {"recommendation": {"containerRecommendations": entries}}}, "status"
        )
    await ns.create(STANDARD_VPA, {"metadata": {"name": "listed"}, "spec": ["web"]})
    await ns.create(STANDARD_VPA, {"metadata": {"name": "bare"}})
    await serve()

    await wait_for_message(ns, UPDATED, "containerName: it is missing", "container")
    await wait_for_message(ns, UPDATED, "podName: it is missing", "pod")
    await all_are_told(ns, STANDARD_VPA, {"misshapen": "containerRecommendations[0]", "listed": "spec", "bare": "spec"})
    assert resized_workloads(ns) == set()


@BOTH_KINDS
async def test_deep_nesting_hides_no_other_object(ns, serve, kind):
    for name, depth in {"deep": 230, "deeper": 1500}.items():
        await sized_workload(ns, kind, name)
        await patch_with_text(ns, kind, name, f'{{"spec":{{"future":{nested(depth)}}}}}')
    await serve()

    if kind == KATALYST_VPA:
        await all_are_told(ns, kind, dict.fromkeys(["deep", "deeper"], "levels deep"))
    assert resized_workloads(ns) == (set() if kind == KATALYST_VPA else {"deep", "deeper"})


async def patch_with_text(ns, kind, name, text):
    credentials = ns.sandbox.credentials
    headers = {"Authorization": f"Bearer {credentials.tokens['admin']}", "Content-Type": MERGE}
    url, tls = (
        ns.sandbox.api_server.url + kind.path(ns.name, name),
        ssl.create_default_context(cafile=credentials.ca_file),
    )
    async with aiohttp.ClientSession() as session, session.patch(url, data=text, headers=headers, ssl=tls) as reply:
        assert reply.ok, await reply.text()
