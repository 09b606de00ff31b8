"""What must come true once the faults are over. Each check asserts, and is polled."""

import orjson

from podfit.api import annotations as keys
from podfit.api.kinds import KATALYST_VPA, REPLICA_SET, SPD, STANDARD_VPA
from tests.chaos import cast, edits, harm
from tests.chaos.reading import CPU, MEMORY, is_applied, kills_in, limits, of_workload, pair, requests, uid
from tests.chaos.rig import CLUSTER
from tests.harness import is_ready, name_of, size
from tests.harness.syncs import APPLIED, UPDATED
from tests.harness.webhook import pod_of, try_pod

_HARM_EVENTS = {"RolledBack", "RaisedAfterOOM", "OOMKilled"}


def pods_have_their_sizes(everyone, changes, diary):
    for name, replicas in diary.replicas.items():
        pods = _pods_of(everyone, name)
        assert len(pods) == replicas and all(map(is_ready, pods)), f"{name} lacks its {replicas} ready pods"
    for role in diary.roles:
        killed = [each.limit for each in harm.blamed_limits(of_workload(changes, role.name), diary)]
        for pod in _pods_of(everyone, role.name):
            assert is_applied(pod), f"{name_of(pod)} does not run with {size(pod)} yet"
            assert limits(pod)[MEMORY] >= diary.needs.get(role.name, 0), f"{name_of(pod)} is below its need"
            mark = pod["metadata"].get("annotations", {}).get(keys.SPD_NAME)
            assert mark == (role.name if role.profiled else None), f"{name_of(pod)} names the SPD {mark}"
            if role.mode == "Initial":
                continue
            target, raises = diary.asked(role)[-1], edits.raises_of(role, pod, diary)
            wanted = tuple(max(values) for values in zip(target, *raises, strict=True))
            # A pod that was killed through two raises keeps one more mebibyte.
            extra = (0, sum(kill.uid == uid(pod) for kill in kills_in(changes)) > 1)
            # The history shows what came instead of a target that is not trusted.
            for resource in (CPU,) if harm.is_too_near(2 * wanted[MEMORY], killed) else (CPU, MEMORY):
                request, over = requests(pod)[resource], limits(pod)[resource] - 2 * wanted[resource]
                fits = request == wanted[resource] and over in (0, extra[resource])
                assert fits, f"{name_of(pod)} has {size(pod)}, not {wanted}"


async def new_pods_would_live(ns, changes, diary):
    replica_sets = {each["metadata"]["ownerReferences"][0]["name"]: each for each in await ns.list(REPLICA_SET)}
    for role in (role for role in diary.roles if role.has_need):
        limit, killed = limits(await try_pod(ns, pod_of(replica_sets[role.name])))[MEMORY], _most_killed(changes, role)
        assert limit > killed, f"a new pod of {role.name} would get {limit:g}Mi, and {killed:g}Mi has killed"


async def objects_tell_the_truth(ns, everyone, changes, diary):
    """For when the pods have their sizes."""
    profiles = [name_of(spd) for spd in await ns.list(SPD)]
    assert profiles == [role.name for role in diary.roles if role.profiled], f"the SPDs are {profiles}"
    vpas = await vpas_of(ns)
    warned = {each["involvedObject"]["name"] for each in await ns.events() if each.get("reason") in _HARM_EVENTS}
    for role in diary.roles:
        state, pods, killed = state_in(vpas[role.name]), _pods_of(everyone, role.name), _most_killed(changes, role)
        # In mode Initial a change is on trial until a pod is created with it, which may be never.
        unfinished = {"evictions", "hold"} | (set() if role.mode == "Initial" else {"trial"})
        assert not state.keys() & unfinished, f"{role.name} still has the state {state}"
        assert killed or "floors" not in state, f"nothing harmed {role.name}, but it has the state {state}"
        held_back = 2 * diary.asked(role)[-1][MEMORY] <= killed
        assert role.name in warned or not held_back, f"no event says that {role.name} was OOM-killed"
        if not role.standard:
            _status_is_true(role, vpas[role.name]["status"], pods, diary.asked(role)[-1])


async def workflows_have_ended(rig, ns, diary):
    """Of earlier seeds too. The known ones are asked for by id, because listings lag."""
    ids = {run.id async for run in rig.temporal.client.list_workflows("ExecutionStatus = 'Running'")}
    ids |= {f"{CLUSTER}/{'vpa' if role.standard else 'kvpa'}/{ns.name}/{role.name}" for role in diary.roles}
    still_open = [each for each in sorted(ids) if await rig.temporal.is_open(each)]
    assert not still_open, f"these workflows are still open: {still_open}"


async def failed_workflows(rig, ns):
    query = "ExecutionStatus != 'Running' AND ExecutionStatus != 'Completed' AND ExecutionStatus != 'ContinuedAsNew'"
    return [run.id async for run in rig.temporal.client.list_workflows(query) if ns.name in run.id]


async def vpas_of(ns):
    return {name_of(vpa): vpa for kind in (KATALYST_VPA, STANDARD_VPA) for vpa in await ns.list(kind)}


def state_in(vpa):
    return orjson.loads(vpa["metadata"].get("annotations", {}).get(keys.STATE, "{}"))


def _status_is_true(role, status, pods, target):
    said = {each["type"]: each["status"] for each in status.get("conditions", ())}
    sizes = {(requests(pod), limits(pod)) for pod in pods}
    if {each for each, _ in sizes} == {target}:
        acts = str(role.mode != "Off")
        assert said == {UPDATED: acts, APPLIED: acts, "NoPodsMatched": "False"}, f"{role.name} says {status}"
    else:
        assert "False" in (said[UPDATED], said[APPLIED]), f"{role.name} is off its target, but says {status}"
    if len(sizes) == 1:
        current = tuple(pair(status["containerResources"][0][side]["current"]) for side in ("requests", "limits"))
        assert {current} == sizes, f"{role.name} says {status}"


def _pods_of(everyone, name):
    return [pod for pod in everyone if cast.workload_of(pod) == name]


def _most_killed(changes, role):
    """The highest memory limit that has killed one of its pods, or 0."""
    return max((kill.limit for kill in kills_in(of_workload(changes, role.name))), default=0)
