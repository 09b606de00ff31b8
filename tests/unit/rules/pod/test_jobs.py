"""A Job's pod keeps its work."""

import pytest

from podfit.api import annotations as keys
from podfit.api.kinds import CRON_JOB, JOB
from podfit.api.records.reading import read_state
from tests.harness import objects
from tests.unit.standard_cases import World, resources_of, with_memory

RESTARTS = {"restart_on": ["cpu", "memory"]}


class Nightly(World):
    """A CronJob whose Job runs two pods of 100m and 1Gi."""

    def __init__(self, mode, target, annotations=None, **template):
        super().__init__(0, **with_memory("1Gi"), **template)
        pods = {"metadata": {"labels": {"app": "web"}}, "spec": objects.pod_spec(**self.template)}
        spec = {"jobTemplate": {"spec": {"template": pods}}}
        cron_job = self.put(CRON_JOB, objects.workload(CRON_JOB) | {"spec": spec})
        self.replica_set = self.owned(JOB, "web-1", cron_job)
        for _ in range(2):
            self.run(self.new_pod(), age=60)
        self.vpa(mode, target, of=cron_job, annotations=annotations)


@pytest.mark.parametrize("memory", ["512Mi", "2Gi"])
@pytest.mark.parametrize(
    ("mode", "template"), [("Recreate", {}), ("InPlaceOrRecreate", RESTARTS), ("InPlace", RESTARTS)]
)
def test_it_runs_to_its_end_and_the_next_run_gets_the_size(mode, template, memory):
    world = Nightly(mode, {"memory": memory}, **template)
    assert (world.plan().steps, world.reasons()) == ([], ["JobRunning"] * 2)
    assert resources_of(world.admit())["requests"]["memory"] == memory


def test_what_restarts_nothing_goes_on():
    world = Nightly("InPlaceOrRecreate", {"cpu": "50m", "memory": "512Mi"}, restart_on=["memory"])
    world.settle()
    assert (world.values("cpu"), world.values()) == (["50m"] * 2, ["1Gi"] * 2)


def test_a_resize_that_is_stuck_is_withdrawn_instead():
    world = Nightly("InPlaceOrRecreate", {"cpu": "50"})
    world.sync()
    world.answer_resize("web-0", "PodResizePending", "Infeasible")
    world.wait(600)
    assert [(each.action, each.reason) for each in world.plan().steps] == [("resize", "Withdraw")]


def test_a_kill_is_answered_all_the_same():
    world = Nightly("InPlace", {"memory": "1Gi"}, **RESTARTS)
    world.oom_kill("web-0", down=True)
    assert "Raise" in world.reasons()


@pytest.mark.parametrize("annotations", [{}, {keys.STAGES: "1,100%", keys.SOAK: "60s"}])
def test_it_holds_up_no_trial(annotations):
    world = Nightly("Recreate", {"memory": "512Mi"})
    world.settle()
    world.wait(5)
    world.run(world.admit())
    world.annotate_vpa(annotations)
    for _ in range(2):
        world.settle()
        world.wait(700)
    state = read_state(world.raw_vpa["metadata"]["annotations"][keys.STATE])
    assert (state.trial, [each.outcome for each in state.history]) == (None, ["Applied"])
    assert world.values() == ["1Gi", "1Gi", "512Mi"]


def test_it_keeps_a_boost_whose_end_would_restart_it():
    world = Nightly("Off", None, {keys.STARTUP_BOOST: "3x"}, **RESTARTS)
    world.run(world.admit())
    world.wait(60)
    assert (world.plan().steps, world.reasons()[2]) == ([], "JobRunning")


def test_growth_is_not_taken_back_with_a_restart():
    world = Nightly("InPlace", {"memory": "2Gi"}, **RESTARTS)
    world.settle()
    world.wait(5)
    world.run(world.admit())
    world.annotate_vpa({keys.STAGES: "1,100%"})
    world.settle()
    world.recommend(objects.recommendation({"memory": "1Gi"}))
    world.settle()
    assert (world.values()[2], world.reasons()[2]) == ("2Gi", "JobRunning")
