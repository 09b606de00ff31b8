"""What tests of the standard VPA keep setting up and asking."""

from functools import partial

from podfit.api.kinds import DEPLOYMENT, STANDARD_VPA
from tests.harness import objects
from tests.harness.pods import is_ready, size
from tests.harness.syncs import state_of
from tests.harness.waiting import eventually

TEMPLATE = {"requests": objects.DEFAULT_REQUESTS, "limits": objects.DEFAULT_LIMITS}
TARGET = {"cpu": "150m", "memory": "96Mi"}
SIZED = {"requests": TARGET, "limits": {"cpu": "300m", "memory": "192Mi"}}


async def managed(ns, name, mode, target=TARGET, *, kind=DEPLOYMENT, replicas=2, vpa=None, **workload):
    """A running workload and a VPA of the same name, which takes the options in `vpa`. Returns the pods' UIDs."""
    created = await ns.workload(kind, name, replicas=replicas, **workload)
    await ns.standard_vpa(name, created, mode=mode, **(vpa or {}))
    if target:
        await ns.recommend(name, target)
    return await uids(ns, name)


async def uids(ns, app=None):
    return {pod["metadata"]["uid"] for pod in await ns.pods(app)}


async def wait_for_pods(ns, app, sizes):
    """Until the pods are Ready and have exactly these sizes, in any order."""

    async def reached():
        pods = await ns.pods(app)
        found = [size(pod) for pod in pods]
        assert len(found) == len(sizes) and all(found.count(each) == sizes.count(each) for each in sizes), found
        assert all(map(is_ready, pods))
        return pods

    return await eventually(reached)


async def wait_for_notice(ns, vpa, reason):
    return (await eventually(partial(ns.events, reason, vpa)))[0]


async def wait_for_state(ns, vpa, check):
    async def reached():
        state = await state_of(ns, vpa, STANDARD_VPA)
        assert check(state), state

    await eventually(reached)


def evicted(ns, app="", code=201):
    """The names of the pods for which an eviction got this answer."""
    return [w.name for w in ns.writes(resource="pods", subresource="eviction", code=code) if w.name.startswith(app)]
