"""The policies of managed clusters, and what Kubernetes 1.35 and later answer."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.constraints import Server
from podfit.api.pod import resource_at_fault, summarize_pod
from podfit.api.size import amount
from podfit.api.times import format_time
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.steps import overruled_record, refused_record
from podfit.rules.savings.account import account_of
from podfit.rules.sizing.qos import qos_class
from tests.harness import objects
from tests.unit.standard_cases import NAMESPACE, World, resources_of, with_memory

GUARANTEED = {"requests": {"cpu": "2", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
STATIC = 'Resize is infeasible for Guaranteed Pods alongside CPU Manager policy "static"'
TOO_LARGE = "node didn't have enough allocatable resources: cpu, requested: 9000, allocatable: 2000"


def actions(world):
    return [step.action for step in world.plan().steps]


@pytest.mark.parametrize(
    ("message", "resource"),
    [
        (STATIC, "cpu"),
        ("Resize is infeasible for Guaranteed Pods alongside Memory Manager static policy", "memory"),
        ("Resize is infeasible for Guaranteed Pods when CPU allocation mode is exclusive", "cpu"),
        ("Node didn't have enough capacity: memory, requested: 9, capacity: 2", "memory"),
        (TOO_LARGE, "cpu"),
        (f"{TOO_LARGE}; memory, requested: 9, allocatable: 2", ""),
        ("In-place resize of containers with swap is not supported.", ""),
    ],
)
def test_the_resource_that_a_refusal_names(message, resource):
    assert resource_at_fault(message) == resource


def answered(mode, kind, reason, message="", **template):
    world = World(**template).vpa(mode, {"cpu": "1", "memory": "512Mi"})
    world.sync()
    for name in world.pods:
        condition = {"type": kind, "status": "True", "reason": reason, "message": message}
        condition["lastTransitionTime"] = format_time(world.now)
        world.edit(name, conditions=[world.pods[name]["status"]["conditions"][0], condition])
    world.wait(301)
    return world


def test_a_static_cpu_manager_holds_only_cpu_in_place_and_a_new_pod_gets_both():
    world = answered("InPlace", "PodResizePending", "Infeasible", STATIC, **GUARANTEED)
    world.settle()
    assert (world.values("cpu"), world.values(), world.reasons()) == (["2"] * 2, ["512Mi"] * 2, ["Infeasible"] * 2)
    assert "evict" in actions(answered("InPlaceOrRecreate", "PodResizePending", "Infeasible", STATIC, **GUARANTEED))


@pytest.mark.parametrize("kind", ["PodResizePending", "PodResizeInProgress"])
def test_a_reason_that_podfit_does_not_know_is_reported_and_evicts_nothing(kind):
    world = answered("InPlaceOrRecreate", kind, "Quarantined", "not on this node", **GUARANTEED)
    assert "ResizeWithdrawn" in world.settle()
    assert (len(world.pods), world.reasons()) == (2, ["Refused"] * 2)
    assert "not on this node" in world.plan().verdicts[0].detail


def refused(mode, reason, message):
    world = World().vpa(mode, {"cpu": "9", "memory": "96Mi"})
    for step in world.plan().steps:
        world.edit(step.pod, "metadata", annotations={keys.LAST_CHANGE: refused_record(step, reason, message)})
    return world


def test_a_403_for_lack_of_capacity_is_infeasible():
    assert "evict" in actions(refused("InPlaceOrRecreate", Reason.INFEASIBLE, TOO_LARGE))
    world = refused("InPlace", Reason.INFEASIBLE, TOO_LARGE)
    world.settle()
    assert (world.values("cpu"), world.values(), world.reasons()) == (["100m"] * 2, ["96Mi"] * 2, ["Infeasible"] * 2)
    world.recommend(objects.recommendation({"cpu": "1", "memory": "96Mi"})).settle()
    assert world.values("cpu") == ["1"] * 2


@pytest.mark.parametrize("reason", [Reason.REFUSED, Reason.FORBIDDEN])
def test_a_refusal_that_podfit_does_not_know_is_tried_again_and_never_evicts(reason):
    assert actions(refused("InPlaceOrRecreate", reason, "not today")) == ["resize"] * 2


@pytest.mark.parametrize("spec", [{"os": {"name": "windows"}}, {"nodeSelector": {"kubernetes.io/os": "windows"}}])
def test_a_windows_pod_is_sized_only_as_it_is_created(spec):
    assert World(pod_spec=spec).vpa("InPlace").reasons() == ["PodResizeUnsupported"] * 2
    world = World(pod_spec=spec).vpa("InPlaceOrRecreate")
    assert set(actions(world)) == {"evict"} and resources_of(world.admit())["requests"]["cpu"] == "150m"


def test_a_pod_under_two_budgets_is_not_evicted_and_says_why():
    world = World().vpa("Recreate")
    status = {"disruptionsAllowed": 2, "expectedPods": 2}
    for name in ("team", "web"):
        world.put(kinds.DISRUPTION_BUDGET, {"metadata": {"name": name}, "spec": {"selector": {}}, "status": status})
    decided = world.plan()
    assert not decided.steps and decided.trouble.reason == "SeveralPodDisruptionBudgets"
    assert "team and web" in decided.trouble.detail


class Autopilot(World):
    """Whatever is stored has a CPU request in steps of 250m, and a limit that equals it."""

    def __init__(self):
        super().__init__(requests={"cpu": "1", "memory": "1Gi"}, limits={"cpu": "1", "memory": "1Gi"})
        self.writes = 0

    def overrule(self, pod):
        sides = resources_of(pod)
        sides["requests"]["cpu"] = sides["limits"]["cpu"] = (
            f"{-(-amount('cpu', sides['requests']['cpu']) // 250) * 250}m"
        )
        return pod

    def admit(self, raw=None, **options):
        return self.overrule(super().admit(raw, **options))

    def sync(self, **options):
        decided = super().sync(**options)
        self.writes += len(decided.steps)
        for step in (each for each in decided.steps if each.action == "resize"):
            pod = self.overrule(self.pods[step.pod])
            if record := overruled_record(step, summarize_pod(pod), self.now):
                pod["metadata"]["annotations"][keys.LAST_CHANGE] = record
            self.put(kinds.POD, pod)
        return decided

    def aim_at(self, cpu, memory="1Gi"):
        self.recommend(objects.recommendation({"cpu": cpu, "memory": memory}))
        self.settle()
        self.wait(2 * 86400)
        self.settle()


@pytest.mark.parametrize("mode", ["Recreate", "InPlace", "InPlaceOrRecreate"])
def test_a_size_that_a_later_webhook_changes_is_not_asked_for_again(mode):
    world = Autopilot().vpa(mode, None)
    world.aim_at("600m")
    assert (world.writes, world.values("cpu"), world.reasons()) == (2, ["750m"] * 2, ["Overruled"] * 2)
    assert "asked for cpu 600m/600m, and another admission controller made that cpu 750m/750m" in str(world.plan())
    for cpu, writes, has in (("700m", 2, "750m"), ("30m", 4, "250m"), ("10m", 4, "250m"), ("200m", 4, "250m")):
        world.aim_at(cpu)
        assert (world.writes, world.values("cpu")) == (writes, [has] * 2)
    world.aim_at("20m", "2Gi")
    assert (world.writes, world.values(), world.reasons()) == (6, ["2Gi"] * 2, ["Overruled"] * 2)
    world.aim_at("1", "2Gi")
    assert world.reasons() == ["OnTarget"] * 2


@pytest.mark.parametrize(("mode", "steady"), [("InPlace", "250m"), ("Off", "1000m")])
def test_a_boost_ends_though_its_end_is_overruled(mode, steady):
    world = Autopilot().vpa(mode, {"cpu": "100m"}, annotations={keys.STARTUP_BOOST: "+1900m"})
    pod = world.run(world.admit())
    world.settle()
    assert resources_of(pod)["requests"]["cpu"] == steady and keys.BOOSTED + "app" not in pod["metadata"]["annotations"]


def pooled(minor=34, **own):
    own = own or {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    containers = [objects.container(), objects.container("proxy", **with_memory("256Mi"))]
    world = World(containers=containers, pod_spec={"resources": own})
    world.state.server = Server(f"v1.{minor}", minor)
    return world


def test_pod_level_resources_bound_the_containers():
    world = pooled(36).vpa("InPlace", {"cpu": "600m", "memory": "2Gi"})
    world.settle()
    bounded = {"requests": {"cpu": "600m", "memory": "768Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    assert resources_of(world.pods["web-0"]) == resources_of(world.admit()) == bounded
    assert world.reasons() == ["PodResources"] * 2


def test_they_decide_the_qos_class_and_what_is_saved():
    world = pooled(36).vpa("InPlace", {"cpu": "10m"})
    world.settle()
    pods = world.state.pods.values()
    assert world.values("cpu") == ["10m"] * 2 and qos_class(pods[0], {}) == "Guaranteed"
    assert not any(
        account_of(pods, world.state.workloads[kinds.DEPLOYMENT].get(NAMESPACE, "web").ref, world.state).saved
    )


@pytest.mark.parametrize("mode", ["InPlace", "InPlaceOrRecreate", "Recreate"])
def test_before_1_36_such_a_pod_is_sized_only_as_it_is_created(mode):
    assert pooled().vpa(mode, {"cpu": "9"}).reasons() == ["PodResizeUnsupported"] * 2
    world = pooled().vpa(mode)
    assert world.reasons() == ["PodResizeUnsupported"] * 2 and resources_of(world.admit())["requests"]["cpu"] == "150m"
