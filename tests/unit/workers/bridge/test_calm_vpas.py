"""The bridge's gauges and timers, while pod events cause no plan."""

import asyncio
from types import SimpleNamespace

import pytest

from activities.key import Key
from podfit.api.kinds import POD
from podfit.api.vpa import Flavor
from podfit.kube.informer import Change
from tests.harness import objects
from tests.unit.resting_cluster import RestingCluster
from workers.bridge import calm_vpas
from workers.bridge.vpa_controller import VpaController

KEY = Key("vpa", "", "web")


class Bridge:
    """Stands in for the informers and the dispatcher."""

    def __init__(self, cluster):
        self.cluster, self.state, self.touched = cluster, cluster.state, []
        self.controller = VpaController(cluster.flavor, self, cluster.options, self, dry_run=False)

    def on_change(self, listener):
        self._listener = listener

    def on_sweep(self, _):
        pass

    def serves(self, _):
        return True

    def touch(self, key, pressing=False):
        self.touched.append(key)

    follow = touch

    def see(self, name, *event):
        self._listener(Change(POD, "", name, *self.cluster.change(name, *event)))

    def gauges(self):
        tally = self.controller.tallies[KEY]
        return {reason: count.pods for reason, count in tally.items()}, self.controller.accounts[KEY]

    def assess(self):
        return self.controller.assess(KEY, self.cluster.now)


@pytest.fixture
def bridge(monkeypatch):
    cluster = RestingCluster(cpus=["130m"] * 3, cpu="130m")
    monkeypatch.setattr(calm_vpas, "time", SimpleNamespace(time=lambda: cluster.now))
    cluster.settle()
    bridge = Bridge(cluster)
    assert bridge.assess().need is None
    return bridge


async def test_the_gauges_follow_a_replacement(bridge):
    events = [("web-0", "terminate"), ("web-3", "create", "130m"), ("web-0", "remove"), ("web-3", "schedule")]
    for event in [*events, ("web-3", "start"), ("web-1", "remove")]:
        before = bridge.gauges()
        bridge.see(*event)
        followed = bridge.gauges()
        bridge.assess()

        assert followed == bridge.gauges()
        assert followed != before or event[1] == "schedule"
    assert not bridge.touched


async def test_after_an_event_that_may_bring_work_none_is_absorbed_until_the_next_plan(bridge):
    bridge.see("web-0", "restart", "OOMKilled")
    bridge.see("web-1", "ready", False)

    assert bridge.touched == [KEY, KEY]


async def test_a_pod_that_two_vpas_may_select_is_planned_for(bridge):
    bridge.state.vpas[Flavor.KATALYST].add(objects.katalyst_vpa("other", bridge.cluster.workload))
    bridge.see("web-0", "ready", False)

    assert bridge.touched == [KEY]


@pytest.mark.parametrize(("recovers", "touched"), [(False, [KEY]), (True, [])])
async def test_only_a_pod_that_stays_unready_causes_a_plan(bridge, recovers, touched):
    bridge.cluster.now -= 0.001
    bridge.see("web-0", "ready", False, bridge.cluster.options.unready_limit - 0.001)
    if recovers:
        bridge.see("web-0", "ready", True)
    assert not bridge.touched

    bridge.cluster.now += 1
    await asyncio.sleep(0.01)

    assert bridge.touched == touched
