"""What a blocked VPA asks of Temporal, and which changes go to the front."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.records.reading import read_state
from podfit.api.records.state import Refused
from podfit.api.vpa import Flavor
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.planner import plan
from tests.unit.standard_cases import NAMESPACE, World
from workers.bridge.controller import QUOTA_ROOM
from workers.bridge.vpa_controller import may_be_harmed
from workers.bridge.vpa_request import request_for


def request(world):
    context, pods = gather(world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web"), world.state, Options(), world.now)
    decided = plan(context, pods, Options(), world.now)
    return request_for(context, pods, decided, world.state, Options(), world.now, dry_run=False)


def test_a_week_behind_a_disruption_budget_needs_no_pass_after_the_first():
    world = World(50, age=3600).vpa("Recreate")
    status = {"disruptionsAllowed": 0, "expectedPods": 50, "desiredHealthy": 50, "currentHealthy": 50}
    world.put(kinds.DISRUPTION_BUDGET, {"metadata": {"name": "web"}, "spec": {"selector": {}}, "status": status})
    assert not request(world).pods
    assert world.settle() == ["PodDisruptionBudget"]
    for _ in range(28):
        world.wait(6 * 3600)
        assert request(world) is None


@pytest.mark.parametrize(("hard", "has_room"), [("200m", False), ("249m", False), ("250m", True)])
def test_a_refused_resize_is_new_again_once_the_quota_has_room_for_one_pod(hard, has_room):
    world = World().vpa("InPlace")
    world.quota({"requests.cpu": hard}, {"requests.cpu": "200m"})
    assert QUOTA_ROOM not in request(world).work
    refused = read_state(world.plan().state).but(refused=Refused(reason="Forbidden", detail="exceeded quota"))
    world.annotate_vpa({keys.STATE: refused.encode()})
    assert (QUOTA_ROOM in request(world).work) == has_room


@pytest.mark.parametrize("changed", [False, True])
def test_a_kill_is_always_urgent_and_unreadiness_only_after_a_change(changed):
    world = World().vpa("InPlace")
    if changed:
        world.settle()

    def is_urgent(event):
        before = world.state.pods.get(NAMESPACE, "web-0")
        event()
        return may_be_harmed(before, world.state.pods.get(NAMESPACE, "web-0"))

    assert is_urgent(lambda: world.edit("web-0", conditions=[{"type": "Ready", "status": "False"}])) == changed
    assert not is_urgent(lambda: world.edit("web-0", conditions=[{"type": "Ready", "status": "True"}]))
    assert is_urgent(lambda: world.oom_kill("web-0"))


def test_a_pod_that_turns_unready_as_it_is_deleted_is_not_urgent():
    world = World().vpa("InPlace")
    world.settle()
    pod = world.state.pods.get(NAMESPACE, "web-0")
    assert may_be_harmed(pod, pod._replace(ready=False))
    assert not may_be_harmed(pod, pod._replace(ready=False, terminating=True))
