"""A size fits a node that the pod may run on."""

import random

import pytest

from podfit.api import kinds
from podfit.api.placement import read_placement, summarize_node
from podfit.api.pod import summarize_pod
from podfit.api.size import Size
from podfit.rules.model.rooms import parse_node
from podfit.rules.model.totals import pod_totals
from podfit.rules.sizing.qos import qos_class
from tests.harness import objects
from tests.unit.standard_cases import NAMESPACE, World, resources_of, with_memory

GPU = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
GIB = 2**30


def node(name="small", cpu="2", memory="8Gi", labels=None, **spec):
    metadata = {"name": name, "labels": {"pool": name, "cores": cpu} | (labels or {})}
    return {"metadata": metadata, "spec": spec, "status": {"allocatable": {"cpu": cpu, "memory": memory}}}


def on_nodes(*nodes, replicas=2, **template):
    world = World(replicas, **with_memory("1Gi") | template)
    for each in nodes:
        world.put(kinds.NODE, each, namespace="")
    return world


def affinity(*terms):
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


def expression(key, operator, *values, field="matchExpressions"):
    return {field: [{"key": key, "operator": operator, "values": values}]}


def new_memory(world, **options):
    return resources_of(world.admit(**options))["requests"]["memory"]


@pytest.mark.parametrize(
    ("spec", "node_spec", "allowed"),
    [
        ({}, {}, True),
        ({"nodeSelector": {"pool": "small"}}, {}, True),
        ({"nodeSelector": {"pool": "large"}}, {}, False),
        (affinity(expression("pool", "NotIn", "small")), {}, False),
        (affinity(expression("pool", "In", "large"), expression("cores", "Lt", "4")), {}, True),
        (affinity(expression("cores", "Gt", "4")), {}, False),
        (affinity(expression("cores", "Gt", "many")), {}, False),
        (affinity({}), {}, False),
        (affinity(expression("metadata.name", "NotIn", "small", field="matchFields")), {}, False),
        (affinity(expression("pool", "Exists")) | {"nodeSelector": {"zone": "a"}}, {}, False),
        ({}, {"taints": [GPU]}, False),
        ({}, {"taints": [GPU | {"effect": "PreferNoSchedule"}]}, True),
        ({}, {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]}, True),
        ({}, {"unschedulable": True}, False),
        ({"tolerations": [GPU]}, {"taints": [GPU]}, True),
        ({"tolerations": [GPU | {"value": "no"}]}, {"taints": [GPU]}, False),
        ({"tolerations": [GPU | {"effect": "NoExecute"}]}, {"taints": [GPU]}, False),
        ({"tolerations": [{"operator": "Exists"}]}, {"taints": [GPU], "unschedulable": True}, True),
    ],
)
def test_which_nodes_a_pod_may_run_on(spec, node_spec, allowed):
    assert read_placement(spec).allows(summarize_node(node(**node_spec))) is allowed


@pytest.mark.parametrize("mode", ["InPlace", "Recreate"])
def test_a_target_above_the_largest_node_is_capped_for_new_and_running_pods_alike(mode):
    world = on_nodes(node()).vpa(mode, {"cpu": "300m", "memory": "9Gi"})
    assert "has 7782Mi of memory for one pod" in world.admission().declined
    assert "NodeTooSmall" in world.settle()
    assert (world.values(), world.values("cpu"), new_memory(world)) == (["7782Mi"] * 2, ["300m"] * 2, "7782Mi")
    assert world.reasons() == ["NodeTooSmall"] * 2


@pytest.mark.parametrize(
    ("template", "options", "memory"),
    [
        ({}, {}, "7782Mi"),
        ({"pod_spec": {"tolerations": [GPU]}}, {}, "9Gi"),
        ({"pod_spec": {"tolerations": [GPU], "nodeSelector": {"pool": "small"}}}, {}, "7782Mi"),
        ({"pod_spec": {"overhead": {"memory": "1Gi"}}}, {}, "6758Mi"),
        ({"sidecars": [objects.container("proxy", **with_memory("2Gi"))]}, {}, "5734Mi"),
        ({"pod_spec": {"nodeSelector": {"pool": "none yet"}}}, {}, "9Gi"),
        ({}, {"cluster_adds_larger_nodes": True}, "9Gi"),
        ({}, {"largest_node": parse_node("cpu=4, memory=8500Mi")}, "8500Mi"),
        (with_memory("8500Mi"), {}, "8500Mi"),
    ],
)
def test_what_a_new_pod_gets(template, options, memory):
    world = on_nodes(node(), node("large", "16", "64Gi", taints=[GPU]), **template).vpa("Initial", {"memory": "9Gi"})
    assert new_memory(world, **options) == memory


def test_daemon_sets_take_their_room_on_their_own_nodes():
    world = on_nodes(node()).vpa("Initial", {"memory": "9Gi"})
    world.put(kinds.DAEMON_SET, objects.workload(kinds.DAEMON_SET, "logs", **with_memory("1Gi")))
    elsewhere = {"nodeSelector": {"pool": "large"}}
    world.put(kinds.DAEMON_SET, objects.workload(kinds.DAEMON_SET, "gpu", pod_spec=elsewhere, **with_memory("1Gi")))
    assert new_memory(world) == "6758Mi"


def test_of_two_nodes_that_each_lack_something_memory_is_kept():
    world = on_nodes(node("cores", "16", "4Gi"), node("memory", "2", "64Gi")).vpa(
        "Initial", {"cpu": "4", "memory": "9Gi"}
    )
    assert resources_of(world.admit())["requests"] == {"cpu": "1900m", "memory": "9Gi"}


@pytest.mark.parametrize("template", ["100m", "3"])
def test_each_pod_of_a_daemon_set_fits_its_own_node(template):
    world = on_nodes(node(), node("large", "16"))
    daemon_set = world.put(kinds.DAEMON_SET, objects.workload(kinds.DAEMON_SET, "logs", **with_memory("1Gi", template)))
    world.vpa("Initial", {"cpu": "4"}, name="logs", of=daemon_set)

    def cpu_on(name):
        pinned = affinity(expression("metadata.name", "In", name, field="matchFields"))
        pod = world.new_pod(labels={"app": "logs"}, owner=daemon_set, pod_spec=pinned, **with_memory("1Gi", template))
        return resources_of(world.admit(pod, cluster_adds_larger_nodes=True))["requests"]["cpu"]

    assert (cpu_on("small"), cpu_on("large")) == ("1900m", "4")


def test_a_node_that_leaves_or_differs_a_little_changes_no_pod():
    world = on_nodes(node(), node("large", "16", "64Gi")).vpa("Recreate", {"memory": "9Gi"})
    world.settle()
    world.state.nodes.put(("", "large"), None)
    assert not world.plan().steps and world.values() == ["9Gi"] * 2

    world = on_nodes(node()).vpa("Recreate", {"memory": "9Gi"})
    world.settle(disruption_cooldown=0)
    world.put(kinds.NODE, node("twin", memory="8200Mi"), namespace="")
    assert not world.plan(disruption_cooldown=0).steps


def test_an_oom_kill_is_answered_as_far_as_the_node_allows_and_then_reported():
    world = on_nodes(node(), **with_memory("7000Mi")).vpa("InPlace", {"memory": "7000Mi"})
    world.oom_kill("web-0")
    world.settle()
    assert world.values() == ["7782Mi"] * 2
    world.wait(60)
    world.oom_kill("web-0", down=True)
    world.settle()
    trouble = world.plan().trouble
    assert trouble.reason == "OOMKilled" and "NodeTooSmall" in trouble.detail


def test_an_absurd_target_is_reported_and_fills_no_node():
    world = on_nodes(node()).vpa("InPlace", {"cpu": "1e30", "memory": "9Gi"})
    world.settle()
    assert (world.values("cpu"), world.values()) == (["100m"] * 2, ["7782Mi"] * 2)
    assert "InvalidTarget" in [each.reason for each in world.plan().verdicts[0].trail]


def test_a_node_that_has_yet_to_say_what_it_has_holds_nothing():
    world = on_nodes({"metadata": {"name": "new"}}).vpa("Recreate", {"memory": "9Gi"})
    assert "Evict" in world.reasons() and new_memory(world) == "9Gi"


def test_no_pod_is_evicted_while_no_node_is_open_to_it():
    world = on_nodes(node(unschedulable=True)).vpa("Recreate", {"memory": "512Mi"})
    assert world.reasons() == ["NodeTooSmall"] * 2


def unscheduled(mode, message="0/1 nodes are available: 1 Insufficient memory."):
    world = on_nodes(node(), replicas=1).vpa(mode, {"memory": "6Gi"})
    world.state.pods.put((NAMESPACE, "web-0"), None)
    pod = world.run(world.admit())
    del pod["spec"]["nodeName"]
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    pod["status"] = {"phase": "Pending", "conditions": [condition]}
    world.put(kinds.POD, pod)
    assert world.reasons() == ["Pending"]
    return world


@pytest.mark.parametrize(
    ("mode", "action"), [("Recreate", "evict"), ("InPlaceOrRecreate", "evict"), ("InPlace", "resize")]
)
def test_a_single_pod_that_is_too_large_to_be_scheduled_follows_a_lower_target(mode, action):
    world = unscheduled(mode).recommend(objects.recommendation({"memory": "2Gi"}, upper={"memory": "100Gi"}))
    assert [step.action for step in world.plan().steps] == [action]


@pytest.mark.parametrize(
    ("message", "target"),
    [
        ("1 Insufficient memory.", "7Gi"),
        ("1 Insufficient cpu.", "2Gi"),
        ("pod has unbound PersistentVolumeClaims", "2Gi"),
    ],
)
def test_a_pending_pod_that_the_target_would_not_help_is_left(message, target):
    world = unscheduled("Recreate", message).recommend(objects.recommendation({"memory": target}))
    assert world.reasons() == ["Pending"]


def test_whatever_the_target_a_new_pod_fits_and_keeps_its_qos_class():
    chance = random.Random(1)
    for _ in range(150):
        guaranteed, names = chance.random() < 0.5, ["app", "b", "c"][: chance.randint(1, 3)]
        limits = {"cpu": "100m", "memory": "64Mi"} if guaranteed else {"cpu": "300m", "memory": "100Mi"}
        cpu, memory = chance.randint(1, 8), chance.randint(1, 16)
        world = World(0, containers=[objects.container(name, limits=limits) for name in names])
        world.put(kinds.NODE, node(cpu=str(cpu), memory=f"{memory}Gi"), namespace="")
        targets = [
            {"cpu": f"{chance.randint(1, 9000)}m", "memory": str(chance.randint(GIB // 99, 20 * GIB))} for _ in names
        ]
        world.vpa("Initial").recommend(*map(objects.recommendation, targets, names))
        pod = summarize_pod(world.admit())
        totals = pod_totals(pod, {})
        assert totals.cpu_request <= cpu * 1000 and totals.memory_request <= memory * GIB
        assert qos_class(pod, {}) == ("Guaranteed" if guaranteed else "Burstable")
        assert all(
            size.cpu_request <= size.cpu_limit and size != Size.of(objects.DEFAULT_REQUESTS, limits)
            for size in pod.sizes.values()
        )


@pytest.mark.parametrize("text", ["64", "cpu=64", "cpu=64,memory=lots", "cpu=0,memory=1Gi", "cpu=1,memory=1Gi,gpu=1"])
def test_a_stated_node_needs_both_amounts(text):
    with pytest.raises(ValueError, match=r"lots|a node's size"):
        parse_node(text)
