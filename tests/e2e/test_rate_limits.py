"""Rate limits, pauses and windows."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from podfit.api import annotations as keys
from podfit.api.constraints import EVICTION_LEASE, PAUSE_LEASE
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, LEASE, STATEFUL_SET
from tests.harness import consistently, eventually
from tests.harness.standard import uids
from tests.harness.syncs import APPLIED, QUICK, UPDATED, evictions, resizes, wait_for_event, wait_for_message

# Without a webhook each VPA evicts once, sees its replacement unsized, and stops.
EVICTING = ("--use-admission-controller-status=false", "--min-replicas", "1")


async def has_cpu(ns, app, cpu):
    assert {each["requests"]["cpu"] for each in await ns.sizes(app)} == {cpu}


def window(opens_in_hours):
    opens = datetime.now(UTC) + timedelta(hours=opens_in_hours)
    return f"{opens:%H:%M}-{opens + timedelta(hours=4):%H:%M} UTC"


@pytest.mark.long
async def test_the_eviction_limit_holds_for_200_vpas_across_workers_and_a_restart(ns, podfit):
    rate, burst, count = 4, 5, 200
    slots = asyncio.Semaphore(8)

    async def create(name):
        async with slots:
            await ns.standard_vpa(name, await ns.workload(STATEFUL_SET, name, wait=False), mode="Recreate")

    async def all_running():
        assert sum(pod["status"]["phase"] == "Running" for pod in await ns.pods()) == count

    names = [f"w{index}" for index in range(count)]
    await asyncio.gather(*map(create, names))
    await eventually(all_running, 180, interval=1)
    originals = await uids(ns)
    await asyncio.gather(*(ns.recommend(name, {"cpu": "150m"}) for name in names))
    flags = (*EVICTING, "--lease-namespace", ns.name, "--eviction-rate-limit", rate, "--eviction-rate-burst", burst)
    restarted, _ = await asyncio.gather(podfit("worker", *flags), podfit("worker", *flags))
    await podfit("bridge", *QUICK, *flags)

    await eventually(lambda: len(evictions(ns)) >= count / 2, 200)
    await restarted.kill()
    await restarted.start()

    # Judged from the pods: an eviction whose sender is killed can happen without a 201 in the audit log.
    async def all_replaced():
        assert not originals & await uids(ns)

    await eventually(all_replaced, 200, interval=1)
    evicted = [write.name for write in evictions(ns)]
    assert len(evicted) == len(set(evicted)) and ns.writes(verb="delete") == []
    # Events carry whole seconds, and are written a moment after their eviction.
    times = sorted(datetime.fromisoformat(e["firstTimestamp"]).timestamp() for e in await ns.events("EvictedByVPA"))
    assert len(times) > 0.9 * count, "only the kill may cost an event"
    for first, start in enumerate(times):
        for last in range(first, len(times)):
            assert last - first + 1 <= burst + rate * (times[last] - start + 3)


async def test_nothing_is_evicted_while_the_count_cannot_be_read(ns, podfit, proxy):
    await ns.deployment()
    await ns.standard_vpa(mode="Recreate")
    await ns.recommend("web", {"cpu": "150m"})
    outage = proxy.fail(500, path=f"/leases/{EVICTION_LEASE}$")
    await podfit("run", *QUICK, *EVICTING, "--lease-namespace", ns.name, kubeconfig=proxy.kubeconfig)

    await outage.reached(3)
    assert evictions(ns) == []
    outage.release()
    await eventually(lambda: evictions(ns))


async def test_the_resize_limit_counts_pods_and_is_kept_in_the_cluster(ns, podfit):
    await ns.deployment(replicas=5)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    flags = ("--lease-namespace", ns.name, "--resize-rate-limit", "0.001", "--resize-rate-burst", "3")
    process = await podfit("run", *QUICK, *flags)
    await wait_for_message(ns, APPLIED, "2 RateLimited")

    await process.terminate()
    # Another cluster name has no workflows, as after the loss of Temporal's database.
    await podfit("run", *QUICK, *flags, "--cluster-name", f"{ns.name}-anew")
    await ns.patch(DEPLOYMENT, "web", {"spec": {"replicas": 6}})
    await wait_for_message(ns, APPLIED, "3 RateLimited")
    assert len(resizes(ns, code=200)) == 3


async def test_pauses_windows_and_malformed_annotations_hold_a_vpa(ns, podfit):
    annotations = {
        "paused": {keys.PAUSED: "true"},
        "closed": {keys.WINDOW: window(2)},
        "open": {keys.WINDOW: window(-2)},
        "malformed": {keys.STAGES: "one, then all"},
    }
    for name, each in annotations.items():
        await ns.deployment(name)
        await ns.katalyst_vpa(name, annotations=each, requests={"cpu": "50m", "memory": "96Mi"})
    pause = {"metadata": {"name": PAUSE_LEASE, "annotations": {keys.PAUSED: "true"}}}
    await ns.create(LEASE, pause)
    await podfit("run", *QUICK, "--lease-namespace", ns.name)
    await wait_for_message(ns, UPDATED, "all VPAs are paused", "open")
    assert resizes(ns) == []

    await ns.delete(LEASE, PAUSE_LEASE)
    await ns.wait_for_size("open", requests={"cpu": "50m", "memory": "96Mi"})
    await ns.wait_for_size("closed", requests={"cpu": "100m", "memory": "96Mi"})
    await wait_for_message(ns, APPLIED, "1 OutsideWindow", "closed")
    await wait_for_message(ns, UPDATED, f"{keys.PAUSED} is true", "paused")
    (event,) = await wait_for_event(ns, "InvalidAnnotation")
    assert event["type"] == "Warning" and keys.STAGES in event["message"] and "1,25%,100%" in event["message"]
    for name in ("paused", "malformed"):
        await consistently(partial(has_cpu, ns, name, "100m"), 0.3)

    for name, each in annotations.items():
        await ns.annotate(KATALYST_VPA, name, dict.fromkeys(each))
    await ns.wait_for_size(requests={"cpu": "50m"})
