"""A start-up boost: given at creation, ended on time, and never taken for the pod's size."""

import json

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.boost import Boost, parse_boost
from podfit.api.constraints import Server
from podfit.api.records.reading import read_state
from podfit.api.size import Size
from podfit.api.times import format_time
from podfit.api.vpa import Flavor, Vpa
from podfit.rules.admission.preview import preview_new_pod
from podfit.rules.model.options import Options
from podfit.rules.pod.boost import is_left_behind, step_for_left_behind
from tests.harness import objects
from tests.unit.standard_cases import NAMESPACE, TEMPLATE, World, record_of, resized_by_hand, resources_of
from workflows.converter import decode, encode

MARK = keys.BOOSTED + "app"
MODES = ["Initial", "Recreate", "InPlace", "InPlaceOrRecreate"]


def boost(seconds=30, **cpu):
    kind = {"type": "Quantity"} if "quantity" in cpu else {"type": "Factor", "factor": 4}
    return {"startupBoost": {"cpu": kind | cpu | {"durationSeconds": seconds}}}


def cpu(pod, index=0):
    return tuple(resources_of(pod, index).get(side, {}).get("cpu") for side in ("requests", "limits"))


def started(mode="InPlace", *, ready=True, vpa=None, target=None, **template):
    """A single replica that the webhook has just boosted."""
    world = World(0, **template).vpa(mode, target or {"cpu": "150m"}, **{"spec": boost()} | (vpa or {}))
    world.replica_set["spec"]["replicas"] = 1
    world.put(kinds.REPLICA_SET, world.replica_set)
    return world, world.run(world.admit(), ready=ready)


def policy(name="app", **fields):
    return {"container_policies": [{"containerName": name, **fields}]}


@pytest.mark.parametrize(
    ("vpa", "options", "expected"),
    [
        ({"spec": boost()}, {}, ("600m", "1200m")),
        ({"spec": boost(quantity="1")}, {}, ("1150m", "2300m")),
        ({"spec": boost(), "mode": "Off"}, {}, ("400m", "800m")),
        ({"spec": boost(), "target": None}, {}, ("400m", "800m")),
        ({"spec": boost()}, {"max_allowed_cpu_boost": 500}, ("500m", "1")),
        ({"spec": boost()}, {"max_allowed_cpu_boost": 50}, ("150m", "300m")),
        ({"spec": boost(), **policy(maxAllowed={"cpu": "150m"})}, {}, ("600m", "1200m")),
        ({"spec": boost(), **policy(controlledResources=["memory"])}, {}, ("400m", "800m")),
        ({"spec": boost(), **policy(controlledValues="RequestsOnly")}, {}, ("199m", "200m")),
        ({"spec": boost(), **policy(**boost(factor=2))}, {}, ("300m", "600m")),
        ({"spec": boost(), **policy("*", **boost(factor=1))}, {}, ("150m", "300m")),
        ({"spec": boost(), **policy(mode="Off")}, {}, ("100m", "200m")),
        ({"annotations": {keys.STARTUP_BOOST: "2x for 1m"}}, {}, ("300m", "600m")),
        ({"annotations": {keys.STARTUP_BOOST: "+50m"}, "mode": "Off"}, {}, ("150m", "300m")),
        ({"annotations": {keys.STARTUP_BOOST: "2x"}, "spec": boost()}, {}, ("600m", "1200m")),
        ({"annotations": {keys.PAUSED: "true"}, "spec": boost()}, {}, ("100m", "200m")),
    ],
)
def test_what_a_new_pod_starts_with(vpa, options, expected):
    assert cpu(World().vpa(**vpa).admit(**options)) == expected


def test_the_original_is_saved_as_the_standard_does_and_a_second_review_agrees():
    world = World().vpa(spec=boost())
    pod = world.admit()
    assert json.loads(pod["metadata"]["annotations"][MARK]) == TEMPLATE
    assert record_of(pod)["to"]["app"]["requests"]["cpu"] == "150m"
    again = world.admit(pod)
    assert (cpu(again), again["metadata"]["annotations"][MARK]) == (cpu(pod), pod["metadata"]["annotations"][MARK])


@pytest.mark.parametrize(
    "vpa", [{"spec": boost(0)}, {"spec": boost(30), **policy(**boost(0, factor=1))}, policy(mode="Off")]
)
def test_what_a_vpa_asks_for_is_the_same_after_a_payload(vpa):
    """A batch is dropped if it differs from the VPA as read anew."""
    (read,) = World().vpa(**vpa).state.vpas[Flavor.STANDARD].values()
    assert decode(encode(read), Vpa).intent() == read.intent()


@pytest.mark.parametrize(("mode", "steady", "boosted"), [("InPlace", 150, 600), ("Off", 100, 400)])
def test_a_preview_tells_the_boost_from_the_size(mode, steady, boosted):
    world, _ = started(mode)
    preview = preview_new_pod(world.state.vpas[Flavor.STANDARD].values()[0], world.state, Options(), world.now)
    assert (preview.sizes["app"].cpu_request, preview.boosted["app"].cpu_request) == (steady, boosted)


def test_a_boost_leaves_the_pod_able_to_run_and_to_be_resized():
    def boosted(prepare, **template):
        world = World(**template).vpa(spec=boost(factor=100))
        prepare(world)
        return cpu(world.admit())[0]

    node = {"metadata": {"name": "n"}, "status": {"allocatable": {"cpu": "2", "memory": "8Gi"}}}
    assert boosted(lambda world: world.put(kinds.NODE, node, namespace="")) == "1900m"
    assert boosted(lambda world: world.limit_range(max={"cpu": "2"})) == "1"
    assert boosted(lambda world: world.quota({"requests.cpu": "1"}, {"requests.cpu": "200m"})) == "800m"
    assert boosted(lambda world: setattr(world.state, "server", Server("v1.32", 32, can_resize=False))) == "150m"
    assert cpu(World(requests={}, limits={}).vpa("Off", spec=boost(quantity="1")).admit()) == (None, None)


@pytest.mark.parametrize("mode", [*MODES, "Off"])
def test_it_ends_in_place_once_a_single_replica_has_been_ready_for_long_enough(mode):
    world, pod = started(mode)
    world.settle()
    decided = world.plan()
    assert (world.reasons(), decided.stay_open, cpu(pod)[0]) == (["Boosted"], True, "400m" if mode == "Off" else "600m")
    assert decided.look_again_at == world.state.pods.values()[0].created + 30
    world.wait(30)
    assert [(step.action, step.reason) for step in world.sync().steps] == [("resize", "EndBoost")]
    assert MARK in pod["metadata"]["annotations"] and world.reasons() == ["InProgress"]
    world.apply("web-0")
    world.settle()
    assert cpu(pod) == (("100m", "200m") if mode == "Off" else ("150m", "300m"))
    assert MARK not in pod["metadata"]["annotations"] and world.reasons() == ["Off" if mode == "Off" else "OnTarget"]
    state = read_state(world.raw_vpa["metadata"].get("annotations", {}).get(keys.STATE, "{}"))
    assert all(size.cpu_request <= 150 for size in state.proven.values()) and not state.floors


def test_it_ends_for_a_pod_that_never_gets_ready_or_whose_readiness_flaps():
    never, pod = started(ready=False)
    never.wait(899)
    assert never.reasons() == ["Boosted"]
    never.wait(1)
    never.settle()
    assert cpu(pod)[0] == "150m"

    flapping, pod = started()
    flapping.wait(930)
    flapping.edit(
        "web-0", conditions=[{"type": "Ready", "status": "True", "lastTransitionTime": format_time(flapping.now)}]
    )
    assert flapping.reasons() == ["EndBoost"]


def test_each_container_ends_at_its_own_time():
    world, pod = started(vpa=policy("slow", **boost(300)), containers=[objects.container(), objects.container("slow")])
    for seconds, expected in ((30, ["150m", "400m"]), (270, ["150m", "100m"])):
        world.wait(seconds)
        world.settle()
        assert [cpu(pod, index)[0] for index in (0, 1)] == expected
    assert not any(key.startswith(keys.BOOSTED) for key in pod["metadata"]["annotations"])


@pytest.mark.parametrize("mode", MODES)
def test_a_target_that_moves_meanwhile_waits_and_is_then_reached_without_an_eviction(mode):
    world, _ = started(mode)
    world.recommend(objects.recommendation({"cpu": "250m"}))
    assert not world.plan(min_replicas=1).steps
    world.wait(30)
    world.settle(min_replicas=1)
    assert world.values("cpu") == ["250m"] and len(world.pods) == 1


def test_a_resize_that_is_lost_is_made_again():
    world, pod = started()
    world.recommend(objects.recommendation({"cpu": "250m"}))
    world.wait(30)
    (step,) = world.plan().steps
    world.edit("web-0", "metadata", annotations=pod["metadata"]["annotations"] | step.annotations)
    assert world.plan().steps[0].containers == step.containers


def test_an_oom_kill_is_answered_and_the_boost_stays():
    world, pod = started(ready=False)
    world.oom_kill("web-0")
    world.settle()
    assert (cpu(pod), world.values(side="limits")) == (("600m", "1200m"), ["228Mi"])


def test_a_cut_is_neither_proven_nor_blamed_while_a_boost_hides_it():
    world, _ = started(vpa={"spec": boost(800)}, target={"cpu": "50m"})
    world.settle()
    world.pods["web-0"]["status"]["containerStatuses"][0]["restartCount"] = 3
    world.restart("web-0")
    world.wait(700)
    world.settle()
    state = read_state(world.raw_vpa["metadata"]["annotations"][keys.STATE])
    assert (state.proven["app"].cpu_request, state.floors, state.trial.since) == (100, [], None)


def test_an_end_that_restarts_ignores_min_replicas_and_obeys_the_budget():
    world, _ = started(restart_on=["cpu"])
    world.wait(30)
    assert [step.disruptive for step in world.plan().steps] == [True]

    world = World(4, restart_on=["cpu"]).vpa("Off", spec=boost(0))
    for name in list(world.pods):
        world.state.pods.put((NAMESPACE, name), None)
        world.run(world.admit())
    assert len(world.sync().steps) == 2 and not world.plan().steps
    world.settle()


def test_a_pause_and_a_person_win():
    world, pod = started()
    world.wait(30)
    world.annotate_vpa({keys.PAUSED: "true"})
    assert not world.plan().steps
    world.annotate_vpa({keys.PAUSED: "false"})
    resized_by_hand(pod, {"requests": {"cpu": "900m"}}, world.now)
    world.apply("web-0")
    world.settle()
    assert cpu(pod)[0] == "900m" and MARK not in pod["metadata"]["annotations"] and world.reasons() == ["ManualHold"]


def arriving(world, annotations):
    sizes = {"requests": {"cpu": "1", "memory": "64Mi"}, "limits": {"cpu": "2", "memory": "128Mi"}}
    return world.new_pod(annotations=annotations, **sizes)


@pytest.mark.parametrize("key", [MARK, keys.BOOSTED_POD])
@pytest.mark.parametrize("saved", [json.dumps(TEMPLATE), "", "[1]"])
def test_the_standard_webhooks_boost_lasts_its_time(key, saved):
    world = World(0).vpa("InPlace", {"cpu": "150m"}, spec=boost())
    pod = world.run(arriving(world, {key: saved}))
    world.settle()
    assert cpu(pod) == ("1", "2")
    world.wait(30)
    world.settle()
    assert cpu(pod) == ("150m", "300m") and key not in pod["metadata"]["annotations"]


def test_an_operators_boost_is_left_to_it():
    saved = json.dumps({"initCPURequests": {"app": "100m"}, "initCPULimits": {"app": "200m"}})
    world = World(0).vpa("InPlace", spec=boost())
    pod = world.run(world.admit(arriving(world, {keys.OPERATOR_BOOST: saved})))
    world.wait(5000)
    world.settle()
    assert (cpu(pod), world.values(), world.reasons()) == (("1", "2"), ["96Mi"], ["Boosted"])


def test_a_vpa_that_is_off_ends_no_boost_of_the_vpa_that_acts():
    world, _ = started()
    world.vpa("Off", name="report", age=99999)
    assert not world.plan("report").steps


def test_a_boost_whose_vpa_is_deleted_is_ended():
    world, _ = started()
    world.state.vpas[Flavor.STANDARD].put((NAMESPACE, "web"), None)
    (pod,) = world.state.pods.values()
    assert is_left_behind(pod, "web", world.state, Options()) and not is_left_behind(pod, "x", world.state, Options())
    step = step_for_left_behind(pod)
    assert (step.containers[0].size, step.annotations) == (Size(150, 300), {MARK: None})
    world.vpa("InPlace", name="heir")
    assert not is_left_behind(pod, "web", world.state, Options())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3x", Boost(3)),
        (" 2x for 1m30s ", Boost(2, 0, 90)),
        ("+500m for 30s", Boost(1, 500, 30)),
        ("+1.5", Boost(1, 1500)),
    ],
)
def test_the_annotation(text, expected):
    assert parse_boost(text) == expected


@pytest.mark.parametrize("text", ["3", "0x", "1.5x", "+1Gi", "+1.2.3", "2x for ever", ""])
def test_an_annotation_that_is_no_boost_holds_the_vpa(text):
    decided = World().vpa(annotations={keys.STARTUP_BOOST: text}).plan()
    assert decided.hold == "InvalidAnnotation" and keys.STARTUP_BOOST in decided.hold_detail
