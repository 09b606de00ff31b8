"""A later webhook changes a pod, and the API server calls podfit's again."""

import copy

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.pod import summarize_pod
from podfit.rules.admission.patch import note_patch, noted_sizes, pod_patch
from podfit.rules.admission.replacements import Place, Replacements
from podfit.rules.admission.second_call import admit_again
from podfit.rules.model.options import Options
from tests.harness import objects
from tests.unit.standard_cases import NAMESPACE, SIZED, TARGET, TEMPLATE, World, apply_patch, record_of, resources_of

PROXY = objects.recommendation({"cpu": "20m", "memory": "32Mi"}) | {"containerName": "proxy"}
STAGED = {keys.STAGES: "1,100%"}
BOOST = {keys.STARTUP_BOOST: "3x"}


def meshed(mode="Recreate", annotations=None, replicas=0, **template):
    world = World(replicas, **template).vpa(mode, annotations=dict(annotations or {}))
    return world.recommend(objects.recommendation(TARGET), PROXY)


def call(world, raw):
    pod, own = summarize_pod(raw), noted_sizes(raw)
    admission = world.admission(raw) if own is None else admit_again(pod, own, world.state, Options(), world.now)
    if admission.place:
        world.places.take(admission.place)
    return apply_patch(raw, [*pod_patch(raw, pod, admission), *note_patch(raw, pod, admission)])


def injected(raw, group="containers"):
    raw, native = copy.deepcopy(raw), {"restartPolicy": "Always"} if group == "initContainers" else {}
    raw["spec"].setdefault(group, []).append(copy.deepcopy(objects.container("proxy", **native)))
    return raw


def stored(raw):
    return {key: value for key, value in raw.items() if key != "status"}


@pytest.mark.parametrize("group", ["containers", "initContainers"])
@pytest.mark.parametrize(
    ("mode", "annotations"),
    [
        ("Recreate", {}),
        ("Recreate", {keys.MAX_STEP: "10%"}),
        ("Recreate", BOOST),
        ("Recreate", BOOST | {keys.MAX_STEP: "10%"}),
        ("Off", BOOST),
        ("Recreate", {keys.PAUSED: "true"}),
    ],
)
def test_two_calls_give_what_one_would_after_the_injection(mode, annotations, group):
    world = meshed(mode, annotations, limits={"cpu": "333m", "memory": "100Mi"})
    at_once, first = call(world, injected(world.new_pod(), group)), call(world, world.new_pod())
    assert call(world, first) == first
    second = call(world, injected(first, group))
    assert stored(second) == stored(at_once)
    assert call(world, second) == second


@pytest.mark.parametrize(
    ("other_cache", "proxy_cpu"),
    [
        (lambda world: world.recommend(objects.recommendation({"cpu": "1"}), PROXY), "20m"),
        (lambda world: world.annotate_vpa({keys.PAUSED: "true"}), "100m"),
        (lambda world: world.state.store(kinds.STANDARD_VPA).put((NAMESPACE, "web"), None), "100m"),
    ],
)
def test_a_replica_with_another_cache_and_clock_keeps_the_first_answer(other_cache, proxy_cpu):
    world = meshed()
    first = call(world, world.new_pod())
    other_cache(world)
    world.wait(3)
    second = call(world, injected(first))
    assert (resources_of(second), resources_of(second, 1)["requests"]["cpu"]) == (SIZED, proxy_cpu)
    before, after = record_of(first), record_of(second)
    assert after["at"] == before["at"]
    assert [after[part]["app"] for part in ("to", "proven", "origin")] == [SIZED, TEMPLATE, TEMPLATE]
    assert ("proxy" in second["metadata"]["annotations"][keys.OBSERVED_CONTAINERS]) == (proxy_cpu == "20m")


@pytest.mark.parametrize("same_replica", [True, False])
def test_a_second_call_neither_takes_nor_loses_a_place(same_replica):
    world = meshed(annotations=STAGED, replicas=3, containers=[objects.container(), objects.container("proxy")])
    world.sync()
    canary, other = (call(world, world.new_pod(containers=[objects.container()])) for _ in range(2))
    world.places = world.places if same_replica else Replacements()
    canary, other = call(world, injected(canary)), call(world, injected(other))
    assert (resources_of(canary), resources_of(canary, 1)["requests"]["cpu"]) == (SIZED, "20m")
    assert (resources_of(other), resources_of(other, 1)) == (TEMPLATE, TEMPLATE)
    assert (record_of(canary)["replacement"], record_of(other).get("replacement")) == (True, None)
    assert len(world.places.taken(world.now)) == same_replica


def test_a_copy_that_is_made_at_once_is_no_second_call():
    world = meshed(annotations=STAGED, replicas=3)
    world.sync()
    copied = call(world, stored(call(world, world.new_pod())))
    assert (resources_of(copied)["requests"], record_of(copied).get("replacement")) == (TEMPLATE["requests"], None)


@pytest.mark.parametrize("template", [{}, {"requests": None, "limits": None}])
def test_sizes_that_the_injection_makes_inadmissible_are_taken_back(template):
    world = meshed(**template).recommend(objects.recommendation(TARGET))
    world.quota({"cpu": "220m"}, {"cpu": "0"})
    first = call(world, world.new_pod())
    second = call(world, injected(first))
    assert resources_of(first)["requests"] == TARGET
    assert summarize_pod(second).sizes == summarize_pod(injected(world.new_pod())).sizes
    assert second["metadata"]["annotations"] == {keys.OBSERVED_CONTAINERS: "app, proxy"}


@pytest.mark.parametrize(
    "status", [None, {}, {"message": "The node was low on memory"}, {"message": "podfit has sized this pod from [1"}]
)
def test_no_other_status_is_taken_for_a_note(status):
    assert noted_sizes({"status": status}) is None


@pytest.mark.parametrize(
    ("own", "learnt", "counted"),
    [([100], [100], 1), ([100], [100, 100], 2), ([100], [101], 2), ([], [80], 0), ([], [500], 0)],
)
def test_the_places_of_two_replicas_count_once_each_and_not_for_long(own, learnt, counted):
    places = Replacements()
    for at in own:
        places.take(Place("round", at))
    places.learn(Place("round", at) for at in learnt)
    assert len(places.taken(102)) == counted
