"""The builders and waits that other tests rely on."""

import pytest

from podfit.api.kinds import KATALYST_VPA
from tests.harness import consistently, eventually


async def test_eventually_reports_the_last_failure():
    def never():
        raise AssertionError("two pods are left")

    with pytest.raises(AssertionError, match="two pods are left"):
        await eventually(never, timeout=0)


@pytest.mark.parametrize("nothing", [None, False, []])
async def test_a_lookup_that_finds_nothing_does_not_pass(nothing):
    with pytest.raises(AssertionError, match="returned"):
        await eventually(lambda: nothing, timeout=0)
    with pytest.raises(AssertionError, match="returned"):
        await consistently(lambda: nothing)


async def test_targets_accumulate_and_cleaning_up_removes_them(ns):
    await ns.katalyst_vpa(requests={"cpu": "1"})
    await ns.set_target(limits={"cpu": "2"}, container="mesh")
    status = (await ns.set_target(requests={"cpu": "3"}, pod="web-0"))["status"]
    assert [entry["containerName"] for entry in status["containerResources"]] == ["app", "mesh"]
    assert status["podResources"][0]["containerRecommendations"][0]["requests"] == {"target": {"cpu": "3"}}
    await ns.clean_up()
    assert not await ns.list(KATALYST_VPA)


async def test_a_standard_vpa_keeps_its_recommendation(ns):
    await ns.standard_vpa()
    vpa = await ns.recommend("web", {"cpu": "25m"}, lower={"cpu": "20m"})
    [entry] = vpa["status"]["recommendation"]["containerRecommendations"]
    assert (entry["lowerBound"], entry["upperBound"]) == ({"cpu": "20m"}, {"cpu": "25m"})
