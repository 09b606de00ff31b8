"""Planning each replica group once must change no plan."""

from dataclasses import replace
from random import Random

import pytest

from podfit.api import annotations as keys
from podfit.api.records.reading import last_change_of
from podfit.api.size import Size
from podfit.api.vpa import Flavor
from podfit.rules import planner
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.rollout import replica_groups, review
from tests.harness import objects
from tests.promises import driver
from tests.promises.life import live
from tests.unit.standard_cases import HOUR, NAMESPACE, WIDE, World

_AGES = (-30, 0, 5, 70, 700, 4000, 50_000, 200_000)
_ROOMS = (Size(450, None, 2**29), Size(9000, None, 2**34))


def with_copies(pod_set, now, random):
    """Copies of its pods that differ as replicas do: in name, node, times and budget."""

    def other(time):
        return time and random.choice([time, time + 1, int(now) - random.choice(_AGES)])

    pods, covered, rooms = list(pod_set.pods), dict(pod_set.covered), dict(pod_set.rooms)
    made_for_nodes, old_kubelets = random.random() < 0.15, random.random() < 0.05
    for index, pod in enumerate(pod_set.pods[:2] * 4):
        name, node = f"{random.choice('az')}{index}", f"node-{index}"
        if pod.name in covered and random.random() < 0.7:
            covered[name] = covered[pod.name]
        if (record := last_change_of(pod)) and random.random() < 0.4:
            dated = record.but(at=other(record.at)).encode()
            pod = pod._replace(annotations=pod.annotations | {keys.LAST_CHANGE: dated})
        if made_for_nodes:
            pod, rooms[node] = (
                pod._replace(placement=pod.placement._replace(key=node, node=node)),
                [random.choice(_ROOMS)],
            )
        if old_kubelets:
            pod = pod._replace(containers=tuple(each._replace(actual=None) for each in pod.containers))
        times = {field: other(getattr(pod, field)) for field in ("created", "started", "ready_changed")}
        resizers = pod.resizers._replace(resized_at=other(pod.resizers.resized_at))
        pods.append(pod._replace(name=name, uid=name, version=name, node=pod.node and node, resizers=resizers, **times))
    return replace(pod_set, pods=pods, covered=covered, rooms=rooms)


def shared_and_not(inputs, random, monkeypatch):
    cases = [(context, with_copies(pods, now, random), options, now) for context, pods, options, now in inputs]
    shared = [planner.plan(*each) for each in cases]
    monkeypatch.setattr(replica_groups, "_group_key", lambda inputs, state, pod, record, dated: pod.name)
    return shared, [planner.plan(*each) for each in cases]


@pytest.mark.parametrize("seed", range(1, 7))
def test_sharing_changes_no_plan(seed, monkeypatch):
    seen = []
    monkeypatch.setattr(driver, "plan", lambda *inputs: seen.append(inputs) or planner.plan(*inputs))
    live(seed, range(6), checks=())

    shared, apart = shared_and_not(seen[1:16:2], Random(seed), monkeypatch)
    assert shared and shared == apart


@pytest.mark.parametrize("ready", [True, False])
def test_nor_where_a_pods_own_times_decide(ready, monkeypatch):
    """A cut within the bounds is proven on an old pod, while a young one sits it out."""
    least, most = {"cpu": "1m", "memory": "1Mi"}, {"cpu": "9", "memory": "9Gi"}
    world = World(1, age=200_000).vpa("InPlace", {"cpu": "50m", "memory": "64Mi"}, lower=least, upper=most)
    for _ in range(2):
        world.settle()
        world.wait(700)
    world.run(world.new_pod(), age=4000, ready=ready)
    inputs = gather(world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web"), world.state, Options(), world.now)

    shared, apart = shared_and_not([(*inputs, Options(), world.now)] * 12, Random(1), monkeypatch)
    assert shared == apart


def test_a_pod_that_sat_out_a_trial_is_not_in_the_group_of_one_made_after_it(monkeypatch):
    world = World(1, age=200_000).vpa("InPlace", {"cpu": "50m", "memory": "64Mi"})
    for _ in range(2):
        world.settle()
        world.wait(200_000)
    before, after = (world.run(world.new_pod(), age=age)["metadata"]["name"] for age in (500_000, 100_000))
    for step in world.sync().steps:
        world.apply(step.pod)
    tracked, track_all = [], replica_groups.track_all
    monkeypatch.setattr(review, "track_all", lambda *inputs: tracked.extend(track_all(*inputs)) or tracked)
    world.plan()

    on_trial = {each.pod.name: each.on_trial for each in tracked}
    assert (on_trial[before], on_trial[after]) == (True, False)


def test_replicas_that_the_webhook_sized_at_different_times_are_decided_once(monkeypatch):
    world, decided, decide = World(0).vpa("InPlace"), [], planner.decide
    for _ in range(5):
        world.run(world.admit())
        world.wait(7)
    for _ in range(2):
        world.settle()
        world.wait(700)
    monkeypatch.setattr(planner, "decide", lambda assignment: decided.append(assignment) or decide(assignment))

    assert world.reasons() == ["OnTarget"] * 5
    assert len(decided) == 1


def test_a_group_that_is_too_young_is_looked_at_again_when_its_oldest_pod_is_not():
    world = World(0).vpa("InPlace", **WIDE)
    for age in (HOUR, 2 * HOUR):
        world.run(world.new_pod(), age=age)

    assert world.plan().look_again_at == world.now + 10 * HOUR


def test_the_pods_of_a_group_that_the_budget_holds_get_steps_of_their_own():
    restarts_for_memory = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    world = World(4, containers=[objects.container() | {"resizePolicy": restarts_for_memory}]).vpa("InPlace")
    for name, pod in world.pods.items():
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "190m"
        world.answer_resize(name, "PodResizePending", "Deferred")
    world.recommend(objects.recommendation({"cpu": "100m", "memory": "96Mi"}))

    steps = {step.pod: step.disruptive for step in world.plan().steps}
    assert steps == {"web-0": True, "web-1": True, "web-2": False, "web-3": False}
