"""A pod's restored size, the rounds that lead to it, and what podfit does afterwards."""

from unittest.mock import patch

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.records.reading import read_state
from podfit.api.vpa import Flavor
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Plan
from podfit.rules.restore.rounds import Attempts, Standing, describe_round, restore_round
from tests.harness import objects
from tests.unit.standard_cases import HOUR, NAMESPACE, World, resized_by_hand, resources_of, with_memory

TEMPLATE = with_memory("2Gi", cpu="400m")
CUT = {"cpu": "100m", "memory": "603Mi"}


def aim_at(world, target, *others):
    world.recommend(objects.recommendation(target), *others)
    world.settle()
    world.wait(HOUR)
    world.settle()
    return world


def cut(target=CUT, replicas=2, **options):
    world = World(replicas, **TEMPLATE | options)
    world.owned(kinds.REPLICA_SET, "web-a", world.deployment, replicas=replicas, **TEMPLATE)
    world.vpa("InPlace")
    return aim_at(world, target)


def one_round(world, attempts=None):
    """Makes its writes. The kubelet has yet to answer."""
    attempts, options = attempts or Attempts(began=world.now), Options()
    world.annotate_vpa({keys.PAUSED: "true"})
    vpa = world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web")
    context, pods = gather(vpa, world.state, options, world.now)
    planned = restore_round(context, pods, world.state, options, world.now, "podfit restore", attempts)
    attempts.refused |= planned.refused
    with patch.object(world, "plan", return_value=Plan(steps=planned.steps, state=planned.state)):
        world.sync()
    return planned


def restore(world, kubelet=World.apply):
    attempts = Attempts(began=world.now)
    for _ in range(12):
        planned = one_round(world, attempts)
        if planned.finished and not planned.state:
            return ". ".join(describe_round(planned, "it"))
        for step in planned.steps:
            kubelet(world, step.pod)
        world.wait(20)
    raise AssertionError("it never ends")


def sizes(world):
    return [resources_of(pod) for pod in world.pods.values()]


def stored(world):
    return read_state(world.raw_vpa["metadata"]["annotations"][keys.STATE])


def test_a_cut_goes_back_and_after_resume_begins_again_at_its_canary():
    world = cut(replicas=4)
    assert world.values() == ["603Mi"] * 4
    assert restore(world) == "4 of 4 pods have at least it"
    assert sizes(world) == [TEMPLATE] * 4 and resources_of(world.admit()) == TEMPLATE
    assert [each.why for each in stored(world).history].count("podfit restore") == 1
    again = one_round(world)
    assert (again.steps, again.state) == ([], None)

    world.annotate_vpa({keys.PAUSED: "false", keys.STAGES: "1,100%"})
    world.run(world.admit())
    world.settle()
    assert sorted(world.values()) == ["2Gi"] * 4 + ["603Mi"]
    assert not stored(world).floors and "ManualHold" not in world.reasons()


def test_a_cut_that_is_still_watched_stays_in_the_history():
    world = cut(TEMPLATE["requests"])
    lower_target(world)
    world.settle()
    restore(world)
    assert [each.outcome for each in stored(world).history] == ["Superseded", "Undone"]


def test_it_ends_when_every_pod_has_finished_and_forgets_the_proven_cut():
    world = cut()
    for name in world.pods:
        world.edit(name, phase="Succeeded")
    restore(world)
    assert stored(world).proven["app"].to_resources() == TEMPLATE


def test_a_kill_in_the_pause_is_blamed_on_the_size_that_the_pod_ran():
    world = cut()
    world.oom_kill("web-0")
    restore(world)
    assert [each.too_little.memory_limit for each in stored(world).floors] == [603 * 2**20]


def lower_target(world):
    world.recommend(objects.recommendation(CUT))


def with_peak(world):
    lower_target(world)
    world.annotate_vpa({keys.KNOWN_PEAKS: '{"app":{"memory":"2500Mi"}}'})


def raised_by_hand(world):
    lower_target(world)
    for pod in world.pods.values():
        resized_by_hand(pod, with_memory("4Gi"), world.now)
        world.apply(pod["metadata"]["name"])


def killed(world):
    lower_target(world)
    world.oom_kill("web-0")


@pytest.mark.parametrize(
    ("since", "memory", "why"),
    [
        (lower_target, "2Gi", ""),
        (lambda world: None, "3Gi", "its target is above the template's"),
        (lambda world: world.recommend(), "3Gi", "no target tells"),
        (with_peak, "3Gi", "its known peak"),
        (raised_by_hand, "4Gi", "a person raised it"),
        (killed, "3Gi", "OOM-killed"),
    ],
)
def test_it_never_takes_what_a_pod_needs_and_says_so(since, memory, why):
    world = cut({"cpu": "100m", "memory": "3Gi"})
    since(world)
    said = restore(world)
    assert sizes(world) == [with_memory(memory, cpu="400m")] * 2
    assert why in said and ("Larger" in said) == bool(why)


def test_growth_goes_first():
    world = cut({"cpu": "100m", "memory": "3Gi"})
    lower_target(world)
    one_round(world)
    assert sizes(world) == [with_memory("3Gi", cpu="400m")] * 2


@pytest.mark.parametrize("answer", ["Deferred", "Infeasible"])
@pytest.mark.parametrize(("lacking", "runs"), [("memory", {"cpu": "400m"}), ("cpu", {"memory": "2Gi"})])
def test_a_node_without_room_for_one_resource_gives_the_other_and_the_pod_is_named(answer, lacking, runs):
    def kubelet(world, name):
        if resources_of(world.pods[name])["requests"][lacking] == CUT[lacking]:
            world.apply(name)
        else:
            world.answer_resize(name, "PodResizePending", answer)

    world = cut()
    assert f"Restart pods web-0, web-1 ({answer})" in restore(world, kubelet)
    assert world.pods["web-0"]["status"]["containerStatuses"][0]["resources"]["requests"] == CUT | runs
    assert answer == "Infeasible" or sizes(world) == [TEMPLATE] * 2


def test_restarts_obey_a_disruption_budget():
    world = cut(replicas=4, restart_on=["memory"])
    status = {"disruptionsAllowed": 1, "expectedPods": 4, "desiredHealthy": 3, "currentHealthy": 4}
    world.put(kinds.DISRUPTION_BUDGET, {"metadata": {"name": "web"}, "spec": {"selector": {}}, "status": status})
    assert len(one_round(world).steps) == 1
    waiting = one_round(world)
    assert not waiting.steps and "PodDisruptionBudget web" in waiting.having(Standing.UNDER_WAY)[-1].detail


def test_a_pod_gets_the_template_of_its_own_revision():
    world = cut()
    world.put(kinds.DEPLOYMENT, objects.workload(replicas=2, **with_memory("1Gi")))
    restore(world)
    assert sizes(world) == [TEMPLATE] * 2


def test_what_the_template_leaves_out_is_a_limit_ranges_default_or_stays():
    world = cut()
    world.put(kinds.REPLICA_SET, world.replica_set | {"spec": {"replicas": 2}})
    world.put(kinds.DEPLOYMENT, objects.workload(replicas=2, requests=None, limits=None))
    world.limit_range(default={"memory": "1Gi"}, defaultRequest={"memory": "768Mi"})
    assert "app keeps cpu 100m/-" in restore(world)
    assert sizes(world) == [{"requests": {"cpu": "100m", "memory": "768Mi"}, "limits": {"memory": "1Gi"}}] * 2


def test_a_native_sidecar_and_an_injected_container_go_back_too():
    world = World(0, sidecars=[objects.container("proxy", **TEMPLATE)])
    world.run(world.new_pod(containers=[objects.container(), objects.container("injected", **TEMPLATE)]), age=60)
    world.vpa("InPlace")
    aim_at(world, objects.DEFAULT_REQUESTS, *(objects.recommendation(CUT, name) for name in ("proxy", "injected")))
    pod = world.pods["web-0"]
    both = [pod["spec"]["initContainers"][0]["resources"], resources_of(pod, 1)]
    assert [each["requests"] for each in both] == [CUT] * 2
    restore(world)
    assert both == [TEMPLATE] * 2


def test_a_pod_that_is_starting_keeps_its_boost():
    world = cut()
    world.annotate_vpa({keys.STARTUP_BOOST: "10x"})
    pod = world.run(world.admit(), ready=False)
    assert resources_of(pod) == with_memory("603Mi", cpu="1")
    assert "keeps its start-up boost" in restore(world)
    assert resources_of(pod) == with_memory("2Gi", cpu="1")


@pytest.mark.parametrize("where", ["annotations", "labels"])
def test_a_pause_on_the_deployment_holds_but_a_replica_sets_copy_does_not(where):
    world = World(**TEMPLATE)
    world.vpa("InPlace")
    for kind, raw in ((kinds.DEPLOYMENT, world.deployment), (kinds.REPLICA_SET, world.replica_set)):
        raw["metadata"][where] = {keys.PAUSED: "true"}
        world.put(kind, raw)
    aim_at(world, CUT)
    assert world.reasons() == ["Paused"] * 2 and resources_of(world.admit()) == TEMPLATE
    world.deployment["metadata"][where] = {}
    world.put(kinds.DEPLOYMENT, world.deployment)
    assert world.reasons() == ["Resize"] * 2


def test_a_pending_resize_to_the_whole_size_is_not_taken_apart():
    world = cut({"cpu": "800m", "memory": "603Mi"}, replicas=1)
    world.recommend(objects.recommendation(TEMPLATE["requests"]))
    world.sync()
    assert sizes(world) == [TEMPLATE]

    planned = one_round(world)

    assert not planned.steps and not planned.finished
