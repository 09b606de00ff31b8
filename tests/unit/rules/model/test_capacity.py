"""A VPA that would take too long to plan is refused, once."""

from dataclasses import replace

import pytest

from podfit.api import annotations as keys
from podfit.api.pod import Container
from podfit.api.size import Size
from podfit.api.vpa import Flavor
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import conditions_for
from podfit.rules.model import blockers
from podfit.rules.model.blockers import why_too_large
from podfit.rules.model.context import PodSet, gather
from podfit.rules.planner import plan
from podfit.rules.rollout import replica_groups
from tests.unit.standard_cases import World, state_after
from tests.unit.toy_cluster import ToyCluster

MOST = ", the most that podfit plans for one VPA"
PODS = "it has over 10,000 pods" + MOST
IN_ALL = "its pods have over 65,000 containers in all" + MOST
UNLIKE = "its pods that differ in size or target have over 5,000 containers" + MOST


@pytest.fixture
def toy():
    toy = ToyCluster(1)
    toy.target(requests={"cpu": "150m"})
    toy.plan()
    return toy


def gathered(toy, pods, containers, sizes=1):
    """Its context, and this many pods in this many sizes."""
    context, one = gather(toy.state.vpas[Flavor.KATALYST].add(toy.vpa), toy.state, toy.options, toy.now)
    rest = [Container(f"c{index}", Size(100)) for index in range(containers - 1)]
    shapes = [(Container("app", Size(100 + index)), *rest) for index in range(sizes)]
    copies = (one.pods[0]._replace(name=f"web-{index}", containers=shapes[index % sizes]) for index in range(pods))
    return context, PodSet(list(copies))


@pytest.mark.parametrize(
    ("pods", "containers", "sizes", "problem"),
    [
        (6500, 10, 2, ""),
        (6501, 10, 1, IN_ALL),
        (10_000, 1, 1, ""),
        (10_001, 1, 1, PODS),
        (600, 100, 50, ""),
        (51, 100, 51, UNLIKE),
    ],
)
def test_the_limits(toy, pods, containers, sizes, problem):
    context, pod_set = gathered(toy, pods, containers, sizes)

    assert why_too_large(context.vpa, pod_set.pods) == problem


def test_a_pod_with_its_own_target_differs_and_one_that_has_ended_does_not(toy):
    context, pod_set = gathered(toy, 51, 100)
    vpa = replace(context.vpa, pod_targets={pod.name: context.vpa.targets for pod in pod_set.pods})

    assert why_too_large(vpa, pod_set.pods) == UNLIKE
    assert why_too_large(vpa, [pod_set.pods[0]._replace(active=False), *pod_set.pods[1:]]) == ""


def test_it_is_refused_once_and_no_pod_is_planned(toy, monkeypatch):
    monkeypatch.delattr(replica_groups, "track")
    context, pods = gathered(toy, 1000, 100, 1000)
    first = plan(context, pods, toy.options, toy.now)
    assert (first.hold, first.hold_detail, first.steps) == ("InvalidVPA", IN_ALL, [])
    assert [notice.message for notice in first.notices] == [f"{IN_ALL}. No pod is changed meanwhile"]
    assert [verdict.reason for verdict in first.verdicts] == ["InvalidVPA"] * 1000

    toy.vpa["metadata"]["annotations"] |= state_after(first, toy.vpa)
    context, pods = gathered(toy, 990, 100, 900)
    later = plan(context, pods, toy.options, toy.now + 60)
    assert (later.notices, later.state, later.look_again_at) == ([], None, None)
    assert conditions_for(context, later, toy.options) == conditions_for(context, first, toy.options)
    assert resource_lists(context.vpa, pods.pods) == {}


def test_it_goes_on_once_it_is_within_the_limits(toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(blockers, "MOST_PODS", 0)
        assert toy.sync() == [] and toy.remembered["reported"]

    assert toy.sync() == ["web-0"] and "reported" not in toy.remembered


def test_a_new_pod_is_sized_but_gets_no_boost_that_nothing_would_end(monkeypatch):
    world = World(2).vpa("InPlace", annotations={keys.STARTUP_BOOST: "2x"})
    assert world.admission().boosted != world.admission().sizes

    monkeypatch.setattr(blockers, "MOST_PODS", 1)
    assert world.admission().boosted == world.admission().sizes != {}
