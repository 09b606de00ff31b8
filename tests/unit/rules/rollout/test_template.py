"""The template is a way back at any time, and harm that was seen is kept."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.pod import summarize_pod
from podfit.api.records.reading import read_state
from podfit.api.records.state import Outcome
from podfit.api.times import format_time
from podfit.api.vpa import Flavor
from podfit.rules.model.context import gather, pod_set
from podfit.rules.model.options import Options
from podfit.rules.planner import remember_harm
from podfit.rules.rollout.undo import undo
from tests.harness.objects import recommendation
from tests.unit.labelled import NAME, Labelled
from tests.unit.standard_cases import HOUR, WIDE, World, record_of, resources_of, with_memory
from workers.bridge.harm_keeper import last_seen_harmed

DAY = 24 * HOUR
GUARANTEED = {side: {"cpu": "400m", "memory": "512Mi"} for side in ("requests", "limits")}
APART = {"requests": {"cpu": "400m", "memory": "2Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}}
either_vpa = pytest.mark.parametrize("generated", [True, False], ids=["generated", "written"])


def cut_to_560(generated=True, replicas=2):
    world = Labelled(replicas, {"memory": "560Mi"}, generated=generated, **with_memory("2Gi")).prove()
    assert world.values() == ["560Mi"] * replicas
    world.wait(3 * DAY)
    return world


def cut_to_115m(replicas=2):
    return Labelled(replicas, {"cpu": "115m"}, **GUARANTEED).prove()


@either_vpa
@pytest.mark.parametrize("image", ["app:1", "app:2"])
def test_one_kill_at_a_proven_size_brings_the_template_back_and_a_recommender_s_bump_does_not_undo_that(
    generated, image
):
    world = cut_to_560(generated)
    world.release(image=image)
    assert world.kill_while_under(world.replace("web-0"), 1800) == 1
    world.recommend(recommendation({"memory": "772Mi"})).prove()
    assert [*world.values(), resources_of(world.admit())["limits"]["memory"]] == ["2Gi"] * 3
    last = world.remembered.history[-1]
    assert last.outcome is Outcome.ROLLED_BACK and "killed at 560Mi; podfit cut it from 2Gi at 08:" in last.why


def test_a_kill_in_the_second_step_of_a_cut_goes_back_to_the_template_and_not_to_the_first():
    world = Labelled(1, {"memory": "560Mi"}, **with_memory("2Gi"))
    while world.values() != ["560Mi"]:
        world.wait(601)
        world.settle()
    assert (world.kill_while_under("web-0", 1800), world.values()) == (1, ["2Gi"])


def test_a_kill_at_a_limit_that_podfit_left_alone_is_not_put_down_to_it():
    world = Labelled(1, {"memory": "560Mi"}, **APART).prove()
    assert world.kill_while_under("web-0", 4500) == 1
    assert (world.values(), world.values(side="limits")) == (["2Gi"], ["4916Mi"])
    assert world.remembered.history[-1].why.endswith("OOM-killed at 4Gi; podfit had not cut it")


def test_a_new_image_is_watched_as_a_cut_is_and_then_trusted():
    for image, after, gets in (("app:2", 0, "2Gi"), ("app:2", 1300, "560Mi"), ("app:1", 0, "560Mi")):
        world = cut_to_560()
        world.release(image=image)
        world.settle()
        name = world.replace("web-0")
        world.replace("web-1")
        world.settle()
        if after:
            world.prove()
            name = world.replace(name)
        world.crash(name)
        world.settle()
        assert world.values() == [gets] * 2, (image, after)


def test_a_failed_start_brings_the_template_s_cpu_back():
    world = cut_to_115m()
    name = world.replace("web-0", ready=False)
    world.crash(name)
    assert "RolledBack" in world.settle()
    assert [*world.sizes(), resources_of(world.admit())] == [GUARANTEED] * 3
    assert "failed to start; cpu was 115m, and podfit cut it from 400m at" in world.remembered.history[-1].why


def test_after_its_floor_such_a_container_is_cut_again_but_only_once_it_has_started():
    world = cut_to_115m()
    world.crash(name := world.replace("web-0", ready=False))
    world.settle()
    world.replace(name)
    world.wait(8 * DAY)
    assert world.prove().values("cpu") == ["115m"] * 2
    name = world.replace("web-1", ready=False)
    world.settle()
    assert (world.values("cpu"), world.reasons()[-1]) == (["115m", "400m"], "SlowStart")
    world.edit(name, conditions=[{"type": "Ready", "status": "True", "lastTransitionTime": format_time(world.now)}])
    assert world.prove().values("cpu") == ["115m"] * 2


def test_a_start_that_never_ends_does_too():
    world = cut_to_115m()
    world.replace("web-0", ready=False)
    world.settle()
    assert (world.values("cpu"), world.plan().look_again_at) == (["115m"] * 2, world.now + 180)
    world.wait(180)
    world.settle()
    assert world.values("cpu") == ["400m"] * 2


def test_one_failed_start_among_many_pods_is_harm_only_once_it_is_a_loop():
    world = cut_to_115m(40)
    name, cpus = world.replace("web-0", ready=False), []
    for _ in range(3):
        world.crash(name)
        world.settle()
        cpus += set(world.values("cpu"))
    assert cpus == ["115m", "115m", "400m"]


def test_a_crash_loop_takes_back_what_may_have_caused_it_and_a_stray_restart_nothing():
    world, sizes = Labelled(1, {"cpu": "200m", "memory": "560Mi"}, **APART).prove(), []
    for _ in range(3):
        world.crash("web-0")
        world.settle()
        sizes.append((*world.values("cpu"), *world.values()))
    assert sizes == [("200m", "560Mi"), ("200m", "560Mi"), ("400m", "560Mi")]


def test_an_eviction_for_memory_brings_the_template_s_request_back():
    world = Labelled(2, {"cpu": "200m", "memory": "560Mi"}, **APART).prove()
    world.edit("web-0", phase="Failed", reason="Evicted", message="The node was low on resource: memory.")
    world.settle()
    assert (world.values("cpu"), world.values()) == (["200m"], ["2Gi"])


def test_raises_do_not_push_the_cut_out_of_the_history():
    world = cut_to_560(replicas=1)
    assert world.kill_while_under("web-0", 8192) == 9
    outcomes = [each.outcome for each in world.remembered.history]
    assert outcomes == [Outcome.APPLIED, Outcome.ROLLED_BACK, *[Outcome.RAISED] * 6]


def test_a_kill_while_paused_is_answered_after_its_pod_is_gone():
    world = cut_to_560()
    world.annotate_vpa({keys.PAUSED: "true"})
    world.oom_kill("web-0")
    world.settle()
    assert world.values() == ["560Mi"] * 2
    world.state.pods.put(("shop", "web-0"), None)
    world.annotate_vpa({keys.PAUSED: "false"})
    world.settle()
    assert world.values() == ["2Gi"]


def test_a_kill_that_no_pass_saw_is_stored_from_the_deleted_pod_once():
    world = cut_to_560()
    world.oom_kill("web-0")
    gone = summarize_pod(world.pods["web-0"])
    world.state.pods.put(("shop", "web-0"), None)

    def remembered():
        vpa = world.state.vpas[Flavor.STANDARD].get("shop", NAME)
        context, pods = gather(vpa, world.state, Options(), world.now)
        return remember_harm(context, pod_set(vpa, [*pods.pods, gone], world.state), Options(), world.now)

    assert last_seen_harmed(gone, None, Options(), world.now) and not last_seen_harmed(gone, gone, Options(), world.now)
    assert not last_seen_harmed(summarize_pod(world.pods["web-1"]), None, Options(), world.now)
    world.annotate_vpa({keys.STATE: remembered()})
    assert remembered() is None
    world.settle()
    assert world.values() == ["2Gi"]


def replaced_after_a_kill_that_only_the_webhook_saw(world, name):
    world.oom_kill(name)
    successor = world.admit()
    world.state.pods.put(("shop", name), None)
    return world.run(successor)["metadata"]["name"]


@pytest.mark.parametrize("mode", ["Recreate", "InPlace"])
def test_a_kill_that_only_the_webhook_saw_sets_a_floor(mode):
    world = World(2, age=DAY, **with_memory("2Gi")).vpa(mode, {"memory": "560Mi"})
    world.settle()
    assert world.values() == ["560Mi"] * 2
    world.wait(30)
    successor = replaced_after_a_kill_that_only_the_webhook_saw(world, min(p.name for p in world.state.pods.values()))

    assert "RolledBack" in world.settle()
    world.wait(DAY)
    world.settle()

    assert world.values() == ["2Gi"] * 2 and world.state.pods.get("shop", successor).live
    history = read_state(world.raw_vpa["metadata"]["annotations"][keys.STATE]).history
    (change,) = (each for each in history if each.outcome is Outcome.ROLLED_BACK)
    assert "OOM-killed at 560Mi" in change.why
    assert (change.before["app"].memory_limit, change.to["app"].memory_limit) == (2 * 2**30, 560 * 2**20)


def test_the_webhook_hands_a_kill_on_from_pod_to_pod_until_it_is_stored():
    world = cut_to_560()
    second = replaced_after_a_kill_that_only_the_webhook_saw(world, "web-0")
    third = world.admit()
    world.state.pods.put(("shop", second), None)
    world.run(third)

    world.settle()

    assert world.values() == ["2Gi"] * 2
    assert "floors" not in record_of(world.admit())


@pytest.mark.parametrize("end", ["expires", "is lifted"])
def test_a_floor_from_the_webhook_ends_like_any_other(end):
    world = cut_to_560()
    replaced_after_a_kill_that_only_the_webhook_saw(world, "web-0")
    world.settle()

    if end == "expires":
        world.wait(8 * DAY)
    else:
        world.annotate_vpa({keys.STATE: world.remembered.forced(world.now).encode()})

    assert world.prove().values() == ["560Mi"] * 2


def test_kills_that_only_the_bridge_saw_before_a_late_raise_are_not_blamed_on_it():
    world = Labelled(1, {"memory": "500Mi"}, generated=False, **with_memory("500Mi")).prove()
    world.oom_kill("web-0", down=True)
    world.sync()
    for _ in range(2):
        world.wait(10)
        world.oom_kill("web-0", after=1, down=True)
    pending = summarize_pod(world.pods["web-0"])
    world.apply("web-0")

    assert last_seen_harmed(pending, summarize_pod(world.pods["web-0"]), Options(), world.now) is pending
    vpa = world.state.vpas[Flavor.STANDARD].get("shop", NAME)
    context, _ = gather(vpa, world.state, Options(), world.now)
    world.annotate_vpa({keys.STATE: remember_harm(context, pod_set(vpa, [pending], world.state), Options(), world.now)})
    world.settle()

    assert [each.too_little.memory_limit for each in world.remembered.floors] == [500 * 2**20]


@pytest.mark.parametrize(("took", "harmed"), [(20, False), (200, True)])
def test_a_pod_whose_start_a_broken_watch_hid_is_judged_by_how_long_it_took(took, harmed):
    world = cut_to_115m()
    starting = summarize_pod(world.pods[world.replace("web-0", ready=False)])
    ready = starting._replace(ready=True, ready_changed=world.now + took)
    assert bool(last_seen_harmed(starting, ready, Options(), world.now + HOUR)) is harmed


def test_an_undo_does_not_shrink_pods_that_a_restart_has_brought_back_larger():
    world = cut_to_560()
    world.annotate_vpa({keys.PAUSED: "true", keys.STATE: undo(world.remembered, world.now, DAY).encode()})
    world.replace("web-0")
    world.annotate_vpa({keys.PAUSED: "false"})
    world.prove()
    assert world.values() == ["1Gi", "2Gi"]


@pytest.mark.parametrize(("peak", "gets"), [(None, "512Mi"), ({"memory": "600Mi"}, "700Mi")])
def test_an_undo_takes_growth_back_only_if_the_pod_has_not_used_it(peak, gets):
    world = Labelled(1, {"memory": "700Mi"}, peak=peak, **with_memory("512Mi")).prove()
    world.annotate_vpa({keys.STATE: undo(world.remembered, world.now, DAY).encode()})
    assert world.prove().values() == [gets]


def test_a_raise_of_a_weekly_job_s_template_stands_until_a_run_has_had_it():
    world = Labelled(0, {"memory": "1Gi"}, **with_memory("1Gi"))
    job = world.owned(kinds.JOB, "run", world.deployment)
    world.settle()
    world.release(**with_memory("3Gi"))
    world.settle()
    world.wait(7 * DAY)
    world.settle()
    run = world.run(world.admit(world.new_pod(owner=job)))
    world.prove().wait(2 * DAY)
    assert world.prove().values() == ["3Gi"]
    world.edit(run["metadata"]["name"], phase="Succeeded")
    world.settle()
    assert world.remembered.template_raised is None


def test_a_raise_of_a_template_counts_from_when_its_first_pod_ran():
    world = cut_to_560(replicas=1)
    world.release(**with_memory("3Gi"))
    world.settle()
    world.wait(2 * DAY)
    world.settle()
    world.replace("web-0")
    world.prove().wait(DAY - HOUR)
    assert world.prove().values() == ["3Gi"]
    world.wait(HOUR)
    assert world.prove().values() == ["560Mi"]


@pytest.mark.parametrize(("days", "reason"), [(10, "WithinTolerance"), (1, "Raise")])
def test_a_quick_kill_that_is_history_moves_nothing(days, reason):
    world = World(1, age=11 * DAY, **with_memory("100Mi")).vpa("InPlace", {"memory": "101Mi"}, **WIDE)
    at = world.now - days * DAY
    ended = {"reason": "OOMKilled", "startedAt": format_time(at - 164), "finishedAt": format_time(at)}
    world.pods["web-0"]["status"]["containerStatuses"][0] |= {"lastState": {"terminated": ended}, "restartCount": 1}
    world.edit("web-0")
    assert world.reasons() == [reason]
