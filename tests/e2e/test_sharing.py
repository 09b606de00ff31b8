"""What VPAs and namespaces have to share: a PodDisruptionBudget, and the cluster-wide limit on evictions."""

import asyncio

from podfit.api.constraints import RESIZE_LEASE
from podfit.api.kinds import LEASE, STATEFUL_SET
from tests.harness import container_status, eventually, running_size, size
from tests.harness.recording import recorded
from tests.harness.standard import managed
from tests.harness.syncs import QUICK, evictions, resizes

EVICTING = ("--use-admission-controller-status=false", "--min-replicas", "1", "--eviction-tolerance", "1")


async def test_two_vpas_that_plan_at_once_restart_one_pod_at_a_time(ns, podfit, proxy):
    names, flags = ("web", "api"), (*QUICK, "--lease-namespace", ns.name)
    await asyncio.gather(
        *(podfit(role, *flags, kubeconfig=proxy.kubeconfig) for role in ("worker", "worker", "bridge")),
        *(managed(ns, name, "InPlace", None, restart_on=["memory"], pod_labels={"tier": "shop"}) for name in names),
    )
    await ns.disruption_budget(selector={"matchLabels": {"tier": "shop"}}, maxUnavailable=1)
    ns.inject(apply_delay=0.5)
    # Neither claims the room before both have planned, and the first resize is done although its worker hears nothing.
    both_planned = proxy.gate(method="PATCH", path=f"/leases/{RESIZE_LEASE}$")
    proxy.lose_reply(method="PATCH", path="/resize$", times=1)

    async with recorded(ns) as recording:
        await asyncio.gather(*(ns.recommend(name, {"memory": "96Mi"}) for name in names))
        await both_planned.reached(2)
        both_planned.release()
        pods = await ns.wait_for_size(requests={"memory": "96Mi"})

    assert max(sum(size(pod) != running_size(pod) for pod in each.values()) for each in recording.moments) == 1
    assert ([container_status(pod)["restartCount"] for pod in pods], len(resizes(ns, code=200))) == ([1] * 4, 4)

    async def no_claim_is_left():
        assert not (await ns.get(LEASE, RESIZE_LEASE))["metadata"].get("annotations")

    await eventually(no_claim_is_left)


async def test_a_pod_takes_its_turn_beside_a_namespace_with_100_pods_to_evict(ns, new_namespace, podfit):
    large, names = await new_namespace(), [f"w{index}" for index in range(20)]
    await asyncio.gather(
        podfit("run", *QUICK, *EVICTING, "--lease-namespace", ns.name, scoped=False),
        managed(ns, "web", "Recreate", None, replicas=1),
        *(managed(large, name, "Recreate", None, kind=STATEFUL_SET, replicas=5) for name in names),
    )
    await asyncio.gather(*(large.recommend(name, {"cpu": "50m"}) for name in names))
    await eventually(lambda: len(evictions(large)) > 10)

    before = len(evictions(large))
    await ns.recommend("web", {"cpu": "300m"})
    await eventually(lambda: evictions(ns))
    # One goes every 2 s, also while its VPA is still being planned. Over 80 are left.
    assert len(evictions(large)) - before < 10
