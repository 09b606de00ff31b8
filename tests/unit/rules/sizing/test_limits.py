"""A limit is decided apart from its request, and never goes under the known peak."""

import random

import pytest

from podfit.api.size import Peak, Size
from podfit.rules.model.limits import covering, sized_apart
from tests.harness.objects import recommendation
from tests.unit.labelled import Labelled
from tests.unit.standard_cases import resources_of

MI = 2**20
USES = {"cpu": "230m", "memory": "560Mi"}


def sized(cpu, memory):
    """Each is `request/limit`."""
    pairs = {"cpu": cpu.split("/"), "memory": memory.split("/")}
    sides = {side: {r: v[i] for r, v in pairs.items() if v[i] != "-"} for i, side in enumerate(("requests", "limits"))}
    return {side: values for side, values in sides.items() if values}


@pytest.mark.parametrize(
    ("template", "peak", "gets"),
    [
        (("400m/2", "2Gi/4Gi"), None, ("230m/2", "560Mi/4Gi")),
        (("400m/-", "2Gi/-"), {"memory": "3000Mi"}, ("230m/-", "560Mi/-")),
        (("1/1", "2Gi/4Gi"), None, ("230m/1", "560Mi/4Gi")),
        (("100m/200m", "256Mi/384Mi"), None, ("230m/460m", "560Mi/840Mi")),
        (("10m/2", "64Mi/4Gi"), None, ("230m/2", "560Mi/4Gi")),
        (("400m/2", "10Gi/10Gi"), {"memory": "3000Mi"}, ("230m/2", "3450Mi/3450Mi")),
        (("4/4", "2Gi/2Gi"), {"cpu": "1", "memory": "400Mi"}, ("1150m/1150m", "560Mi/560Mi")),
    ],
)
def test_under_the_label_running_and_new_pods_get(template, peak, gets):
    world = Labelled(2, USES, peak=peak, **{"limits": None} | sized(*template)).prove()
    assert [*world.sizes(), resources_of(world.admit())] == [sized(*gets)] * 3
    assert world.reasons() == ["OnTarget"] * 2


@pytest.mark.parametrize(
    ("template", "peak", "gets"),
    [
        (("400m/2", "2Gi/4Gi"), None, ("230m/1150m", "560Mi/1120Mi")),
        (("400m/2", "2Gi/4Gi"), {"cpu": "1400m", "memory": "3000Mi"}, ("230m/1610m", "560Mi/3450Mi")),
        (("400m/2", "4Gi/4Gi"), {"memory": "3000Mi"}, ("230m/1150m", "3450Mi/3450Mi")),
    ],
)
def test_a_written_vpa_keeps_the_proportion_down_to_the_known_peak(template, peak, gets):
    world = Labelled(2, USES, generated=False, peak=peak, **sized(*template)).prove()
    assert [*world.sizes(), resources_of(world.admit())] == [sized(*gets)] * 3


def test_the_trail_says_when_a_limit_equal_to_its_request_keeps_the_size_high():
    world = Labelled(1, USES, peak={"memory": "3000Mi"}, **sized("400m/2", "10Gi/10Gi")).prove()
    (line,) = world.plan().verdicts[0].trail
    assert line.by == "KnownPeak" and "peak of 3000Mi, and the request equals the limit" in line.detail


def test_max_allowed_takes_no_limit_under_the_peak():
    policy = {"container_policies": [{"containerName": "app", "maxAllowed": {"memory": "1Gi"}}]}
    world = Labelled(1, USES, generated=False, peak={"memory": "3000Mi"}, vpa=policy, **sized("230m/-", "4Gi/4Gi"))
    assert world.prove().values(side="limits") == ["3450Mi"]


def test_limits_that_followed_their_requests_down_before_an_upgrade_come_back():
    world = Labelled(2, USES, generated=False, **sized("400m/2", "2Gi/4Gi")).prove()
    world.annotate_vpa({"podfit.dev/generated": "apply"})
    assert world.prove().sizes() == [sized("230m/2", "560Mi/4Gi")] * 2


def test_a_limit_that_has_risen_does_not_fall_with_the_request():
    world = Labelled(1, USES, **sized("100m/200m", "560Mi/1Gi")).prove()
    world.recommend(recommendation(USES | {"cpu": "100m"}))
    assert world.prove().sizes() == [sized("100m/460m", "560Mi/1Gi")]


@pytest.mark.parametrize("kind", ["Container", "Pod"])
def test_under_a_largest_ratio_the_request_gives_way_and_not_the_limit(kind):
    world = Labelled(1, USES, **sized("400m/2", "2Gi/4Gi"))
    world.limit_range(type=kind, maxLimitRequestRatio={"memory": "4"}, max={"memory": "4Gi"})
    assert world.prove().sizes() == [sized("230m/2", "1Gi/4Gi")]


def test_no_limit_is_lowered_needlessly_or_under_the_peak():
    rng = random.Random(11)
    for _ in range(2000):
        request, limit = sorted(rng.choice([64, 512, 4096]) * MI for _ in range(2))
        peak, wanted = Peak(memory=rng.randrange(8192 * MI)), rng.randrange(1, 8192) * MI
        size = sized_apart(Size(None, None, request, limit), "memory", wanted, peak)
        assert size.memory_limit >= max(size.memory_request, peak.memory)
        if request == limit:
            assert size.memory_request == size.memory_limit == max(wanted, covering(peak, "memory"))
        else:
            assert size.memory_request == wanted < size.memory_limit >= limit
