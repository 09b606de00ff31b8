"""An OOM kill is answered with more memory, at once, and sets a floor that holds."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.rules.model.options import Options
from tests.harness import objects
from tests.harness.objects import recommendation
from tests.unit.standard_cases import HOUR, WIDE, World, memory, resized_by_hand, resources_of, with_memory
from tests.unit.toy_cluster import ToyCluster

DAY = 24 * HOUR
ACTING = ["InPlace", "InPlaceOrRecreate", "Recreate"]
STAGED = {keys.STAGES: "1,50%", keys.SOAK: "5m"}


def policy(**fields):
    return {"container_policies": [{"containerName": "*", **fields}]}


def born_with(world):
    return resources_of(world.admit())["limits"]["memory"]


@pytest.mark.parametrize("mode", ACTING)
def test_a_pod_that_the_webhook_cut_goes_back_to_its_template_and_so_do_new_pods(mode):
    world = World(0, **with_memory("512Mi")).vpa(mode, {"memory": "128Mi"})
    for _ in range(2):
        world.run(world.admit())
    world.put(kinds.REPLICA_SET, world.replica_set | {"spec": world.replica_set["spec"] | {"replicas": 2}})
    assert world.values() == ["128Mi"] * 2
    world.wait(30)
    world.oom_kill("web-0", 30)
    assert born_with(world) == "512Mi", "even before a worker has seen the kill"
    assert world.settle() == ["RolledBack"]
    assert (world.values(), born_with(world), world.reasons()) == (["512Mi"] * 2, "512Mi", ["RolledBack"] * 2)


def test_in_mode_initial_new_pods_go_back_and_the_killed_one_is_reported():
    world = World(0, **with_memory("512Mi")).vpa("Initial", {"memory": "128Mi"})
    world.run(world.admit())
    world.wait(30)
    world.oom_kill("web-0", 30)
    assert world.settle() == ["RolledBack", "OOMKilled"]
    assert (world.values(), born_with(world), world.plan().trouble.reason) == (["128Mi"], "512Mi", "OOMKilled")


@pytest.mark.parametrize("annotations", [{}, STAGED])
@pytest.mark.parametrize(("target", "gets"), [("70Mi", "128Mi"), ("87Mi", "128Mi"), ("88Mi", "88Mi")])
def test_a_floor_holds_against_any_target_that_does_not_clear_it(annotations, target, gets):
    cluster = ToyCluster(annotations=annotations, **with_memory("128Mi"))
    cluster.target(**memory("80Mi"))
    cluster.sync()
    cluster.kill("web-0")
    cluster.sync()
    cluster.target(**memory(target))
    for _ in range(8):
        cluster.sync(after=600)
    assert cluster.values("limits", "memory") == [gets] * 4


@pytest.mark.parametrize("lifted_by", ["time", "force"])
def test_a_floor_ends_with_its_lifetime_or_by_force(lifted_by):
    cluster = ToyCluster(**with_memory("128Mi"))
    cluster.target(**memory("80Mi"))
    cluster.sync()
    cluster.kill("web-0")
    cluster.sync()
    assert (cluster.sync(after=7 * DAY - 1), cluster.plan().look_again_at) == ([], cluster.now + 1)
    if lifted_by == "force":
        cluster.force()
    cluster.sync(after=lifted_by == "time")
    cluster.sync()
    assert cluster.values("limits", "memory") == ["80Mi"] * 4


@pytest.mark.parametrize("mode", ACTING)
@pytest.mark.parametrize(
    ("options", "gets"),
    [({}, "356Mi"), (policy(maxAllowed={"memory": "300Mi"}), "300Mi"), (policy(oomBumpUpRatio="2"), "512Mi")],
)
def test_a_stale_recommendation_does_not_cut_a_pod_that_is_being_killed(mode, options, gets):
    world = World(**with_memory("256Mi")).vpa(mode, {"memory": "200Mi"}, **options)
    world.oom_kill("web-0")
    assert world.settle() == ["RaisedAfterOOM"]
    assert (world.values(), world.values(side="limits"), born_with(world)) == ([gets] * 2, [gets] * 2, gets)
    assert world.reasons() == ["RaisedAfterOOM"] * 2


@pytest.mark.parametrize("target", [None, {"memory": "256Mi"}, {"cpu": "100m"}])
def test_a_kill_after_an_hour_is_answered_at_once_with_or_without_a_recommendation(target):
    world = World(age=2 * HOUR, **with_memory("256Mi")).vpa("InPlace", target, **WIDE)
    world.oom_kill("web-0", HOUR)
    world.sync()
    assert world.values() == ["356Mi"] * 2


def test_a_raise_keeps_the_ratio_of_limit_to_request_and_with_no_limit_moves_the_request():
    for limits, gets in (({"memory": "1Gi"}, {"memory": "1229Mi"}), (None, None)):
        world = World(1, requests={"memory": "512Mi"}, limits=limits).vpa("InPlace", None)
        world.oom_kill("web-0")
        world.sync()
        assert (world.values(), resources_of(world.pods["web-0"]).get("limits")) == (["615Mi"], gets)


@pytest.mark.parametrize(
    ("mode", "options", "cause"),
    [
        ("InPlace", policy(maxAllowed={"memory": "256Mi"}), "maxAllowed is 256Mi"),
        ("InPlace", policy(maxAllowed={"memory": "200Mi"}), "maxAllowed is 200Mi"),
        ("InPlace", policy(controlledValues="RequestsOnly"), "RequestsOnly"),
        ("InPlace", policy(controlledResources=["cpu"]), "controlledResources"),
        ("InPlace", policy(oomBumpUpRatio="1", oomMinBumpUp="0"), "OOM bump"),
        ("InPlace", {"annotations": {keys.PAUSED: "true"}}, "Paused"),
        ("Recreate", {"update_policy": {"minReplicas": 3}}, "TooFewReplicas"),
        ("Off", {}, "the mode is Off"),
    ],
)
def test_a_kill_that_may_not_be_cured_is_never_cut_and_says_why(mode, options, cause):
    world = World(**with_memory("256Mi")).vpa(mode, {"memory": "200Mi"}, **options)
    world.oom_kill("web-0")
    assert "OOMKilled" in world.settle()
    trouble = world.plan().trouble
    assert (world.values(), trouble.reason) == (["256Mi"] * 2, "OOMKilled")
    assert cause in trouble.detail and world.plan().describe().startswith("OOMKilled")


@pytest.mark.parametrize(("days", "gets"), [(6, "356Mi"), (8, "256Mi")])
def test_a_kill_older_than_a_floor_is_history(days, gets):
    world = World(1, **with_memory("256Mi")).vpa("InPlace", None)
    world.oom_kill("web-0")
    world.wait(days * DAY)
    world.sync()
    assert world.values() == [gets]


@pytest.mark.parametrize("annotations", [{}, STAGED])
def test_the_size_that_ran_takes_the_blame_and_a_corrected_target_goes_ahead(annotations):
    cluster = ToyCluster(annotations=annotations, **with_memory("512Mi"))
    cluster.target(**memory("128Mi"))
    cluster.sync()
    cluster.target(**memory("384Mi"))
    cluster.kill("web-0")
    for _ in range(8):
        cluster.sync(after=600)
    assert (cluster.values("limits", "memory"), cluster.reasons()) == (["384Mi"] * 4, ["OnTarget"] * 4)
    assert [floor["tooLittle"] for floor in cluster.remembered["floors"]] == [{"limits": {"memory": "128Mi"}}]


@pytest.mark.parametrize(("watched_for", "gets"), [(599, "512Mi"), (600, "228Mi")])
def test_the_watch_counts_from_when_the_kubelet_applied_the_cut(watched_for, gets):
    cluster = ToyCluster(**with_memory("512Mi"))
    cluster.target(**memory("128Mi"))
    cluster.sync(kubelet=False)
    cluster.sync(after=900)
    cluster.sync()
    cluster.sync(after=watched_for)
    cluster.kill("web-0")
    cluster.sync()
    assert cluster.values("limits", "memory") == [gets] * 4


def test_only_the_memory_of_a_mixed_change_goes_back():
    cluster = ToyCluster(**with_memory("512Mi"))
    cluster.target(requests={"cpu": "50m", "memory": "128Mi"}, limits={"memory": "128Mi"})
    cluster.sync()
    cluster.kill("web-0")
    cluster.sync()
    assert cluster.resources("web-3") == with_memory("512Mi", cpu="50m")


def test_a_pod_with_a_target_of_its_own_has_a_floor_of_its_own():
    cluster = ToyCluster(2, **with_memory("512Mi"))
    entries = [
        {"podName": f"web-{index}", "containerRecommendations": [objects.katalyst_target(**memory(amount))]}
        for index, amount in enumerate(("256Mi", "64Mi"))
    ]
    cluster.vpa["status"] = {"podResources": entries}
    cluster.sync()
    cluster.kill("web-0")
    cluster.sync()
    assert (cluster.values("limits", "memory"), cluster.reasons()) == (["512Mi", "64Mi"], ["RolledBack", "OnTarget"])


def test_one_kill_raises_once_even_if_the_pod_takes_no_record():
    cluster = ToyCluster(1, **with_memory("256Mi"))
    cluster.kill("web-0")
    for _ in range(3):
        cluster.sync(after=1)
        cluster.pods["web-0"]["metadata"]["annotations"] = {}
        entry = {"manager": "podfit", "subresource": "resize", "time": "2027-01-15T08:00:01Z"}
        cluster.pods["web-0"]["metadata"]["managedFields"] = [entry]
    assert cluster.values("limits", "memory") == ["356Mi"]


ROOMY = policy(maxAllowed={"memory": "8Gi"})


def killed_while_down(world, times):
    for _ in range(times):
        world.wait(3)
        world.oom_kill("web-0", 1, down=True)
        world.sync()
        status = world.pods["web-0"]["status"]["containerStatuses"][0]
        status["resources"] = {side: dict(values) for side, values in resources_of(world.pods["web-0"]).items()}
        world.edit("web-0")


@pytest.mark.parametrize(("kills", "gets"), [(1, "164Mi"), (2, "265Mi")])
def test_a_raise_that_did_not_help_while_the_container_was_down_is_followed_by_one_while_it_runs(kills, gets):
    world = World(1, **with_memory("64Mi")).vpa("InPlace", {"memory": "64Mi"}, **ROOMY)
    killed_while_down(world, kills)
    world.apply("web-0")
    world.settle()
    world.wait(DAY)
    world.settle()
    assert world.values() == world.values(side="limits") == [gets]


@pytest.mark.parametrize(("mode", "reason"), [("InPlace", "OOMKilled"), ("InPlaceOrRecreate", "Raise")])
def test_raises_that_never_help_come_to_an_end(mode, reason):
    world = World(1, **with_memory("64Mi")).vpa(mode, None, update_policy={"minReplicas": 1}, **ROOMY)
    killed_while_down(world, 8)
    world.wait(3)
    world.oom_kill("web-0", 1, down=True)
    decided = world.plan()
    assert (world.values(), world.reasons()) == (["976Mi"], [reason])
    assert [step.action for step in decided.steps] == ["evict"] * (reason == "Raise")


def test_a_short_floor_lifetime_is_obeyed():
    cluster = ToyCluster(1, options=Options(floor_lifetime=60), **with_memory("256Mi"))
    cluster.target(**memory("256Mi"))
    cluster.kill("web-0")
    assert [cluster.sync(), cluster.sync(after=59), cluster.sync(after=1)] == [["web-0"], [], ["web-0"]]


def test_nothing_is_evicted_for_its_cpu_into_the_memory_that_killed_it():
    world = World(**with_memory("256Mi")).vpa("Recreate", {"cpu": "1"}, **policy(maxAllowed={"memory": "256Mi"}))
    world.oom_kill("web-0")
    assert world.recommend(recommendation({"cpu": "1", "memory": "256Mi"})).plan().steps == []


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_kill_before_a_late_kubelet_applies_a_raise_is_not_blamed_on_the_raise(by_hand):
    cluster = ToyCluster(1, **with_memory("256Mi"))
    cluster.kill("web-0")
    if by_hand:
        resized_by_hand(cluster.pods["web-0"], memory("356Mi"), cluster.now)
    cluster.sync(kubelet=False)
    cluster.now += 120
    cluster.kill("web-0")
    cluster.sync()
    assert (cluster.sync(after=1), cluster.values("limits", "memory")) == ([], ["356Mi"])


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize(("after", "kills", "blamed"), [(1, 1, "256Mi"), (1, 2, "356Mi"), (30, 1, "356Mi")])
def test_a_person_who_raises_a_pod_before_podfit_looks_again_does_not_move_the_blame(after, kills, blamed, applied):
    """Only a first kill that comes with podfit's raise was still at the former size."""
    cluster = ToyCluster(2, **with_memory("256Mi"))
    cluster.kill("web-0")
    cluster.sync()
    for _ in range(kills):
        cluster.now += after
        cluster.kill("web-0")
    cluster.now += 1
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now)
    if applied:
        cluster.kubelet()
    cluster.sync()
    assert cluster.values("limits", "memory") == ["1Gi", "356Mi"]
    assert cluster.remembered["floors"][-1]["tooLittle"] == {"limits": {"memory": blamed}}


@pytest.mark.parametrize("lost", [True, False])
@pytest.mark.parametrize("kills", [1, 2])
def test_a_raise_that_a_looping_pod_may_never_have_run_takes_no_blame_once_a_person_resizes_it(kills, lost):
    cluster = ToyCluster(2, **with_memory("256Mi"))
    cluster.target(requests={"memory": "64Mi"}, limits={"memory": "64Mi"})
    cluster.sync()
    cluster.now += 5
    cluster.kill("web-0")
    cluster.status("web-0")["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    cluster.sync(kubelet=False, lose_resizes=lost)
    for _ in range(kills):
        cluster.now += 5
        cluster.kill("web-0")
    cluster.now += 1
    resized_by_hand(cluster.pods["web-0"], memory("1Gi"), cluster.now)
    cluster.kubelet()
    cluster.sync()
    assert cluster.values("limits", "memory") == ["1Gi", "256Mi"]


def test_a_request_that_a_katalyst_target_names_alone_is_not_raised_only_to_be_cut_again():
    cluster = ToyCluster(1)
    cluster.target(requests={"memory": "64Mi"})
    cluster.kill("web-0")
    assert [cluster.sync(), cluster.sync(after=60)] == [["web-0"], []]
    assert (cluster.values("requests", "memory"), cluster.values("limits", "memory")) == (["64Mi"], ["228Mi"])


def test_a_pod_that_the_webhook_sized_lifts_the_stop_on_evictions_though_it_is_killed_before_a_pass():
    world = World(**with_memory("128Mi")).vpa("Recreate", {"memory": "128Mi"})
    world.oom_kill("web-0", down=True)
    for step in world.sync().steps:
        world.state.pods.put(("shop", step.pod), None)
        world.wait(1)
        world.run(world.new_pod())
    assert "ReplacementUnsized" in [each.reason for each in world.sync().notices]
    world.wait(5)
    sized = world.run(world.admit())["metadata"]["name"]
    world.wait(5)
    world.oom_kill(sized, 4, down=True)
    world.settle()
    assert set(world.values()) == {"328Mi"}


@pytest.mark.parametrize(("ready", "evicts"), [(False, True), (True, False)])
def test_a_stop_on_evictions_does_not_keep_a_pod_in_its_oom_loop_for_good(ready, evicts):
    world = World(**with_memory("128Mi")).vpa("Recreate", {"memory": "128Mi"})
    world.oom_kill("web-0", down=True)
    for step in world.sync().steps:
        world.state.pods.put(("shop", step.pod), None)
        world.wait(1)
        world.run(world.new_pod(), ready=ready)
    world.sync()
    assert world.plan().steps == []
    world.wait(600)
    assert bool(world.plan().steps) is evicts
