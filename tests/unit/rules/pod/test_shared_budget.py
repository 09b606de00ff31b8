"""One PodDisruptionBudget is one budget, whichever VPAs use it."""

import pytest

from podfit.api import kinds
from podfit.api.constraints import DisruptionBudget
from podfit.rules.pod.budget import without_room
from tests.harness import objects
from tests.unit.standard_cases import World, resources_of, with_memory


class Shared(World):
    """The budget has room for one of `web-0` and `web-1`, and of `web-2` and `web-3`, which are another workload's."""

    def __init__(self, mode="InPlace", selector=None):
        super().__init__(restart_on=["memory"], **with_memory("1Gi"))
        api = self.put(kinds.STATEFUL_SET, objects.workload(kinds.STATEFUL_SET, "api", replicas=2))
        for _ in range(2):
            self.run(self.new_pod(labels={"app": "api"}, owner=api))
        status = {"disruptionsAllowed": 1, "expectedPods": 4, "currentHealthy": 4, "desiredHealthy": 3}
        budget = {"metadata": {"name": "all"}, "spec": {"selector": selector or {}}, "status": status}
        self.put(kinds.DISRUPTION_BUDGET, budget)
        self.vpa(mode, {"memory": "2Gi"})

    def resize(self, name):
        resources_of(self.pods[name])["limits"]["memory"] = "3Gi"
        self.edit(name)


@pytest.mark.parametrize("mode", ["InPlace", "Recreate"])
def test_another_workloads_restart_that_is_still_to_come_takes_the_room(mode):
    world = Shared(mode)
    world.resize("web-2")
    decided = world.plan()
    assert (decided.steps, world.reasons()) == ([], ["PodDisruptionBudget"] * 2)
    assert decided.look_again_at == world.now + 5
    world.apply("web-2")
    assert [each.budgets for each in world.plan().steps] == [("all",)]


def test_another_workloads_pod_that_is_down_counts_before_the_budgets_status_shows_it():
    world = Shared()
    world.edit("web-2", conditions=[{"type": "Ready", "status": "False"}])
    assert world.reasons() == ["PodDisruptionBudget"] * 2


def test_a_pod_that_the_budget_does_not_select_takes_no_room():
    world = Shared(selector={"matchLabels": {"app": "web"}})
    world.resize("web-2")
    assert len(world.plan().steps) == 1


@pytest.mark.parametrize(
    ("room", "restarting", "claimed", "wanted", "refused"),
    [
        (1, "", "", "01", "1"),
        (1, "", "2", "0", "0"),
        (1, "2", "", "0", "0"),
        (2, "", "2", "01", "1"),
        (2, "2", "2", "0", ""),
        (1, "", "1", "01", "0"),
    ],
)
def test_a_claimed_pod_counts_once_before_and_after_its_resize(room, restarting, claimed, wanted, refused):
    world = Shared()
    for number in restarting:
        world.resize(f"web-{number}")

    def uids(numbers):
        return [world.pods[f"web-{number}"]["metadata"]["uid"] for number in numbers]

    budget = DisruptionBudget("all", "", room, room, spares_unready=False)
    assert without_room(budget, world.state.pods.values(), set(uids(claimed)), uids(wanted)) == uids(refused)
