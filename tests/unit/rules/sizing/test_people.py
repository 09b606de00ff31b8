"""A person's raise of a pod or a template stands, and a pause means hands off."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.constraints import PAUSE_LEASE
from tests.harness.objects import recommendation
from tests.unit.standard_cases import HOUR, World, memory, resized_by_hand, resources_of, with_memory
from tests.unit.toy_cluster import ToyCluster

DAY = 24 * HOUR


def raise_template(world, amount):
    world.template = with_memory(amount)
    world.deployment["spec"]["template"]["spec"]["containers"][0]["resources"] = with_memory(amount)
    world.put(kinds.DEPLOYMENT, world.deployment)


@pytest.mark.parametrize("target", ["512Mi", "128Mi", "600Mi"], ids=["never changed", "cut", "grown"])
@pytest.mark.parametrize("amount", ["1Gi", "640Mi"])
def test_a_raise_of_a_pod_stands_for_the_manual_hold(target, amount):
    cluster = ToyCluster(2, **with_memory("512Mi"))
    cluster.target(**memory(target))
    cluster.sync()
    cluster.sync(after=5)
    resized_by_hand(cluster.pods["web-0"], memory(amount), cluster.now)
    cluster.kubelet()
    assert [cluster.sync(), cluster.sync(after=DAY - 1), cluster.reasons()] == [[], [], ["ManualHold", "OnTarget"]]
    assert (cluster.sync(after=1), cluster.values("limits", "memory")) == (["web-0"], [target] * 2)


def test_putting_the_former_size_back_is_a_raise_and_not_a_lost_resize():
    world = World(1, **with_memory("512Mi")).vpa("InPlace", {"memory": "128Mi"})
    world.settle()
    resized_by_hand(world.pods["web-0"], memory("512Mi"), world.now)
    world.apply("web-0")
    assert (world.settle(), world.values()) == (["ManualHold"], ["512Mi"])


def test_the_other_resource_goes_on_and_the_raise_outlasts_that():
    cluster = ToyCluster(1, **with_memory("512Mi"))
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now)
    cluster.kubelet()
    for cpu, amount in (("150m", "512Mi"), ("150m", "2Gi"), ("50m", "512Mi")):
        cluster.target(requests={"cpu": cpu, "memory": amount}, limits={"memory": amount})
        cluster.sync(after=60)
    assert cluster.resources("web-0") == with_memory("1Gi", cpu="50m")


def test_a_cut_by_hand_is_not_held_and_force_lifts_a_raise():
    cluster = ToyCluster(2, **with_memory("512Mi"))
    cluster.target(**memory("256Mi"))
    cluster.sync()
    cluster.now += 5
    for name, amount in (("web-0", "200Mi"), ("web-1", "1Gi")):
        resized_by_hand(cluster.pods[name], memory(amount), cluster.now)
    cluster.kubelet()
    cluster.target(**memory("128Mi"))
    assert cluster.sync() == ["web-0"]
    cluster.force()
    assert cluster.sync() == ["web-1"]


def test_a_rescue_does_not_hide_the_kill_that_it_answered():
    cluster = ToyCluster(2, **with_memory("512Mi"))
    cluster.target(**memory("128Mi"))
    cluster.sync()
    cluster.now += 60
    cluster.kill("web-0")
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now + 1)
    cluster.kubelet()
    cluster.sync(after=2)
    assert cluster.values("limits", "memory") == ["1Gi", "512Mi"]


def test_a_raised_pod_is_not_evicted_for_its_other_resource():
    world = World(**with_memory("512Mi")).vpa("Recreate", {"cpu": "1", "memory": "512Mi"})
    resized_by_hand(world.pods["web-0"], memory("1Gi"), world.now)
    world.apply("web-0")
    assert world.reasons() == ["ManualHold", "Evict"]


@pytest.mark.parametrize("mode", ["InPlace", "Recreate", "Initial"])
def test_a_raise_of_the_template_stands_in_the_webhook_at_once_and_for_the_manual_hold(mode):
    world = World(**with_memory("512Mi")).vpa(mode, {"cpu": "150m", "memory": "512Mi"})
    world.settle()
    raise_template(world, "1Gi")
    pod = world.run(world.admit())
    assert resources_of(pod) == with_memory("1Gi", cpu="150m")
    world.settle()
    world.wait(DAY - 10)
    assert (world.reasons()[-1], world.plan().steps) == ("ManualHold", [])
    world.wait(10)
    world.sync()
    assert resources_of(world.admit()) == with_memory("512Mi", cpu="150m")


def test_a_template_that_is_lowered_again_holds_nothing():
    world = World(**with_memory("512Mi")).vpa("InPlace", {"memory": "128Mi"})
    for amount in ("512Mi", "1Gi", "512Mi"):
        raise_template(world, amount)
        world.settle()
    assert resources_of(world.admit()) == with_memory("128Mi")


@pytest.mark.parametrize("mode", ["Recreate", "Initial"])
@pytest.mark.parametrize("everything", [True, False])
def test_under_a_pause_a_new_pod_keeps_its_template(mode, everything):
    world = World(**with_memory("512Mi")).vpa(mode, {"memory": "128Mi"})
    world.settle()
    if everything:
        lease = {"metadata": {"name": PAUSE_LEASE, "annotations": {keys.PAUSED: "true"}}}
        world.put(kinds.LEASE, lease, namespace="kube-system")
    else:
        world.annotate_vpa({keys.PAUSED: "true"})
    raise_template(world, "1Gi")
    world.recommend(recommendation({"cpu": "1", "memory": "128Mi"}))
    assert (resources_of(world.admit()), world.plan().steps) == (with_memory("1Gi"), [])


def test_a_raise_that_the_node_defers_is_not_withdrawn():
    cluster = ToyCluster(1, **with_memory("512Mi"))
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now)
    cluster.set_condition("web-0", type="PodResizePending", reason="Deferred")
    assert (cluster.sync(after=HOUR, kubelet=False), cluster.reasons()) == ([], ["Deferred"])


def test_the_restart_that_a_raise_brings_is_not_harm():
    cluster = ToyCluster(1, restart_on=["memory"], **with_memory("512Mi"))
    cluster.target(requests={"cpu": "50m"})
    cluster.sync()
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now + 1)
    cluster.kill("web-0", "Error")
    cluster.kubelet()
    assert cluster.sync() == []


def test_a_pod_above_a_raised_template_is_cut_down_to_it_at_once():
    world = World(1, **with_memory("512Mi")).vpa("InPlace", {"memory": "2Gi"})
    world.settle()
    raise_template(world, "1Gi")
    world.recommend(recommendation({"memory": "128Mi"}))
    assert (world.settle(), world.values()) == (["ManualHold"], ["1Gi"])
