"""Random clusters, packed by podfit and judged by a real kube-scheduler."""

from collections import Counter

import pytest

from podfit.local.process import Workspace
from sandbox import Sandbox
from sandbox.control_plane import Scheduler
from tests.packing.clusters import HOST, ZONE, App, Cluster, Node
from tests.packing.draw import draw
from tests.packing.judge import Judge


@pytest.fixture(scope="module")
async def kube():
    async with Sandbox(controller_manager=False, node=False, temporal=False) as sandbox:
        with Workspace() as workspace:
            await Scheduler(workspace, sandbox.kubeconfig_for("scheduler")).start(sandbox.api_server.version)
            yield sandbox.kube


def kept_by(packing):
    return [node.name for pool in packing.pools for node in pool.after.loads]


async def check(kube, seed):
    judge = Judge(kube, draw(seed, 8 + seed % 17))
    packing = await judge.pack()
    assert not [each.message for pool in packing.pools for each in pool.remarks if each.reason == "NoRoom"]
    assert await judge.unplaced(kept_by(packing), packing.places) == {}
    return packing


async def test_the_scheduler_accepts_each_pod_where_podfit_has_put_it(kube):
    for seed in 1000, 1003, 1004:
        pools = (await check(kube, seed)).pools
        assert sum(each.after.number for each in pools) < sum(each.repacked.number for each in pools)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(60))
async def test_it_does_so_in_many_clusters(kube, seed):
    await check(kube, seed)


@pytest.mark.long
async def test_it_refuses_what_breaks_a_rule(kube):
    rules = {
        "large": {"size": (2500, 128)},
        "port": {"port": 80},
        "apart": {"apart": (HOST, "apart")},
        "spread": {"spread": ((ZONE, 1, 1),)},
        "disk": {"disk_zones": ["a", "b"]},
        "plain": {},
    }
    apps = [App(name, ["one", "two"], namespace="rules", **rule) for name, rule in rules.items()]
    judge = Judge(kube, Cluster([Node("one"), Node("two", zone="b")], apps))
    places = dict.fromkeys((await judge.pack()).places, "one")
    assert (await judge.unplaced(["one", "two"], places)).keys() == {f"{name}-1" for name in rules.keys() - {"plain"}}


@pytest.mark.long
@pytest.mark.timeout(1800)
async def test_the_saving_holds_when_the_scheduler_chooses(kube):
    """It spreads pods out and never moves one aside, so it takes more nodes than it has to, before as well as after."""
    counted, taken = Counter(), Counter()
    for seed in range(100, 120):
        judge = Judge(kube, draw(seed, 8 + seed % 17, pending=False))
        pools = (await judge.pack()).pools
        for step in "repacked", "after":
            kept = [node.name for pool in pools for node in getattr(pool, step).loads]
            counted[step] += len(kept)
            taken[step] += await judge.nodes_taken(kept, resized=step == "after")
        print(f"seed {seed}: so far podfit counted {dict(counted)}, and the scheduler took {dict(taken)}")
    assert taken["repacked"] - taken["after"] >= 0.9 * (counted["repacked"] - counted["after"])
