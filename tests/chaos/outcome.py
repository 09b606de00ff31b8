"""What must come true once the faults are over. Each check asserts, and is polled."""

from podfit.api import annotations as keys
from podfit.api.kinds import SPD
from tests.chaos import cast
from tests.chaos.rig import CLUSTER
from tests.harness import is_ready, name_of, running_size, size
from tests.harness.syncs import APPLIED, UPDATED, state_of


async def pods_have_their_targets(ns, users):
    everyone = await ns.pods()
    for name, replicas in users.replicas.items():
        pods = [pod for pod in everyone if cast.workload_of(pod) == name]
        assert len(pods) == replicas and all(map(is_ready, pods)), f"{name} lacks its {replicas} ready pods"
    for role in cast.ROLES:
        wanted = role.permitted(users.targets[role.name][-1][1])
        for pod in (pod for pod in everyone if cast.workload_of(pod) == role.name):
            assert size(pod) == running_size(pod) == wanted, f"{name_of(pod)} has {size(pod)}, not {wanted}"
            mark = pod["metadata"].get("annotations", {}).get(keys.SPD_NAME)
            assert mark == (role.name if role.profiled else None), f"{name_of(pod)} names the SPD {mark}"


async def objects_tell_the_truth(ns, users):
    """For when the pods have their targets."""
    profiles = [name_of(spd) for spd in await ns.list(SPD)]
    assert profiles == [role.name for role in cast.ROLES if role.profiled], f"the SPDs are {profiles}"
    for role in cast.ROLES:
        state = await state_of(ns, role.name, role.vpa_kind)
        assert not state.keys() & {"rollout", "rejected", "wave"}, f"{role.name} still has the state {state}"
        if role.standard:
            continue
        status = (await ns.get(role.vpa_kind, role.name))["status"]
        acts = str(role.mode != "Off")
        said = {each["type"]: each["status"] for each in status.get("conditions", ())}
        assert said == {UPDATED: acts, APPLIED: acts, "NoPodsMatched": "False"}, f"{role.name} says {status}"
        current = {side: status["containerResources"][0][side].get("current") for side in ("requests", "limits")}
        assert current == role.permitted(users.targets[role.name][-1][1]), f"{role.name} says {status}"


async def workflows_have_ended(rig, ns):
    """Of earlier seeds too. The known ones are asked for by id, because listings lag."""
    ids = {run.id async for run in rig.temporal.client.list_workflows("ExecutionStatus = 'Running'")}
    ids |= {f"{CLUSTER}/{'vpa' if role.standard else 'kvpa'}/{ns.name}/{role.name}" for role in cast.ROLES}
    still_open = [each for each in sorted(ids) if await rig.temporal.is_open(each)]
    assert not still_open, f"these workflows are still open: {still_open}"


async def failed_workflows(rig, ns):
    query = "ExecutionStatus != 'Running' AND ExecutionStatus != 'Completed' AND ExecutionStatus != 'ContinuedAsNew'"
    return [run.id async for run in rig.temporal.client.list_workflows(query) if ns.name in run.id]
