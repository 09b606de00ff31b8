"""What a change costs in Temporal, counted from its histories."""

from temporalio.client import WorkflowExecutionStatus

from activities.key import Key
from podfit.api.kinds import KATALYST_VPA
from tests.harness import eventually
from tests.harness.actions import cloud_actions
from tests.harness.syncs import APPLIED, QUICK, resizes, wait_for_message, wait_until_idle, workflow_id
from workflows.sync import SyncInput


async def test_one_change_to_ten_pods(ns, podfit, temporal):
    await ns.deployment(replicas=10)
    await ns.katalyst_vpa(limits={"memory": "100Mi"})
    await podfit("run", *QUICK)
    await ns.wait_for_condition("web", APPLIED)
    await wait_until_idle(temporal, ns)

    assert len(resizes(ns, code=200)) == len(ns.writes(resource="pods", subresource="", code=200)) == 10
    assert 4 <= sum(map(cloud_actions, await temporal.histories(workflow_id(ns)))) <= 12


async def test_the_pass_that_resizes_also_reports_the_new_sizes(ns, podfit, temporal):
    await ns.deployment(replicas=2)
    ns.inject(hold_resizes=True)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await podfit("run", *QUICK)
    await wait_for_message(ns, APPLIED, "2 InProgress")
    await wait_until_idle(temporal, ns)

    (entry,) = (await ns.get(KATALYST_VPA, "web"))["status"]["containerResources"]
    assert entry["requests"]["current"] == {"cpu": "150m"}
    assert len(ns.writes(resource=KATALYST_VPA.plural, subresource="status", code=200)) == 1


async def start(temporal, ns, run_id, **options):
    start = SyncInput(key=Key("kvpa", ns.name, "web"), linger=0, **options)
    return await temporal.client.start_workflow("SyncVpa", start, id=run_id, task_queue=ns.name)


async def test_a_run_that_keeps_retrying_continues_as_new(ns, podfit, proxy, temporal):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    outage = proxy.fail(503, path="/resize$")
    await podfit("worker", kubeconfig=proxy.kubeconfig)
    await start(temporal, ns, workflow_id(ns), most_events=20)

    async def continued():
        assert (await temporal.runs(workflow_id(ns)))[0].status == WorkflowExecutionStatus.CONTINUED_AS_NEW

    await eventually(continued)
    outage.release()
    await ns.wait_for_size(requests={"cpu": "150m"})


async def test_a_worker_refuses_another_cluster_s_work(ns, podfit, temporal):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await podfit("worker")

    run = await start(temporal, ns, f"elsewhere/kvpa/{ns.name}/web")

    assert "is not for this worker's cluster" in await run.result()
    assert ns.writes() == []
