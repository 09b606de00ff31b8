"""A leak ends at `--max-growth`, and one replica's leak is its own."""

import pytest

from tests.harness.objects import recommendation
from tests.unit.labelled import Labelled
from tests.unit.standard_cases import HOUR, resources_of, with_memory

ENDLESS = 10**6


def five(**options):
    return Labelled(5, {"memory": "512Mi"}, **with_memory("512Mi"), **options).prove()


@pytest.mark.parametrize("generated", [True, False])
@pytest.mark.parametrize(("growth", "most"), [(4, "2Gi"), (1.5, "768Mi")])
def test_one_replica_s_leak_is_bounded_and_the_others_get_one_raise(generated, growth, most):
    world = five(generated=generated)
    world.kill_while_under("web-0", ENDLESS, max_growth=growth)
    assert [*world.values(), resources_of(world.admit())["requests"]["memory"]] == [most, *["615Mi"] * 5]
    world.wait(6 * HOUR)
    decided = world.plan(max_growth=growth)
    assert (decided.trouble.reason, decided.tally["Leaking"].pods) == ("Leaking", 1)
    assert f"--max-growth stops container app at {most}" in decided.trouble.detail
    assert "Leaking" in [each.reason for each in decided.standing]


def test_what_kills_a_second_replica_is_too_little_for_all():
    world = five()
    world.kill_while_under("web-0", 1500)
    world.kill_while_under("web-1", 800)
    assert world.values() == ["1533Mi", *["886Mi"] * 4]


def test_where_the_limit_lies_above_the_request_a_raise_leaves_the_request():
    world = Labelled(1, {"memory": "256Mi"}, requests={"memory": "256Mi"}, limits={"memory": "512Mi"}).prove()
    world.kill_while_under("web-0", ENDLESS)
    assert (world.values(), world.values(side="limits"), world.reasons()) == (["256Mi"], ["2Gi"], ["Leaking"])


def test_max_allowed_is_the_bound_where_it_is_set():
    policy = {"container_policies": [{"containerName": "app", "maxAllowed": {"memory": "3Gi"}}]}
    world = Labelled(1, {"memory": "512Mi"}, vpa=policy, **with_memory("512Mi"))
    world.kill_while_under("web-0", ENDLESS)
    assert (world.values(), world.reasons()) == (["3Gi"], ["OOMKilled"])


@pytest.mark.parametrize(("peak", "reason"), [("2000Mi", "Leaking"), ("100Mi", "OnTarget")])
def test_a_recommender_that_follows_a_leak_is_bounded_too(peak, reason):
    world = Labelled(1, {"memory": "8Gi"}, peak={"memory": peak}, **with_memory("512Mi")).prove()
    assert (world.values(), world.reasons()) == (["2Gi"], [reason])


def test_another_recommender_s_target_is_bounded_once_there_are_kills_and_nothing_is_taken_away():
    world = Labelled(1, {"memory": "3Gi"}, generated=False, **with_memory("512Mi")).prove()
    world.kill_while_under("web-0", ENDLESS)
    world.recommend(recommendation({"memory": "5Gi"})).prove()
    assert (world.values(), world.reasons()) == (["3Gi"], ["Leaking"])


def test_a_raise_of_the_template_lifts_the_bound():
    world = Labelled(1, {"memory": "512Mi"}, **with_memory("512Mi"))
    world.kill_while_under("web-0", ENDLESS)
    world.release(**with_memory("1Gi"))
    world.settle()
    assert (world.values(), world.reasons()) == (["2458Mi"], ["RaisedAfterOOM"])


def test_another_kill_before_the_kubelet_has_applied_a_pod_s_own_raise_is_no_news():
    world = five()
    world.kill_while_under("web-0", 600)
    for _ in range(2):
        world.wait(60)
        world.oom_kill("web-0")
        world.sync()
    world.apply("web-0")
    assert "RolledBack" not in world.settle() and world.values() == ["738Mi", *["615Mi"] * 4]


@pytest.mark.parametrize("after", [60, 0])
def test_two_replicas_that_are_killed_together_raise_all(after):
    world = five()
    world.oom_kill("web-0")
    world.sync()
    world.wait(1)
    for name in world.pods:
        world.apply(name)
    world.wait(after)
    for name in ("web-0", "web-1") * (not after):
        world.oom_kill(name)
    for name in ("web-0", "web-1"):
        world.oom_kill(name)
    world.settle()
    assert world.values() == ["738Mi"] * 5


def test_new_pods_get_a_proven_size_that_lies_above_the_bound():
    world = Labelled(2, {"memory": "3Gi"}, **with_memory("512Mi")).prove(max_growth=8)
    assert [*world.prove().values(), resources_of(world.admit())["limits"]["memory"]] == ["3Gi"] * 3


def test_a_canary_that_is_killed_at_its_larger_size_spares_the_others_that_size():
    world = Labelled(3, {"memory": "700Mi"}, **with_memory("512Mi"))
    world.settle()
    world.kill_while_under("web-0", 800)
    assert world.prove().values() == ["840Mi"] * 3
