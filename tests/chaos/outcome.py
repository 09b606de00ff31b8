"""What must come true once the faults are over. Each check asserts, and is polled.

What podfit says of itself is held against the facts. It can fail a seed, but excuses nothing.
"""

from typing import NamedTuple

import orjson

from podfit.api import annotations as keys
from podfit.api.kinds import KATALYST_VPA, REPLICA_SET, SPD, STANDARD_VPA
from tests.chaos import cast, edits, harm
from tests.chaos.reading import CPU, MEMORY, is_applied, is_crash, kills_in, limits, of_workload, pair, requests
from tests.chaos.rig import CLUSTER
from tests.harness import is_ready, name_of, size
from tests.harness.syncs import APPLIED, UPDATED
from tests.harness.webhook import pod_of, try_pod

_HARM_EVENTS = {"RolledBack", "RaisedAfterOOM", "OOMKilled"}


class End(NamedTuple):
    pods: list[dict]
    next_pods: dict[str, dict]
    """By workload, from a dry run."""
    vpas: dict[str, dict]
    profiles: list[str]
    events: list[dict]


async def read_end(ns, pods, diary):
    replica_sets = {each["metadata"]["ownerReferences"][0]["name"]: each for each in await ns.list(REPLICA_SET)}
    names = [role.name for role in diary.roles if role.has_need or role.plot]
    next_pods = {name: await try_pod(ns, pod_of(replica_sets[name])) for name in names}
    return End(pods, next_pods, await vpas_of(ns), [name_of(spd) for spd in await ns.list(SPD)], await ns.events())


def has_settled(end, changes, diary):
    pods_have_their_sizes(end.pods, changes, diary)
    new_pods_would_live(end.next_pods, changes, diary)
    objects_tell_the_truth(end, changes, diary)


def pods_have_their_sizes(everyone, changes, diary):
    for name, replicas in diary.replicas.items():
        pods = _pods_of(everyone, name)
        well = all(is_ready(pod) or name_of(pod) in diary.leaks for pod in pods)
        assert len(pods) == replicas and well, f"{name} lacks its {replicas} ready pods"
    for role in diary.roles:
        own = of_workload(changes, role.name)
        for pod in _pods_of(everyone, role.name):
            least = cast.MOST_MEMORY if name_of(pod) in diary.leaks else diary.needs.get(role.name, 0)
            assert is_applied(pod), f"{name_of(pod)} does not run with {size(pod)} yet"
            assert limits(pod)[MEMORY] >= least, f"{name_of(pod)} is below its need"
            mark = pod["metadata"].get("annotations", {}).get(keys.SPD_NAME)
            assert mark == (role.name if role.profiled else None), f"{name_of(pod)} names the SPD {mark}"
            if role.mode != "Initial":
                _has_its_size(role, pod, own, diary)


def _has_its_size(role, pod, changes, diary):
    target, raises = diary.asked(role)[-1], edits.raises_of(role, pod, diary)
    cpu, memory = wanted = tuple(max(values) for values in zip(target, *raises, strict=True))
    if any(map(is_crash, changes)):
        cpu = cast.FIRST_TARGET[CPU]
    wrong, limit = f"{name_of(pod)} has {size(pod)}, not {wanted}", role.limit_for(memory, MEMORY)
    assert (requests(pod)[CPU], limits(pod)[CPU]) == (cpu, role.limit_for(cpu, CPU)), wrong
    has, known = limits(pod)[MEMORY], _most_killed(role, pod, changes, diary)
    assert has > known or has == cast.MOST_MEMORY, f"{wrong}: {known:g}Mi has killed"
    exact = requests(pod)[MEMORY] == memory and has - limit in (0, harm.may_have_extra(pod, changes, diary))
    # The history shows what came instead of a target that is not trusted.
    trusted = harm.is_trusted(limit, [kill.limit for kill in kills_in(changes)])
    assert exact or (not trusted and has >= cast.TEMPLATE_LIMIT), wrong


def new_pods_would_live(next_pods, changes, diary):
    for name, pod in next_pods.items():
        own, limit = of_workload(changes, name), limits(pod)[MEMORY]
        killed = _most_killed(cast.ROLES[name], pod, own, diary)
        gets = f"a new pod of {name} would get {size(pod)}"
        assert limit > killed or limit == cast.MOST_MEMORY, f"{gets}, and {killed:g}Mi has killed"
        assert requests(pod)[CPU] >= cast.CPU_NEED or not any(map(is_crash, own)), f"{gets}, and crash"
        assert size(pod) == cast.resources(cast.FIRST_TARGET) or name not in diary.left, f"{gets}, not its template's"


def objects_tell_the_truth(end, changes, diary):
    """For when the pods have their sizes."""
    assert end.profiles == [role.name for role in diary.roles if role.profiled], f"the SPDs are {end.profiles}"
    warned = {each["involvedObject"]["name"] for each in end.events if each.get("reason") in _HARM_EVENTS}
    for role in diary.roles:
        vpa, own = end.vpas.get(role.vpa_name), of_workload(changes, role.name)
        assert bool(vpa) == (role.plot != "label-off"), f"{role.name} has {'a' if vpa else 'no'} VPA"
        if not vpa:
            continue
        # In mode Initial a change is on trial until a pod is created with it, which may be never.
        unfinished = {"evictions", "hold"} | (set() if role.mode == "Initial" else {"trial"})
        state, harmed = state_in(vpa), kills_in(own) or any(map(is_crash, own))
        assert not state.keys() & unfinished, f"{role.name} still has the state {state}"
        assert harmed or "floors" not in state, f"nothing harmed {role.name}, but it has the state {state}"
        limit = role.limit_for(diary.asked(role)[-1][MEMORY], MEMORY)
        held_back = any(limit <= kill.limit for kill in harm.known_kills(own, diary))
        assert role.vpa_name in warned or not held_back, f"no event says that {role.name} was OOM-killed"
        if not role.standard:
            _status_is_true(role, vpa["status"], _pods_of(end.pods, role.name), diary.asked(role)[-1])


async def workflows_have_ended(rig, ns, diary):
    """Of earlier seeds too. The known ones are asked for by id, because listings lag."""
    ids = {run.id async for run in rig.temporal.client.list_workflows("ExecutionStatus = 'Running'")}
    ids |= {f"{CLUSTER}/{'vpa' if role.standard else 'kvpa'}/{ns.name}/{role.vpa_name}" for role in diary.roles}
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
    leaking = any(each.get("reason") == "Leaking" for each in status.get("conditions", ()))
    assert leaking == (role.plot == "leak"), f"{role.name} says {status}"
    if sizes == {(target, tuple(2 * each for each in target))}:
        acts = str(role.mode != "Off")
        assert said == {UPDATED: acts, APPLIED: acts, "NoPodsMatched": "False"}, f"{role.name} says {status}"
    else:
        assert "False" in (said[UPDATED], said[APPLIED]), f"{role.name} is off its target, but says {status}"
    if len(sizes) == 1:
        current = tuple(pair(status["containerResources"][0][side]["current"]) for side in ("requests", "limits"))
        assert {current} == sizes, f"{role.name} says {status}"


def _pods_of(everyone, name):
    return [pod for pod in everyone if cast.workload_of(pod) == name]


def _most_killed(role, pod, changes, diary):
    return max((kill.limit for kill in harm.kills_against(role, pod, changes, diary)), default=0)
