"""Work survives crashes, outages and refusals, and costs nothing while there is none."""

import asyncio

from podfit.api.constraints import PAUSE_LEASE
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, POD
from tests.harness import Histories, Namespace, consistently, eventually, name_of
from tests.harness.syncs import (
    APPLIED,
    QUICK,
    UPDATED,
    resizes,
    wait_for_event,
    wait_for_message,
    wait_until_idle,
    workflow_id,
)


async def test_another_worker_finishes_what_a_killed_one_began(ns, podfit, proxy):
    await ns.deployment(replicas=20)
    gate = proxy.gate(path="/resize$", skip=5)
    doomed = await podfit("worker", kubeconfig=proxy.kubeconfig)
    await podfit("bridge", *QUICK)
    await ns.katalyst_vpa(requests={"cpu": "150m"})

    await gate.reached()
    await eventually(lambda: len(resizes(ns, code=200)) == 5)
    await doomed.kill()
    await podfit("worker")

    await ns.wait_for_condition("web", APPLIED)
    await ns.wait_for_size(requests={"cpu": "150m"})
    assert len(resizes(ns, code=200)) == 20


async def test_sigterm_lets_the_running_batch_finish(ns, podfit, proxy):
    await ns.deployment(replicas=2)
    gate = proxy.gate(path="/resize$")
    process = await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await gate.reached(2)

    stopped = asyncio.create_task(process.terminate())

    async def draining():
        return await process.get("/readyz") == (503, "stopping\n")

    await eventually(draining)
    assert (await process.get("/healthz"))[0] == 200
    gate.release()
    assert await stopped == 0
    assert "Traceback" not in process.log
    await ns.wait_for_size(requests={"cpu": "150m"})


async def test_a_target_changed_in_mid_retry_ends_at_the_newest(ns, podfit, proxy):
    await ns.deployment(replicas=2)
    outage = proxy.fail(503, path="/resize$")
    await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await outage.reached(4)
    await wait_for_message(ns, UPDATED, "2 ServerError")

    await ns.set_target(requests={"cpu": "180m"})
    await eventually(lambda: b"180m" in outage.hits[-1].body)
    outage.release()

    await ns.wait_for_size(requests={"cpu": "180m"})
    await ns.wait_for_condition("web", UPDATED)
    assert all(b"180m" in request.body for request in proxy.seen("PATCH", "/resize$") if request.code == 200)


async def test_a_queued_batch_is_dropped_when_its_target_has_changed(ns, podfit, proxy):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    # The batch is checking its plan.
    check = proxy.gate(method="GET", path=f"/leases/{PAUSE_LEASE}$", times=1)
    await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)
    await check.reached()

    await ns.set_target(requests={"cpu": "180m"})
    check.release()

    await ns.wait_for_size(requests={"cpu": "180m"})
    assert not any(b"150m" in request.body for request in proxy.seen("PATCH", "/resize$"))


async def test_one_refused_pod_does_not_hold_up_a_restarting_rollout(ns, podfit, proxy):
    target = await ns.stateful_set(replicas=3, restart_on=["cpu"])
    proxy.fail(403, path="/web-0/resize$", message="denied by policy")
    await ns.katalyst_vpa("web", target, requests={"cpu": "150m"})
    await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)

    await wait_for_message(ns, APPLIED, "failed to update 1 pods, active 3 pods, total 3 pods: 1 Forbidden")
    assert [each["requests"]["cpu"] for each in await ns.running_sizes()] == ["100m", "150m", "150m"]


async def test_a_vpa_blocked_by_a_403_costs_little_however_its_pods_churn(ns, podfit, proxy, temporal):
    await ns.deployment(replicas=4)
    refusal = proxy.fail(403, path="/resize$")
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await podfit("run", *QUICK, kubeconfig=proxy.kubeconfig)
    await wait_for_message(ns, UPDATED, 'cannot patch resource "pods/resize"')
    assert "pods/resize" in (await wait_for_event(ns, "UpdateFailed"))[0]["message"]

    async def four_pods():
        pods = await ns.pods()
        return pods if len(pods) == 4 and all(pod["status"]["phase"] == "Running" for pod in pods) else []

    for _ in range(30):
        first, second, *_ = await eventually(four_pods, interval=0.02)
        await ns.sandbox.node.churn(ns.name, name_of(second))
        await ns.delete(POD, first)

    # Repeats come after 5, 15, 35 and 75 seconds; a signal for each change would be over a hundred.
    assert len(await temporal.events(workflow_id(ns), "WORKFLOW_EXECUTION_SIGNALED")) <= 6
    assert await temporal.event_count(workflow_id(ns)) <= 150
    refusal.release()
    await ns.wait_for_size(requests={"cpu": "150m"}, timeout=120)


async def test_a_converged_cluster_costs_nothing_even_across_a_bridge_restart(ns, podfit, temporal):
    await ns.deployment(replicas=3)
    await ns.deployment("api", replicas=2)
    await ns.katalyst_vpa(requests={"cpu": "150m", "memory": "32Mi"})
    await ns.standard_vpa("api", mode="InPlace")
    bounds = {"lower": {"cpu": "120m"}, "upper": {"cpu": "180m"}}
    await ns.recommend("api", {"cpu": "150m"}, **bounds)
    await podfit("worker")
    bridge = await podfit("bridge", *QUICK, "--resync-period", "300ms")
    await ns.wait_for_size(requests={"cpu": "150m"})
    await ns.wait_for_condition("web", APPLIED)
    events, mark = await wait_until_idle(temporal, ns), ns.sandbox.audit.mark()

    for pod in await ns.pods():
        await ns.sandbox.node.churn(ns.name, name_of(pod))
    await ns.recommend("api", {"cpu": "155m"}, **bounds)
    await ns.annotate(KATALYST_VPA, "web", {"unrelated": "edit"})
    await ns.annotate(DEPLOYMENT, "web", {"unrelated": "edit"})
    assert await bridge.terminate() == 0
    await bridge.start()

    assert await wait_until_idle(temporal, ns) == events
    assert ns.sandbox.audit.writes(since=mark, user="podfit") == []


async def test_two_bridges_at_once_change_each_pod_once(ns, podfit, temporal):
    await ns.deployment(replicas=4, restart_on=["cpu"])
    await asyncio.gather(podfit("run", *QUICK), podfit("bridge", *QUICK))
    await ns.katalyst_vpa(requests={"cpu": "150m"})

    await ns.wait_for_condition("web", APPLIED)
    await wait_until_idle(temporal, ns)
    pods = await ns.wait_for_size(requests={"cpu": "150m"})
    assert sorted(write.name for write in resizes(ns, code=200)) == sorted(map(name_of, pods))


async def test_the_bridge_notices_silent_and_expired_watches(ns, podfit, proxy):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await podfit("run", *QUICK, "--watch-timeout", "2s", kubeconfig=proxy.kubeconfig)
    await ns.wait_for_condition("web", APPLIED)

    await eventually(lambda: proxy.stall_watches("katalystverticalpodautoscalers"))
    await ns.set_target(requests={"cpu": "160m"})
    await ns.wait_for_size(requests={"cpu": "160m"})

    # While no watch is allowed, only a new list can show the change.
    proxy.fail(410, path="/katalystverticalpodautoscalers$", when=lambda request: request.is_watch)
    proxy.cut_watches()
    await ns.set_target(requests={"cpu": "170m"})
    await ns.wait_for_size(requests={"cpu": "170m"})


async def test_outages_of_the_api_server_and_of_temporal_lose_nothing(own_sandbox, podfit):
    # As Temporal Cloud does, refuse to start one workflow id again within a second.
    sandbox = await own_sandbox(dynamic_config={"history.enableWorkflowIdReuseStartTimeValidation": True})
    ns = await Namespace.fresh(sandbox)
    await ns.deployment(replicas=2)
    await ns.katalyst_vpa(requests={"cpu": "110m"})
    process = await podfit("run", "--linger", "0", ns=ns)
    for cpu in ("120m", "130m"):
        await ns.wait_for_condition("web", APPLIED)
        await ns.set_target(requests={"cpu": cpu})
        await ns.wait_for_size(requests={"cpu": cpu})

    await sandbox.etcd.compact()
    await sandbox.api_server.restart()
    await ns.set_target(requests={"cpu": "140m"})
    await ns.wait_for_size(requests={"cpu": "140m"})
    await ns.wait_for_condition("web", APPLIED)

    async def not_ready():
        return not await process.is_ready()

    async def unchanged():
        assert {each["requests"]["cpu"] for each in await ns.sizes()} == {"140m"}

    await sandbox.temporal.kill()
    await ns.set_target(requests={"cpu": "150m"})
    await eventually(not_ready)
    await consistently(unchanged, 0.5)
    await sandbox.temporal.wipe()
    await ns.wait_for_size(requests={"cpu": "150m"}, timeout=120)
    await eventually(process.is_ready)
    histories = await Histories.connect(sandbox.temporal.address)
    await eventually(lambda: histories.runs_under(podfit.cluster_name))
