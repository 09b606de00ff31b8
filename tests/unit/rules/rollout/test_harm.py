"""What counts as harm besides an OOM kill, and what takes the blame."""

import pytest

from podfit.api import annotations as keys
from podfit.api.records.reading import read_state
from podfit.api.times import format_time
from tests.unit.standard_cases import World, with_memory
from tests.unit.toy_cluster import ToyCluster

CANARY = {keys.STAGES: "1", keys.SOAK: "1h"}
LOW_ON_MEMORY = {"reason": "Evicted", "message": "The node was low on resource: memory. Threshold quantity: 100Mi."}


def after_a_cpu_cut(replicas=4, annotations=None):
    cluster = ToyCluster(replicas, annotations=annotations)
    cluster.target(requests={"cpu": "50m"})
    cluster.sync()
    cluster.sync(after=1)
    return cluster


@pytest.mark.parametrize(
    ("status", "harmed"),
    [
        (LOW_ON_MEMORY, True),
        ({}, True),
        ({"reason": "Evicted", "message": "The node was low on resource: ephemeral-storage."}, False),
        ({"reason": "Terminated", "message": "Pod was terminated in response to imminent node shutdown."}, False),
    ],
)
def test_a_canary_that_fails_is_harmed_unless_its_node_had_another_cause(status, harmed):
    cluster = ToyCluster(annotations=CANARY, **with_memory("512Mi"))
    cluster.target(requests={"memory": "128Mi"}, limits={"memory": "128Mi"})
    cluster.sync()
    cluster.pods["web-0"]["status"] |= {"phase": "Failed", **status}
    assert (cluster.sync(after=60), cluster.notices) == (([], ["RolledBack"]) if harmed else (["web-1"], []))


def test_a_failed_pod_does_not_take_the_next_attempt_down_with_it():
    cluster = after_a_cpu_cut(annotations=CANARY)
    cluster.pods["web-0"]["status"]["phase"] = "Failed"
    cluster.sync(after=1)
    cluster.force()
    assert [cluster.sync(after=1), cluster.sync(after=1)] == [["web-1"], []]


@pytest.mark.parametrize(
    ("restarts", "cpu"), [([0], "50m"), (range(10), "50m"), (range(11), "100m"), ([0] * 3, "100m")]
)
def test_stray_restarts_among_200_pods_are_not_harm_but_many_or_a_crash_loop_are(restarts, cpu):
    cluster = after_a_cpu_cut(200)
    for index in restarts:
        cluster.kill(f"web-{index}", "Error")
    cluster.sync()
    assert set(cluster.values("requests", "cpu")) == {cpu}


def test_a_workload_is_judged_against_how_it_did_before():
    cluster = ToyCluster(20)
    for index in range(5):
        cluster.kill(f"web-{index}", "Error")
    cluster.target(requests={"cpu": "50m"})
    cluster.sync(after=1)
    for index in range(5, 10):
        cluster.kill(f"web-{index}", "Error")
    assert cluster.sync() == []


@pytest.mark.parametrize("sign", ["restart", "unready"])
def test_an_unstaged_cpu_cut_that_breaks_pods_is_restored_and_stays_out(sign):
    cluster = after_a_cpu_cut()
    for name in cluster.pods:
        cluster.kill(name, "Error") if sign == "restart" else cluster.set_ready(name, False)
    cluster.sync(after=180)
    cluster.target(requests={"cpu": "20m", "memory": "96Mi"})
    cluster.sync(after=3600)
    assert cluster.resources("web-0")["requests"] == {"cpu": "100m", "memory": "96Mi"}
    assert cluster.notices == ["RolledBack"]


def test_a_pod_that_keeps_restarting_is_cut_only_once_it_has_stopped():
    cluster = ToyCluster(2)
    for _ in range(2):
        cluster.kill("web-0", "Error")
    last_crash = cluster.now
    cluster.target(requests={"cpu": "50m"})
    assert [cluster.sync(after=1), cluster.sync(after=1)] == [["web-1"], []]
    assert (cluster.reasons()[0], cluster.plan().look_again_at) == ("Unhealthy", last_crash + 600)
    assert cluster.sync(after=598) == ["web-0"]


def test_a_pod_that_has_just_been_created_is_cut_once_it_is_ready():
    cluster = ToyCluster(1)
    cluster.pods["web-0"]["metadata"]["creationTimestamp"] = format_time(cluster.now)
    cluster.set_ready("web-0", False)
    cluster.target(requests={"cpu": "50m"})
    assert (cluster.sync(after=10), cluster.reasons()) == ([], ["Pending"])
    cluster.set_ready("web-0", True)
    assert cluster.sync(after=10) == ["web-0"]


def test_a_pod_that_keeps_restarting_still_grows():
    cluster = ToyCluster(1)
    for _ in range(2):
        cluster.kill("web-0", "Error")
    cluster.target(requests={"cpu": "50m", "memory": "96Mi"})
    cluster.sync(after=1)
    assert cluster.resources("web-0")["requests"] == {"cpu": "100m", "memory": "96Mi"}


def test_unstaged_growth_takes_no_blame():
    cluster = ToyCluster()
    cluster.target(requests={"cpu": "150m"})
    cluster.sync()
    cluster.kill("web-0", "Error")
    assert (cluster.sync(), cluster.plan().phase) == ([], "Steady")


def test_what_befalls_a_pod_before_the_size_is_applied_is_not_its_doing():
    cluster = ToyCluster(1)
    cluster.target(requests={"cpu": "50m"})
    cluster.sync(kubelet=False)
    cluster.kill("web-0", "Error")
    cluster.sync(after=60)
    assert cluster.sync(after=1) == []
    cluster.kill("web-0", "Error")
    assert cluster.sync() == ["web-0"]


@pytest.mark.parametrize("ahead", [0, 300, 86400])
def test_a_time_in_the_future_counts_from_when_it_was_first_seen(ahead):
    cluster = after_a_cpu_cut(annotations=CANARY)
    cluster.set_condition("web-0", type="Ready", status="False", lastTransitionTime=format_time(cluster.now + ahead))
    assert [cluster.sync(after=seconds) for seconds in (0, 179, 1)] == [[], [], ["web-0"]]


def test_so_does_the_start_of_a_deferred_resize():
    cluster = ToyCluster(1)
    cluster.target(requests={"cpu": "150m"})
    cluster.sync(kubelet=False)
    ahead = format_time(cluster.now + 3600)
    cluster.set_condition("web-0", type="PodResizePending", reason="Deferred", lastTransitionTime=ahead)
    assert [cluster.sync(after=seconds, kubelet=False) for seconds in (0, 299, 1)] == [[], [], ["web-0"]]


@pytest.mark.parametrize(
    ("phase", "waited", "harmed"), [("Running", 479, False), ("Running", 480, True), ("Pending", 3600, False)]
)
def test_a_new_pod_has_as_long_to_start_as_the_others_took(phase, waited, harmed):
    world = World(age=3600).vpa("Initial", {"cpu": "50m"})
    for name, pod in world.pods.items():
        world.edit(name, startTime=format_time(world.now - 3900), conditions=pod["status"]["conditions"])
    world.run(world.admit(), ready=False)
    world.edit("web-2", phase=phase)
    world.sync()
    world.wait(waited)
    assert ("RolledBack" in world.settle()) == harmed


def test_a_pod_that_suffers_never_reads_as_on_target():
    cluster = ToyCluster(3)
    cluster.target(requests={"cpu": "100m"})
    cluster.status("web-0")["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    cluster.set_ready("web-1", False)
    assert cluster.reasons() == ["Unhealthy", "OnTarget", "OnTarget"]
    cluster.now = cluster.plan().look_again_at
    assert cluster.reasons() == ["Unhealthy", "Unhealthy", "OnTarget"]


def test_the_cpu_cut_that_goes_on_after_an_oom_rollback_is_still_watched():
    cluster = ToyCluster(1, **with_memory("512Mi"))
    cluster.target(requests={"cpu": "50m", "memory": "128Mi"}, limits={"memory": "128Mi"})
    cluster.sync()
    cluster.kill("web-0")
    cluster.set_ready("web-0", False)
    assert [cluster.sync(after=1), cluster.sync(after=200)] == [["web-0"], []]
    cluster.kill("web-0", "Error")
    cluster.sync()
    assert cluster.resources("web-0") == with_memory("512Mi")


def test_a_pod_that_runs_to_a_good_end_proves_its_size():
    world = World(0).vpa("Initial", {"cpu": "50m"})
    world.run(world.admit())
    world.sync()
    world.edit("web-0", phase="Succeeded")
    world.wait(5)
    world.sync()
    state = read_state(world.raw_vpa["metadata"]["annotations"][keys.STATE])
    assert (state.trial, state.proven["app"].cpu_request, state.history[-1].outcome) == (None, 50, "Applied")


@pytest.mark.parametrize(("reason", "harmed"), [("Error", True), ("Completed", False)])
def test_a_run_counts_as_it_ends_and_not_only_when_the_next_begins(reason, harmed):
    cluster = after_a_cpu_cut(1)
    cluster.status("web-0")["state"] = {"terminated": {"reason": reason, "finishedAt": format_time(cluster.now)}}
    assert bool(cluster.sync()) == harmed
