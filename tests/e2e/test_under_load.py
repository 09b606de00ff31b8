"""A VPA is still served while others queue, hang or never rest, and one that is blocked costs little."""

import asyncio
from itertools import count

import pytest
from temporalio.api.enums.v1 import EventType

from podfit.api.kinds import KATALYST_VPA, RESOURCE_QUOTA, STANDARD_VPA
from tests.harness import eventually, name_of, objects
from tests.harness.actions import cloud_actions
from tests.harness.hanging import hanging_resizes
from tests.harness.syncs import APPLIED, QUICK, UPDATED, resizes, wait_for_message, wait_until_idle, workflow_id


async def test_a_rescue_goes_first_though_its_run_was_queued_last(ns, podfit, temporal):
    await asyncio.gather(ns.deployment(), podfit("bridge", *QUICK))
    await asyncio.gather(*(ns.katalyst_vpa(f"queued-{index}") for index in range(80)))

    async def queued(runs):
        return len(await temporal.open_runs(ns.name)) == runs

    async def moved_up():
        return await temporal.events(workflow_id(ns), "WORKFLOW_EXECUTION_OPTIONS_UPDATED")

    await eventually(lambda: queued(80))
    await ns.katalyst_vpa()
    await eventually(lambda: queued(81))
    await ns.sandbox.node.oom_kill(ns.name, name_of((await ns.pods())[0]))
    await eventually(moved_up)
    await podfit("worker")

    await ns.wait_for_size(limits={"memory": "228Mi"})
    served = list(dict.fromkeys(write.name for write in ns.writes(resource=KATALYST_VPA.plural)))
    assert served.index("web") < 20


@pytest.mark.long
async def test_resizes_that_hang_in_a_webhook_hold_up_no_other_vpa(ns, podfit):
    stuck = [f"stuck-{index}" for index in range(14)]
    labelled = (ns.deployment(name, replicas=2, pod_labels={"hangs": "yes"}) for name in stuck)
    await asyncio.gather(ns.deployment(), *labelled, podfit("run", *QUICK))

    async with hanging_resizes(ns, {"hangs": "yes"}) as calls:
        before = len(calls)
        await asyncio.gather(*(ns.katalyst_vpa(name, requests={"cpu": "150m"}) for name in stuck))
        await eventually(lambda: len(calls) >= before + len(stuck), 25)
        await ns.katalyst_vpa(requests={"cpu": "150m"})
        await ns.wait_for_size("web", requests={"cpu": "150m"})
        # No other resize has had its answer yet, and each of those VPAs has sent only one.
        assert len(resizes(ns)) == 1 and len(calls) == before + len(stuck)

    await ns.wait_for_size(requests={"cpu": "150m"})


async def test_a_target_that_never_rests_is_applied_all_the_same_and_its_last_value_too(ns, podfit, proxy, temporal):
    await asyncio.gather(ns.deployment(), podfit("run", *QUICK, kubeconfig=proxy.kubeconfig))
    await ns.standard_vpa(mode="InPlace")
    await eventually(lambda: ns.writes(resource=STANDARD_VPA.plural))
    # No pass can get from its read to its write between two rewrites.
    proxy.delay(0.2, method="PATCH", path=STANDARD_VPA.plural)

    async def rewrite():
        for millicores in count(200):
            await ns.recommend("web", {"cpu": f"{millicores}m"})
            await asyncio.sleep(0.05)

    rewriting = asyncio.create_task(rewrite())
    try:
        await eventually(lambda: resizes(ns, code=200))
    finally:
        rewriting.cancel()
    await ns.recommend("web", {"cpu": "150m"})
    await ns.wait_for_size(requests={"cpu": "150m"})
    assert len(await temporal.events(workflow_id(ns, kind="vpa"), "WORKFLOW_EXECUTION_SIGNALED")) <= 12


async def test_a_full_quota_is_probed_with_one_pod_until_it_has_room(ns, podfit, temporal):
    await asyncio.gather(ns.deployment(replicas=10), podfit("run", *QUICK))
    await ns.create(RESOURCE_QUOTA, {"metadata": {"name": "full"}, "spec": {"hard": {"requests.cpu": "1"}}})

    async def counted():
        return (await ns.get(RESOURCE_QUOTA, "full"))["status"]["used"]

    await eventually(counted)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await wait_for_message(ns, UPDATED, "10 Forbidden")
    await wait_until_idle(temporal, ns)

    def batches(history):
        return sum(event.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED for event in history.events)

    calls, histories = len(resizes(ns)), await temporal.histories(workflow_id(ns))
    assert 0 < calls <= sum(map(batches, histories)) < 10
    await ns.patch(RESOURCE_QUOTA, "full", {"spec": {"hard": {"requests.cpu": "2"}}})
    await ns.wait_for_condition("web", APPLIED)
    assert all(cloud_actions(each) <= 5 * batches(each) + 5 for each in histories)


async def test_a_change_is_read_from_the_api_server_by_a_worker_that_watches_no_pods(ns, podfit, proxy, temporal):
    worker = podfit("worker", kubeconfig=proxy.kubeconfig)
    await asyncio.gather(ns.deployment(replicas=3), podfit("bridge", *QUICK), worker)
    await ns.standard_vpa(mode="InPlace")
    await wait_until_idle(temporal, ns)

    async def reads_for(cpu):
        mark = ns.sandbox.audit.mark()
        await ns.recommend("web", {"cpu": cpu})
        await ns.wait_for_size(requests={"cpu": cpu}, limits={"memory": objects.DEFAULT_LIMITS["memory"]})
        await wait_until_idle(temporal, ns)
        assert {write.code for write in ns.writes(since=mark)} <= {200, 201}
        return {read.resource for read in ns.sandbox.audit.reads(since=mark, namespace=ns.name)}

    assert await reads_for("150m") >= {STANDARD_VPA.plural, "pods"}
    assert not [each for each in proxy.requests if each.path.endswith("/pods") and "watch" in each.query]
    proxy.stall_new_watches()
    proxy.stall_watches()
    assert await reads_for("120m") >= {STANDARD_VPA.plural, "pods"}
