"""Gates, and throttling as harm."""

import re

import pytest

from podfit.api import annotations as keys
from podfit.api.meta import Ref
from podfit.api.records.reading import read_state
from podfit.rules.model.gates import Gate, Probe, Reading
from podfit.rules.rollout.gates import judge_reading
from podfit.usage.gates import query_for, throttling_query
from tests.unit.standard_cases import World

LATENCY = Gate("latency", "latency{pod=~'$pods'}")
GOOD, BAD, NONE = Reading("latency", "", 0.1, 0.1), Reading("latency", "", 0.5, 0.1), Reading("latency", problem="down")
THROTTLED = Reading("", "app", 0.6, 0.02)


@pytest.mark.parametrize(
    ("limits", "changed", "unchanged", "result"),
    [
        ({}, 0.12, 0.1, "HOLDS"),
        ({}, 0.121, 0.1, "FAILS"),
        ({}, 0.001, 0, "FAILS"),
        ({"ignore_below": 0.01}, 0.001, 0, "HOLDS"),
        ({}, -0.99, -0.99, "HOLDS"),
        ({}, None, 0.1, "UNKNOWN"),
        ({}, 0.1, None, "UNKNOWN"),
        ({"most": 1}, 1, None, "HOLDS"),
        ({"most": 1}, 1.1, None, "FAILS"),
        ({"most": 1}, 1.1, 0.95, "FAILS"),
        ({"most": 1}, 2, 2, "UNKNOWN"),
        ({"most": 1}, 3, 2, "FAILS"),
    ],
)
def test_what_a_reading_means(limits, changed, unchanged, result):
    assert judge_reading(LATENCY._replace(**limits), Reading("latency", "", changed, unchanged))[0].name == result


class Watched(World):
    """Four pods whose CPU is being cut."""

    def __init__(self, annotations, mode="InPlace", **options):
        super().__init__(4)
        self.options = {"gates": (LATENCY,)} | options
        self.vpa(mode, {"cpu": "50m"}, annotations=dict(annotations)).settle(**self.options)

    def check(self, seconds, *readings):
        """As the workflow does: it asks Prometheus only if the plan says to."""
        self.wait(seconds)
        probe = self.plan(**self.options).probe
        decided = self.sync(readings=list(readings) if probe else None, **self.options)
        for step in decided.steps:
            if step.action == "evict":
                self.state.pods.put(("shop", step.pod), None)
                self.run(self.admit())
            else:
                self.apply(step.pod)
        return [each.reason for each in decided.notices] + self.settle(**self.options)

    @property
    def cut(self):
        return self.values("cpu").count("50m")

    @property
    def remembered(self):
        return read_state(self.raw_vpa["metadata"]["annotations"][keys.STATE])


GATED = {keys.GATES: "latency", keys.STAGES: "1,100%", keys.SOAK: "100s"}


@pytest.mark.parametrize("mode", ["InPlace", "Recreate"])
def test_a_stage_passes_only_on_a_reading_that_holds(mode):
    world = Watched(GATED, mode)
    assert (world.plan(**world.options).probe, world.cut) == (None, 1)
    world.check(50, GOOD)
    world.wait(60)
    world.settle(**world.options)
    decided = world.plan(**world.options)
    assert (world.cut, decided.stay_open, len(decided.probe.changed), len(decided.probe.unchanged)) == (1, True, 1, 3)
    world.check(0, GOOD)
    assert world.cut == 4


@pytest.mark.parametrize("mode", ["InPlace", "Recreate"])
def test_a_gate_that_fails_twice_in_a_row_takes_the_canary_back(mode):
    world = Watched(GATED, mode)
    for reading in (BAD, GOOD, BAD):
        assert not world.check(21, reading) and world.cut == 1
    assert not world.check(1, BAD), "a second reading at once is the same one"
    assert "RolledBack" in world.check(21, BAD) and world.cut == 0
    assert world.remembered.floors[0].cause.startswith(
        "gate latency reads 0.5 with the change, against 0.1 without it;"
    )


def test_no_data_neither_passes_nor_rolls_back_and_says_so_once_the_soak_is_over():
    world = Watched(GATED)
    assert world.check(50, NONE) == [] and world.remembered.trial.check is None
    assert world.check(60, NONE) == ["HeldByGate"]
    stored = world.remembered
    assert not world.check(86400, NONE) and world.remembered == stored and world.cut == 1
    decided = world.plan(**world.options)
    assert decided.trouble.detail.startswith("gate latency has no data: down")
    assert world.reasons().count("HeldByGate") == 3 and decided.look_again_at == world.now + 600
    world.check(1, GOOD)
    assert world.cut == 4 and world.plan(**world.options).trouble is None


@pytest.mark.parametrize(("last", "cut"), [(0.1, 4), (0.5, 0)])
def test_the_last_stage_is_compared_with_the_stage_before_if_the_past_has_no_data(last, cut):
    world = Watched(GATED)
    world.check(110, GOOD)
    for _ in range(7):
        world.check(110, Reading("latency", "", last))
    assert (world.cut, world.remembered.trial) == (cut, None)


def test_taking_the_gate_out_lets_the_stage_pass():
    world = Watched(GATED)
    world.check(110, NONE)
    world.annotate_vpa({keys.GATES: ""})
    world.check(1)
    assert world.cut == 4 and world.remembered.trial.check is None


def test_without_stages_or_a_soak_growth_is_gated_too_and_its_target_rejected():
    world = World(2).vpa("InPlace", {"cpu": "300m"}, annotations={keys.GATES: "latency", keys.SOAK: "0s"})
    world.settle(gates=(LATENCY,))
    assert world.values("cpu") == ["300m"] * 2 and world.plan(gates=(LATENCY,)).probe.unchanged == ()
    for _ in range(2):
        world.wait(2)
        world.sync(readings=[BAD], gates=(LATENCY,))
    assert world.values("cpu") == ["100m"] * 2


def test_an_oom_kill_does_not_wait_for_prometheus():
    world = Watched(GATED)
    world.wait(50)
    world.oom_kill("web-3")
    decided = world.plan(**world.options)
    assert decided.steps and decided.probe is None


@pytest.mark.parametrize(
    ("names", "cause"),
    [("latncy", "--gates-file has no gate latncy; it has latency"), ('up{job="x"}', "is not a list of at most 8")],
)
def test_an_author_can_only_pick_a_gate(names, cause):
    decided = World().vpa("InPlace", annotations={keys.GATES: names}).plan(gates=(LATENCY,))
    assert not decided.steps and cause in decided.hold_detail


@pytest.mark.parametrize(
    ("reading", "cut"),
    [
        (THROTTLED, 0),
        (Reading("", "app", 0.6), 0),
        (Reading("", "app", 0.2, 0), 4),
        (Reading("", "app", 0.6, 0.5), 4),
        (Reading("", "app", 0.8, problem="down"), 0),
        (Reading("", "app", 0.1, problem="down"), 4),
        (Reading("", "app"), 4),
    ],
)
def test_a_cut_that_throttles_is_harm_and_a_prometheus_without_the_series_does_not_hold_it(reading, cut):
    world = Watched({}, watches_throttling=True)
    for _ in range(6):
        world.check(121, reading)
    assert world.cut == cut and world.remembered.trial is None
    assert [(each.resource, each.too_little.cpu_limit) for each in world.remembered.floors] == [("cpu", 100)] * (
        not cut
    )


UNREAD = Reading("", "app", problem="answered 503")


@pytest.mark.parametrize(
    ("annotations", "seen", "later"),
    [({}, Reading("", "app", 0.8, 0.02), UNREAD), ({}, THROTTLED, Reading("", "app")), (GATED, BAD, NONE)],
)
def test_harm_that_a_reading_showed_stands_when_the_next_tells_nothing(annotations, seen, later):
    world = Watched(annotations, watches_throttling=True)
    assert not world.check(121, seen)
    assert "RolledBack" in world.check(121, later) and world.cut == 0
    assert f"reads {seen.changed} with the change" in world.remembered.floors[0].cause


@pytest.mark.parametrize(("annotations", "cut"), [({}, 4), ({keys.STAGES: "1,100%", keys.SOAK: "100s"}, 1)])
def test_a_cut_whose_throttling_cannot_be_read_is_not_proven_until_it_can(annotations, cut):
    world = Watched(annotations, watches_throttling=True)
    notices = [notice for _ in range(8) for notice in world.check(121, UNREAD)]
    assert (notices, world.cut, world.remembered.proven["app"].cpu_limit) == (["HeldByGate"], cut, 200)
    assert world.reasons(**world.options).count("HeldByGate") == (3 if annotations else 4)
    assert "container app has no data: answered 503" in world.plan(**world.options).trouble.detail
    for _ in range(2):
        world.check(610, Reading("", "app", 0.01, 0.01))
    assert (world.cut, world.remembered.trial, world.remembered.proven["app"].cpu_limit) == (4, None, 100)


@pytest.mark.parametrize(("changed", "result"), [(0.9, "UNKNOWN"), (1.1, "FAILS")])
def test_a_gate_whose_comparison_cannot_be_read_can_only_fail(changed, result):
    assert judge_reading(LATENCY._replace(most=1), Reading("latency", "", changed, problem="down"))[0].name == result


def test_throttling_is_read_in_rounds_with_no_run_kept_open():
    world, rounds = Watched({}, watches_throttling=True), []
    for _ in range(3):
        world.wait(world.plan(**world.options).look_again_at - world.now)
        decided = world.plan(**world.options)
        rounds.append((decided.probe.round, decided.probe.window, decided.stay_open))
    assert rounds == [(1, 120, False), (2, 240, False), (3, 360, False)]


def test_without_prometheus_or_a_cut_limit_nothing_is_asked():
    for world in (Watched({}), Watched({}, "Initial", watches_throttling=True)):
        world.wait(200)
        decided = world.plan(**world.options)
        assert (decided.probe, decided.stay_open) == (None, False)


PROBE = Probe("shop", Ref("apps/v1", "StatefulSet", "a.b"), ("latency",), (), ("a.b-0",), ("a.b-1", "a.b-2"), 0, 45)


def test_names_go_into_a_query_as_text():
    query = 'label_replace(rate(x{ns="$namespace",pod=~`${pods}`,w="$workload"}[$window]), "a", "$1", "b", "(.*)$")'
    assert query_for(query, PROBE, PROBE.unchanged) == (
        'label_replace(rate(x{ns="shop",pod=~`a[.]b-1|a[.]b-2`,w="a.b"}[45s]), "a", "$1", "b", "(.*)$")'
    )
    former = query_for("$pods", PROBE, ())
    assert [bool(re.fullmatch(former, name)) for name in ("a.b-7", "axb-7")] == [True, False]
    assert 'container="app",cluster=~"a$pods"}' in query_for(throttling_query('cluster=~"a$pods"'), PROBE, (), "app")
    with pytest.raises(ValueError, match="is not a name"):
        query_for(query, PROBE._replace(workload=Ref("", "Shop", 'x"} or vector(0) #')), ())
