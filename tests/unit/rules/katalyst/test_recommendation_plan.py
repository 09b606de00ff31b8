import pytest

from podfit.api import annotations as keys
from podfit.api.kinds import RECOMMENDATION
from podfit.api.recommendation import Advice
from podfit.api.vpa import Flavor
from podfit.rules.katalyst.recommendation import is_due, name_write, proposal_write, report_write, targets_write
from tests.harness import objects
from tests.harness.profiles import recommendation, recommended, state_of, stored

SIZES = {"cpu": "1", "memory": "1Gi"}
FRACTIONS, ROUNDED = {"cpu": "1500u", "memory": "1.2Gi"}, {"cpu": "2m", "memory": "1288490189"}


def vpa(status=None, annotations=None, **policy):
    policies = [{"containerName": "app", **policy}] if policy else []
    body = objects.katalyst_vpa(container_policies=policies, annotations=annotations)
    body["spec"]["resourcePolicy"]["algorithmPolicy"] = {"recommender": "Mine"}
    return stored(body) | {"status": status or {}}


def proposing(*containers, name="web", **options):
    return stored(recommendation(name, vpa(), *containers, **options))


def advice(cpu="1", **fields):
    spec = {"containerRecommendations": [recommended(requests={"cpu": cpu})]} if cpu else None
    defaults = {"vpa_uid": vpa()["metadata"]["uid"], "recommender": "Mine", "at": 10, "reason": "Recommended"}
    return Advice(spec=spec, **defaults | fields)


def seen(*bodies):
    state = state_of(*bodies)
    return state.vpas[Flavor.KATALYST].get("default", "web"), state


def targets(*bodies):
    return targets_write(*seen(*bodies), None, 0)["status"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, {"requests": SIZES, "limits": SIZES}),
        ({"controlledValues": "RequestsOnly"}, {"requests": {"cpu": "1"}}),
        ({"controlledValues": "LimitsOnly", "controlledResources": ["memory"]}, {"limits": {"memory": "1Gi"}}),
        ({"minAllowed": {"cpu": "2"}}, {"requests": {"cpu": "2"}, "limits": {"cpu": "2"}}),
        (
            {"minAllowed": {"cpu": "3"}, "maxAllowed": {"cpu": "500m"}},
            {"requests": {"cpu": "500m"}, "limits": {"cpu": "500m"}},
        ),
        (
            {"minAllowed": FRACTIONS, "maxAllowed": FRACTIONS, "controlledResources": ["cpu", "memory"]},
            {"requests": ROUNDED, "limits": ROUNDED},
        ),
        ({"containerName": "other", "maxAllowed": {"cpu": "1m"}}, {"requests": SIZES, "limits": SIZES}),
        (
            {"containerName": "*", "minAllowed": {"memory": "8Gi"}, "controlledResources": ["memory"]},
            {"requests": {"memory": "8Gi"}, "limits": {"memory": "8Gi"}},
        ),
    ],
)
def test_a_policy_crops_both_sides(policy, expected):
    (entry,) = targets(vpa(**policy), proposing(recommended(requests=SIZES, limits=SIZES)))["containerResources"]
    sides = {side: entry[side] for side in ("requests", "limits") if side in entry}
    assert {side: values["target"] for side, values in sides.items()} == expected
    assert all(values["uncappedTarget"] == SIZES for values in sides.values())


def test_entries_are_rebuilt_in_descending_order_keeping_only_current():
    old = {"containerName": "a", "requests": {"current": {"cpu": "9"}}, "limits": {"target": {"cpu": "9"}}}
    one, two = {"cpu": "1"}, {"cpu": "2"}
    proposal = proposing(
        *(recommended(name, requests=size) for name, size in [("a", one), ("b", one), ("a", two), ("", two)]),
        pods=[{"podName": "p", "containerRecommendations": [recommended(requests=two)]}],
    )
    status = targets(vpa({"containerResources": [old, {"containerName": "gone"}]}, maxAllowed=one), proposal)
    side = {"target": one, "uncappedTarget": one}
    assert status["containerResources"] == [
        {"containerName": "b", "requests": side},
        {"containerName": "a", "requests": side | {"current": {"cpu": "9"}}},
    ]
    assert status["podResources"][0]["containerRecommendations"][0]["requests"]["target"] == one


def test_the_four_writes_settle_and_another_spelling_is_no_change():
    created = proposal_write(*seen(vpa()), advice("1"))
    proposal = stored(created | {"kind": RECOMMENDATION.name})
    status = targets_write(*seen(vpa(), proposal), advice(), 0)["status"]
    settled = vpa(status, name_write(*seen(vpa(), proposal))["metadata"]["annotations"])
    proposal |= report_write(*seen(settled, proposal), 0)
    assert proposal["status"]["conditions"][0]["status"] == "True"
    assert not is_due(*seen(settled, proposal), advice("1000m", at=99))


@pytest.mark.parametrize("fields", [{"at": 9}, {"vpa_uid": "its namesake before it"}, {"recommender": "Former"}])
def test_advice_that_is_late_or_for_something_else_is_ignored(fields):
    proposal = stored(proposing(), annotations={keys.RECOMMENDED_AT: "10.000"})
    assert proposal_write(*seen(vpa(), proposal), advice())
    assert proposal_write(*seen(vpa(), proposal), advice(**fields)) is None


@pytest.mark.parametrize("existing", [[], [proposing()]])
def test_a_recommendation_says_when_it_was_made(existing):
    written = proposal_write(*seen(vpa(), *existing), advice())
    assert written["metadata"]["annotations"] == {"podfit.dev/recommended-at": "10.000"}


def test_a_refusal_creates_nothing_and_leaves_the_targets():
    by_hand = vpa({"containerResources": [objects.katalyst_target(requests=SIZES)]})
    refusal = advice(None, reason="NoUsageData", message="why")
    assert proposal_write(*seen(by_hand), refusal) is None
    write = targets_write(*seen(by_hand), refusal, 0)
    (condition,) = write["status"].pop("conditions")
    assert (condition["status"], condition["reason"], condition["message"]) == ("False", "NoUsageData", "why")
    assert write == {"status": {}}
    withdrawn = targets_write(*seen(vpa({"conditions": [condition]})), advice(None, reason=""), 0)
    assert withdrawn == {"status": {"conditions": []}}


def test_a_recommendation_of_another_owner_is_neither_used_nor_overwritten():
    foreign = stored(recommendation("web", stored(vpa(), uid="other"), recommended(requests=SIZES)))
    assert not is_due(*seen(vpa(), foreign), None)
    assert proposal_write(*seen(vpa(), foreign), advice()) is None
    write = targets_write(*seen(vpa(), foreign), advice(), 0)
    assert write["status"]["conditions"][0]["reason"] == "NameTaken"


def test_an_unreadable_recommendation_changes_no_target_and_is_told_its_field():
    cluster = seen(vpa(), proposing(recommended(requests={"cpu": "1e999"})))
    assert targets_write(*cluster, None, 0) is None
    (condition,) = report_write(*cluster, 0)["status"]["conditions"]
    assert (condition["status"], condition["reason"]) == ("False", "Illegal")
    assert condition["message"].startswith("spec.containerRecommendations[0].requests.resources.cpu:")


def test_the_report_is_false_until_the_vpa_holds_the_newest_targets():
    status = report_write(*seen(vpa(), proposing(recommended(requests=SIZES))), 0, "forbidden")["status"]
    assert [(each["status"], each["message"]) for each in status["conditions"]] == [("False", "forbidden")]
