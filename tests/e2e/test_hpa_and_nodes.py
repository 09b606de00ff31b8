"""podfit beside the real HPA controller and the real scheduler.

The cases run at once, as one test, because they share a sandbox that no other test can use. Each has a workload of its
own name, and its own nodes behind a taint. No node has more than 8Gi.
"""

import asyncio
from functools import partial

from podfit.api.constraints import WEBHOOK_LEASE
from podfit.api.kinds import DAEMON_SET, DEPLOYMENT, EVENT, HPA, LEASE, NODE, POD, STANDARD_VPA, Kind
from podfit.local.process import Workspace
from sandbox.node import Machine
from tests.harness import Namespace, container, eventually, is_ready, name_of, objects, running_size, size
from tests.harness.metrics import Scrape
from tests.harness.runner import PodfitFactory
from tests.harness.standard import evicted, managed
from tests.harness.webhook import WebhookFactory, updater_flags, wait_for_next_size

RUNTIME_CLASS = Kind("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass", namespaced=False)
POLICY, ORIGINAL = "podfit.dev/hpa", "podfit.dev/hpa-original"
HALF_USED = {"type": "Utilization", "averageUtilization": 50}
HALVED = {"cpu": "200m", "memory": "96Mi"}
RESERVED = {"key": "reserved", "effect": "NoSchedule"}


def node(pool, cpu, *taints):
    fence = {"key": "pool", "value": pool, "effect": "NoSchedule"}
    return Machine(f"{pool}-{cpu}", {"cpu": str(cpu), "memory": "8Gi"}, {"cores": str(cpu)}, [fence, *taints])


def in_pool(pool, *tolerations, **fields):
    return {"tolerations": [{"key": "pool", "value": pool}, *tolerations], **fields}


NODES = [
    node("scaled", 64),
    *(node(pool, 2) for pool in ("largest", "overhead", "shared")),
    *(node(pool, cpu) for pool in ("selector", "affinity", "cordon", "daemon", "resized") for cpu in (2, 16)),
    *(each for pool in ("taint", "toleration") for each in (node(pool, 2), node(pool, 16, RESERVED))),
    node("pending", 4),
]


async def announced(ns, vpa, reason):
    """Asks for this event alone, because listing all of them for each case would starve the servers."""
    query = {"fieldSelector": f"reason={reason},involvedObject.name={vpa}"}

    async def published():
        assert (await ns.kube.request("GET", EVENT.path(ns.name), query=query))["items"], f"no event {reason}"

    await eventually(published, interval=0.5)


async def autoscaled(ns, name, policy, *, limit="800m", metric=None, **metadata):
    """Two pods that use half of their 400m, as their HPA wants, and a target of 200m. Returns the HPA's spec."""
    ns.inject(f"{name}-*", cpu_load="400m")
    sizes = {"requests": {"cpu": "400m", "memory": "64Mi"}, "limits": {"cpu": limit, "memory": "128Mi"}}
    await ns.deployment(name, replicas=2, pod_spec=in_pool("scaled"), **sizes)
    hpa = objects.hpa(name)
    hpa["metadata"] |= metadata
    hpa["spec"]["metrics"] = [metric or {"type": "Resource", "resource": {"name": "cpu", "target": HALF_USED}}]
    created = await ns.create(HPA, hpa)
    await settles(ns, name, replicas=2, each_using="200m")
    await ns.standard_vpa(name, annotations=policy and {POLICY: policy})
    await ns.recommend(name, HALVED)
    return created["spec"]


async def settles(ns, name, *, replicas, each_using):
    """Until the HPA has seen this usage, and wants the replicas that there are. Returns its status."""

    async def seen():
        status = (await ns.get(HPA, name))["status"]
        assert status.get("currentMetrics"), status
        metric = status["currentMetrics"][0]
        usage = (metric.get("resource") or metric["containerResource"])["current"]["averageValue"]
        assert (status["currentReplicas"], status["desiredReplicas"], usage) == (replicas, replicas, each_using)
        assert [is_ready(pod) for pod in await ns.pods(name)] == [True] * replicas
        return status

    return await eventually(seen, interval=0.25)


async def never_scaled(ns, name):
    """A load within the HPA's tolerance shows in its status, which proves that it has looked since the resize."""
    ns.inject(f"{name}-*", cpu_load="410m")
    assert "lastScaleTime" not in await settles(ns, name, replicas=2, each_using="205m")


async def scales_with_the_load(ns, name):
    ns.inject(f"{name}-*", cpu_load="800m")
    await settles(ns, name, replicas=4, each_using="200m")


async def warned(ns, name):
    await autoscaled(ns, name, "warn")
    await announced(ns, name, "ConflictingHPA")
    await ns.wait_for_size(name, requests=HALVED)
    await settles(ns, name, replicas=4, each_using="100m")


async def held(ns, name, *, run, policy=None, **metadata):
    async def says_why():
        samples = (await Scrape.of(run)).samples
        own = [each for each in samples if each.name == "podfit_vpa_pods" and each.labels["vpa_name"] == name]
        assert {each.labels["reason"]: each.value for each in own} == {"HeldForHPA": 2}

    spec = await autoscaled(ns, name, policy, **metadata)
    await ns.wait_for_size(name, requests=HALVED | {"cpu": "400m"})
    await eventually(says_why, interval=0.5)
    await never_scaled(ns, name)
    await scales_with_the_load(ns, name)
    await ns.wait_for_size(name, requests=HALVED | {"cpu": "400m"})
    assert (await ns.get(HPA, name))["spec"] == spec
    assert ns.writes(resource=HPA.plural, name=name) == []


async def owned_by_keda(ns, name, *, run):
    owner = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": name, "uid": "1", "controller": True}
    await held(ns, name, run=run, policy="convert", ownerReferences=[owner])
    await announced(ns, name, "HPANotConverted")


async def converted(ns, name, *, until, sized_limit="400m", **options):
    async def restored():
        hpa = await ns.get(HPA, name)
        assert hpa["spec"] == original
        assert ORIGINAL not in hpa["metadata"].get("annotations", {})

    original = await autoscaled(ns, name, "convert", **options)
    await announced(ns, name, "HPAConverted")
    await ns.wait_for_size(name, requests=HALVED, limits={"cpu": sized_limit})
    hpa = await ns.get(HPA, name)
    [metric] = hpa["spec"]["metrics"]
    target = (metric.get("resource") or metric["containerResource"])["target"]
    assert target == {"type": "AverageValue", "averageValue": "200m"}
    assert ORIGINAL in hpa["metadata"]["annotations"]
    await never_scaled(ns, name)
    await scales_with_the_load(ns, name)
    await until()
    await eventually(restored)


async def converted_until_turned_off(ns, name):
    await converted(ns, name, until=partial(ns.annotate, STANDARD_VPA, name, {POLICY: None}))


async def converted_until_deleted(ns, name):
    """In proportion its limit would be 200m, which is all that the HPA allows a pod, so no load could scale it."""
    metric = {
        "type": "ContainerResource",
        "containerResource": {"name": "cpu", "container": "app", "target": HALF_USED},
    }
    until = partial(ns.delete, STANDARD_VPA, name)
    await converted(ns, name, until=until, metric=metric, limit="400m", sized_limit="300m")


async def runs_with(ns, name, resource, requests):
    """Until there is a Ready pod on each of these nodes, with this request, and no other pod."""

    async def placed():
        pods = await ns.pods(name)
        found = [(pod["spec"].get("nodeName", "no node"), size(pod)["requests"][resource]) for pod in pods]
        assert sorted(found) == sorted(requests.items())
        assert all(is_ready(pod) and running_size(pod) == size(pod) for pod in pods)

    await eventually(placed, interval=0.25)


async def replaced(ns, name, target, *tolerations, containers=None, **pod_spec):
    """One pod, which podfit evicts so that the webhook sizes its successor."""
    options = {"replicas": 1, "containers": containers, "pod_spec": in_pool(name, *tolerations, **pod_spec)}
    await managed(ns, name, "Recreate", target, vpa={"update_policy": {"minReplicas": 1}}, **options)


async def capped(ns, name, *, to="1900m", **options):
    await replaced(ns, name, {"cpu": "4"}, **options)
    await runs_with(ns, name, "cpu", {f"{name}-2": to})
    await announced(ns, name, "NodeTooSmall")
    assert len(evicted(ns, name)) == 1


async def larger_than_any_node(ns, name):
    await replaced(ns, name, {"memory": "9Gi"})
    await runs_with(ns, name, "memory", {f"{name}-2": "7782Mi"})
    await announced(ns, name, "NodeTooSmall")


async def kept_off_by_affinity(ns, name):
    terms = [{"matchExpressions": [{"key": "cores", "operator": "Lt", "values": ["8"]}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    await capped(ns, name, affinity={"nodeAffinity": required})


async def kept_off_by_a_cordon(ns, name):
    await ns.patch(NODE, f"{name}-16", {"spec": {"unschedulable": True}})
    await capped(ns, name)


async def admitted_by_a_toleration(ns, name):
    await replaced(ns, name, {"cpu": "4"}, {"key": RESERVED["key"], "operator": "Exists"})
    await runs_with(ns, name, "cpu", {f"{name}-16": "4"})
    assert await ns.events("NodeTooSmall", name) == []


async def with_overhead_and_a_second_container(ns, name):
    runtime = {"metadata": {"name": name}, "handler": "vm", "overhead": {"podFixed": {"cpu": "250m"}}}
    await ns.create(RUNTIME_CLASS, runtime)
    containers = [container(), container("proxy", requests={"cpu": "500m"}, limits=None)]
    await capped(ns, name, to="1150m", containers=containers, runtimeClassName=name)


async def beside_a_daemon_set(ns, name):
    await ns.workload(DAEMON_SET, "agent", requests={"cpu": "600m"}, limits=None, pod_spec=in_pool(name))
    await capped(ns, name, to="1300m")


async def daemon_set_on_unequal_nodes(ns, name, *, mode):
    created = await ns.workload(DAEMON_SET, name, wait=False, pod_spec=in_pool(name))
    await runs_with(ns, name, "cpu", {f"{name}-2": "100m", f"{name}-16": "100m"})
    await ns.standard_vpa(name, created, mode=mode)
    await ns.recommend(name, {"cpu": "4"})
    await runs_with(ns, name, "cpu", {f"{name}-2": "1900m", f"{name}-16": "4"})
    await announced(ns, name, "NodeTooSmall")
    assert len(evicted(ns, name)) == (2 if mode == "Recreate" else 0)


async def pending_until_the_target_falls(ns, name):
    await ns.pod("filler", requests={"cpu": "3"}, limits=None, pod_spec=in_pool(name))
    await managed(ns, name, "Recreate", {"cpu": "2"}, replicas=0, limits=None, pod_spec=in_pool(name))
    await wait_for_next_size(ns, {"requests": objects.DEFAULT_REQUESTS | {"cpu": "2"}}, name)
    await ns.patch(DEPLOYMENT, name, {"spec": {"replicas": 1}})
    [stuck] = await eventually(partial(ns.pods, name))
    refusal = await ns.wait_for_condition(stuck, "PodScheduled", "False", reason="Unschedulable", kind=POD)
    assert "Insufficient cpu" in refusal["message"]

    await ns.recommend(name, {"cpu": "500m"})
    await runs_with(ns, name, "cpu", {f"{name}-4": "500m"})
    assert evicted(ns, name) == [name_of(stuck)]


def cases(run):
    """By the name of the workload, which for a case about nodes is also that of its pool."""
    return {
        "warn": warned,
        "hold": partial(held, run=run),
        "keda": partial(owned_by_keda, run=run),
        "convert": converted_until_turned_off,
        "delete": converted_until_deleted,
        "largest": larger_than_any_node,
        "selector": partial(capped, nodeSelector={"cores": "2"}),
        "affinity": kept_off_by_affinity,
        "taint": capped,
        "cordon": kept_off_by_a_cordon,
        "toleration": admitted_by_a_toleration,
        "overhead": with_overhead_and_a_second_container,
        "shared": beside_a_daemon_set,
        "daemon": partial(daemon_set_on_unequal_nodes, mode="Recreate"),
        "resized": partial(daemon_set_on_unequal_nodes, mode="InPlace"),
        "pending": pending_until_the_target_falls,
    }


async def failure_of(case, ns, name, run):
    try:
        await case(ns, name)
    except Exception as failure:
        events = [f"{event['reason']}: {event['message']}" for event in await ns.events(about=name)]
        log = [line for line in run.log.splitlines() if f"{ns.name}/{name}" in line]
        failure.add_note("\n".join([f"in the case {name!r}, with these events and logs:", *events, *log[-20:]]))
        return failure
    return None


async def test_sizes_suit_the_hpa_and_fit_the_nodes(own_sandbox):
    ns = await Namespace.fresh(await own_sandbox(hpa=True, nodes=NODES))
    with Workspace() as workspace:
        podfit = PodfitFactory(workspace, ns)
        async with WebhookFactory(podfit, ns) as webhook:
            run, _ = await asyncio.gather(podfit("run", *updater_flags(ns)), webhook())
            await eventually(lambda: ns.get(LEASE, WEBHOOK_LEASE))
            named = cases(run)
            outcomes = await asyncio.gather(*(failure_of(case, ns, name, run) for name, case in named.items()))
    if failures := {name: failure for name, failure in zip(named, outcomes, strict=True) if failure}:
        raise ExceptionGroup(f"these cases failed: {', '.join(failures)}", list(failures.values()))
