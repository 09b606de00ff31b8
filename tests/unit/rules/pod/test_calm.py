"""Which pod events a VPA at rest takes without a new plan, and that the planner would have said the same."""

from collections import Counter
from math import inf
from random import Random

import pytest

from podfit.api import annotations as keys
from podfit.api.records.last_change import LastChange
from podfit.api.size import Size
from tests.unit.resting_cluster import RestingCluster

FLIP = [("ready", False), ("ready", True)]
ARRIVAL = [("create",), ("schedule",), ("start",), ("ready", True)]
DEPARTURE = [("terminate",), ("stop",), ("remove",)]
SIZE = {"app": Size(100, 200, 64 * 2**20, 128 * 2**20)}
KATALYST, NEAR, OFF = {"standard": False}, {"cpu": "115m"}, {"mode": "Off", "cpu": "500m"}


@pytest.mark.parametrize(
    ("vpa", "events", "absorbed"),
    [
        *((vpa, FLIP, 2) for vpa in ({}, KATALYST, NEAR, OFF, {"replicas": 1})),
        ({}, [("restart",)] * 3, 2),
        ({}, [("restart", "OOMKilled")], 0),
        ({}, [("back_off",)], 0),
        ({}, [("ready", False, 180)], 0),
        ({}, [("resize", "150m")], 0),
        ({}, [("relabel",)], 0),
        ({}, [*DEPARTURE, *ARRIVAL], 7),
        (NEAR, [*DEPARTURE, *ARRIVAL], 7),
        (KATALYST, [*DEPARTURE, *ARRIVAL], 3),
        (OFF, DEPARTURE, 0),
        ({"replicas": 1}, DEPARTURE, 0),
        ({}, [("create", "150m")], 0),
        ({}, [("create",), ("relabel",)], 1),
        ({}, [("create", "100m", LastChange(at=2**31, to=SIZE, proven={"app": Size(300)}).encode())], 0),
        ({}, [("create", "100m", '{"v":99}')], 0),
        ({"cpus": ("100m", "130m"), "cpu": "115m"}, FLIP, 0),
        ({"cpus": ("100m", "100m", "130m"), "cpu": "115m"}, FLIP, 2),
    ],
)
def test_what_needs_no_new_plan(vpa, events, absorbed):
    cluster = RestingCluster(**vpa)
    calm, name, count = cluster.settle(), "web-0", 0
    for event, *arguments in events:
        name = "web-new" if event == "create" else name
        if not calm.absorbs(*cluster.change(name, event, *arguments), cluster.now):
            break
        count += 1

    assert count == absorbed


def test_a_replica_that_the_webhook_sized_is_like_the_last_one_that_it_did():
    cluster, answers = RestingCluster(), []
    for name in ("web-a", "web-b"):
        calm, record = cluster.settle(), LastChange(at=cluster.now, to=SIZE, origin={"app": Size(50, 100)})
        answers.append(calm.absorbs(*cluster.change(name, "create", "100m", record.encode()), cluster.now))
        for event in ARRIVAL[1:]:
            cluster.change(name, *event)
        cluster.now += 60

    assert answers == [False, True]


def test_the_last_pod_to_leave_is_news():
    cluster = RestingCluster(replicas=1, **KATALYST)
    cluster.change("web-0", "terminate")

    assert not cluster.settle().absorbs(*cluster.change("web-0", "remove"), cluster.now)


def test_an_unready_pod_has_its_deadline_until_it_is_ready():
    cluster = RestingCluster()
    calm = cluster.settle()

    assert calm.absorbs(*cluster.change("web-0", "ready", False), cluster.now)
    assert calm.unhealthy_at == {"web-0": cluster.plan().look_again_at}
    assert calm.absorbs(*cluster.change("web-0", "ready", True), cluster.now)
    assert calm.unhealthy_at == {}


@pytest.mark.parametrize(
    "vpa", [{"cpu": "500m"}, {"cpu": "20m"}, {"annotations": {keys.PAUSED: "true"}}, {"cpu": "500m", **KATALYST}]
)
def test_a_vpa_with_work_or_a_pause_is_not_at_rest(vpa):
    assert RestingCluster(**vpa).settle() is None


def draw_cluster(chance):
    standard = chance.random() < 0.7
    return RestingCluster(
        standard=standard,
        mode=chance.choice(["InPlace", "InPlaceOrRecreate", "Recreate", "Initial", "Off"]),
        cpu=chance.choice(["100m", "115m", None] if standard else ["100m"]),
        cpus=chance.choices(["100m", "100m", "130m"] if standard else ["100m"], k=chance.randint(1, 4)),
        annotations=chance.choice([{}, {}, {keys.MAX_STEP: "20%"}, {keys.STAGES: "1,50%"}]),
    )


def draw_event(chance, cluster):
    """Mostly the next thing in a pod's life."""
    if len(cluster.pods) < 2 or (len(cluster.pods) < 5 and chance.random() < 0.15):
        record = LastChange(at=cluster.now, to=SIZE, origin=chance.choice([SIZE, {"app": Size(50, 200)}]))
        record = record.but(proven=chance.choice([{}, {}, {"app": Size(300)}])).encode()
        cpu = chance.choice(["100m"] * 6 + ["130m", "400m"])
        return f"web-{cluster.now}", "create", cpu, chance.choice([None, None, record])
    name, pod = chance.choice(sorted(cluster.pods.items()))
    if "deletionTimestamp" in pod["metadata"]:
        return name, chance.choice(["stop", "remove"])
    if pod["status"]["phase"] == "Pending":
        return name, chance.choice(["start" if pod["spec"].get("nodeName") else "schedule"] * 5 + ["remove"])
    usual = [*FLIP, *FLIP, ("restart",), ("terminate",), ("remove",)]
    rare = [("restart", "OOMKilled"), ("back_off",), ("resize", "130m"), ("relabel",), ("ready", False, 170), ("stop",)]
    return name, *chance.choice(rare if chance.random() < 0.1 else usual)


def absorbed_in_a_life(seed):
    chance = Random(seed)
    cluster, calm, absorbed, look_at = draw_cluster(chance), None, Counter(), inf
    for _ in range(25):
        cluster.now += chance.choice([1] * 8 + [30, 100, 400, 6 * 3600])
        if calm is None or cluster.now >= min([look_at, *calm.unhealthy_at.values()]):
            if not (calm := cluster.settle()):
                break
            look_at = cluster.plan().look_again_at or inf
        name, event, *arguments = draw_event(chance, cluster)
        if not calm.absorbs(*cluster.change(name, event, *arguments), cluster.now):
            calm = None
            continue
        absorbed[event] += 1
        decided, story = cluster.plan(), (seed, name, event)
        assert cluster.need(decided) is None, story
        assert {r: c.pods for r, c in calm.tally.items()} == {r: c.pods for r, c in decided.tally.items()}, story
        assert min([look_at, *calm.unhealthy_at.values()]) <= (decided.look_again_at or inf), story
    return absorbed


def test_the_planner_agrees_whenever_an_event_is_absorbed():
    absorbed = sum(map(absorbed_in_a_life, range(30)), Counter())

    assert absorbed.keys() == {"create", "schedule", "start", "ready", "restart", "terminate", "stop", "remove"}
