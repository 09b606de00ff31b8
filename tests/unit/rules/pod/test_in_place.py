"""Following a resize, and what each in-place mode does when it fails."""

import pytest

from podfit.api import annotations as keys
from podfit.api.constraints import Server
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.steps import refused_record
from tests.harness.objects import recommendation
from tests.unit.standard_cases import HOUR, TEMPLATE, World, resources_of

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"


def resizing(mode, **update_policy):
    world = World(1).vpa(mode, update_policy={"minReplicas": 1} | update_policy)
    world.sync()
    world.wait(1)
    return world


def test_a_resize_is_done_only_when_the_status_shows_it():
    world = resizing("InPlaceOrRecreate")
    assert world.reasons() == ["InProgress"]
    assert world.recommend(recommendation({"cpu": "1"})).plan().steps == [], "none is sent on top of it"
    world.apply("web-0")
    assert world.reasons() == ["Resize"]


@pytest.mark.parametrize(
    ("kind", "reason", "waited", "evicting", "in_place"),
    [
        (PENDING, "Infeasible", 0, "Evict", "Withdraw"),
        (PENDING, "Unheard", 300, "Withdraw", "Withdraw"),
        (PENDING, "Deferred", 299, "Deferred", "Deferred"),
        (PENDING, "Deferred", 300, "Evict", "Withdraw"),
        (IN_PROGRESS, "Error", 0, "Evict", "Error"),
        (IN_PROGRESS, "Error", 300, "Evict", "Withdraw"),
        (IN_PROGRESS, "", HOUR - 1, "InProgress", "InProgress"),
        (IN_PROGRESS, "", HOUR, "Evict", "Withdraw"),
    ],
)
def test_what_follows_each_answer_of_the_kubelet(kind, reason, waited, evicting, in_place):
    for mode, expected in (("InPlaceOrRecreate", evicting), ("InPlace", in_place)):
        world = resizing(mode)
        world.answer_resize("web-0", kind, reason)
        world.wait(waited)
        assert world.reasons() == [expected]


def test_a_later_resize_has_its_own_clock():
    world = resizing("InPlaceOrRecreate")
    world.answer_resize("web-0", PENDING, "Deferred")
    world.wait(200)
    world.apply("web-0")
    world.wait(HOUR)
    world.recommend(recommendation({"cpu": "1"})).sync()
    world.answer_resize("web-0", PENDING, "Deferred")
    assert world.reasons() == ["Deferred"]


@pytest.mark.parametrize(
    "policy",
    [
        {"minReplicas": 2},
        {"evictionRequirements": [{"resources": ["cpu"], "changeRequirement": "TargetLowerThanRequests"}]},
    ],
)
def test_a_fall_back_that_may_not_evict_withdraws(policy):
    world = resizing("InPlaceOrRecreate", **policy)
    world.answer_resize("web-0", PENDING, "Infeasible")
    assert world.reasons() == ["Withdraw"]


def test_an_infeasible_size_is_remembered_on_the_pod_until_a_target_is_lower():
    world = resizing("InPlace")
    world.answer_resize("web-0", PENDING, "Infeasible")
    world.sync()
    world.apply("web-0")
    world.wait(100 * HOUR)
    assert (resources_of(world.pods["web-0"]), world.reasons()) == (TEMPLATE, ["Infeasible"])
    assert world.recommend(recommendation({"cpu": "1", "memory": "96Mi"})).reasons() == ["Infeasible"]
    assert world.recommend(recommendation({"cpu": "120m", "memory": "96Mi"})).reasons() == ["Resize"]


def test_an_error_is_not_remembered_as_infeasible():
    world = resizing("InPlace")
    world.answer_resize("web-0", IN_PROGRESS, "Error")
    world.wait(300)
    world.sync()
    world.apply("web-0")
    assert world.reasons() == ["Error"]
    world.wait(HOUR)
    assert world.reasons() == ["Resize"]


@pytest.mark.parametrize(
    ("mode", "refusal", "reason"),
    [
        ("InPlaceOrRecreate", Reason.INFEASIBLE, "Evict"),
        ("InPlaceOrRecreate", Reason.REFUSED, "Resize"),
        ("InPlaceOrRecreate", Reason.FORBIDDEN, "Resize"),
        ("InPlace", Reason.INFEASIBLE, "Infeasible"),
    ],
)
def test_what_follows_a_refusal_by_the_api_server(mode, refusal, reason):
    world = World().vpa(mode)
    record = refused_record(world.plan().steps[0], refusal, "no")
    world.edit("web-0", "metadata", annotations={keys.LAST_CHANGE: record})
    assert world.reasons()[0] == reason


@pytest.mark.parametrize(("mode", "evicts"), [("InPlaceOrRecreate", True), ("InPlace", False)])
def test_what_cannot_be_resized_is_explained_before_any_eviction(mode, evicts):
    best_effort, old = World(requests=None, limits=None).vpa(mode), World().vpa(mode)
    old.state.server = Server("v1.32.3", 32, can_resize=False)
    for world, reason in ((best_effort, "QoSClassChange"), (old, "InPlaceResizeUnsupported")):
        assert [notice.reason for notice in world.plan().notices] == [reason]
        assert world.reasons() == (["Evict", "DisruptionBudget"] if evicts else [reason] * 2)
