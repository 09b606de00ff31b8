"""Recommendation objects, from another writer and from AvgLoadToCpuRequest."""

from functools import partial

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, RECOMMENDATION, SPD
from tests.harness import eventually
from tests.harness.profile_checks import SHORT_LINGER, stays_quiet
from tests.harness.profiles import ENABLED, metrics_item, recommendation, recommended


def policy(**fields):
    return {"spec": {"resourcePolicy": fields}}


async def test_another_writer_s_recommendation_is_cropped_applied_and_reported_back(ns, podfit, temporal):
    await ns.deployment(replicas=2)
    bounds = {"containerName": "app", "controlledResources": ["cpu"], "maxAllowed": {"cpu": "150m"}}
    vpa = await ns.katalyst_vpa(container_policies=[bounds])
    await podfit("run", *SHORT_LINGER)
    wanted = recommended(requests={"cpu": "180m", "memory": "1Gi"})
    await ns.create(RECOMMENDATION, recommendation("theirs", vpa, wanted))

    async def reported(cpu):
        status = (await ns.get(RECOMMENDATION, "theirs"))["status"]
        assert status["containerRecommendations"] == [recommended(requests={"cpu": cpu})]

    await ns.wait_for_size(requests={"cpu": "150m", "memory": "64Mi"})
    await eventually(partial(reported, "150m"))
    await ns.wait_for_condition("theirs", "RecommendationUpdatedToVPA", reason="Updated", kind=RECOMMENDATION)
    assert (await ns.get(KATALYST_VPA, vpa))["metadata"]["annotations"][keys.RECOMMENDATION_NAME] == "theirs"

    await ns.patch(KATALYST_VPA, vpa, policy(containerPolicies=[bounds | {"maxAllowed": {"cpu": "1"}}]))
    await ns.wait_for_size(requests={"cpu": "180m"})
    await eventually(partial(reported, "180m"))
    await ns.wait_for_condition("web", "RecommendationApplied")
    assert {run.id for run in await temporal.runs_under(ns.name)} == {f"{ns.name}/kvpa/{ns.name}/web"}

    async with stays_quiet(ns, temporal):
        respelt = recommended(requests={"cpu": "0.18", "memory": "1024Mi"})
        await ns.patch(RECOMMENDATION, "theirs", {"spec": {"containerRecommendations": [respelt]}})

    async def has_no_targets():
        current = await ns.get(KATALYST_VPA, vpa)
        assert keys.RECOMMENDATION_NAME not in current["metadata"].get("annotations", {})
        assert not current["status"].get("containerResources")

    await ns.delete(RECOMMENDATION, "theirs")
    await eventually(has_no_targets)
    assert [size["requests"]["cpu"] for size in await ns.sizes()] == ["180m"] * 2


async def test_a_recommender_says_what_it_lacks_and_then_sizes_the_pods(ns, podfit):
    await ns.deployment()
    await ns.katalyst_vpa(labels={"team": "a"})
    await ns.patch(KATALYST_VPA, "web", policy(algorithmPolicy={"recommender": "AvgLoadToCpuRequest"}))
    await podfit("run")

    lacking = await ns.wait_for_condition("web", "RecommendationProvided", "False", reason="SPDNotEnabled")
    assert keys.SPD_ENABLE in lacking["message"]
    await ns.annotate(DEPLOYMENT, "web", ENABLED)
    await ns.wait_for_condition("web", "RecommendationProvided", "False", reason="NoUsageData")
    assert await ns.list(RECOMMENDATION) == []

    load = metrics_item(1_700_000_000, "1h", app={"pod_cpu_load_1min": "11m"})
    await ns.patch(SPD, "web", {"status": {"aggMetrics": [{"aggregator": "avg", "items": [load]}]}}, "status")
    await ns.wait_for_size(requests={"cpu": "11m"})
    await ns.wait_for_condition("web", "RecommendationProvided", reason="Recommended")
    created = (await ns.get(RECOMMENDATION, "web"))["metadata"]
    assert (created["labels"], created["ownerReferences"][0]["kind"]) == ({"team": "a"}, KATALYST_VPA.name)

    await ns.delete(RECOMMENDATION, "web")
    await ns.wait_for_condition("web", "RecommendationUpdatedToVPA", kind=RECOMMENDATION)

    async def condition_is_gone():
        return "RecommendationProvided" not in await ns.conditions()

    await ns.patch(KATALYST_VPA, "web", policy(algorithmPolicy={"recommender": "SomeoneElse"}))
    await eventually(condition_is_gone)


async def test_targets_that_cannot_be_written_are_reported_and_arrive_later(ns, podfit, proxy):
    await ns.deployment()
    vpa = await ns.katalyst_vpa()
    await ns.create(RECOMMENDATION, recommendation("web", vpa, recommended(requests={"cpu": "150m"})))
    denial = proxy.fail(403, method="PATCH", when=lambda request: b"uncappedTarget" in request.body)
    await podfit("run", kubeconfig=proxy.kubeconfig)

    refused = await ns.wait_for_condition("web", "RecommendationUpdatedToVPA", "False", kind=RECOMMENDATION)
    assert "cannot patch" in refused["message"]
    await eventually(lambda: ns.events("RecommendationRefused", "web"))
    denial.release()
    await ns.patch(KATALYST_VPA, vpa, policy(containerPolicies=None))
    await ns.wait_for_size(requests={"cpu": "150m"})
    await ns.wait_for_condition("web", "RecommendationUpdatedToVPA", kind=RECOMMENDATION)
