"""Inputs and expected values of Katalyst's own tests, where they lie beside the checkout."""

import json
from datetime import UTC, datetime

import pytest

from podfit.api import annotations as keys
from podfit.api.pod import summarize_pod
from podfit.api.profile_summaries import summarize_spd
from podfit.api.spd import PluginResult, Spd, SpdSpec
from podfit.api.vpa import Flavor
from podfit.plugins import Profile, Subject
from podfit.plugins.avg_load import AvgLoadToCpuRequest
from podfit.rules.katalyst.recommendation import report_write, targets_write
from podfit.rules.katalyst.spd.baseline import SENTINEL_ANNOTATIONS, sentinel_annotations
from podfit.rules.katalyst.spd.config_hash import config_hash
from podfit.rules.katalyst.spd.indicators import merge_results
from podfit.rules.katalyst.spd.node_cache import plan_node_cache
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import plan_spd
from tests.harness.crds import SHARED
from tests.harness.profiles import state_of

FILE = SHARED / "cases" / "katalyst-cases.json"
CASES = json.loads(FILE.read_text()) if FILE.exists() else []
pytestmark = pytest.mark.skipif(not CASES, reason="Katalyst's cases are not beside the checkout")


def cases(kind):
    chosen = [pytest.param(each["input"], each["expect"], id=each["id"]) for each in CASES if each["kind"] == kind]
    assert chosen or not CASES, kind
    return pytest.mark.parametrize(("given", "expect"), chosen)


def cluster(given):
    names = ("workload", "spd", "cnc", "vpa", "recommendation")
    return state_of(*given.get("pods", ()), *(given[name] for name in names if name in given))


def on_the_wire(value):
    """Go leaves out what is empty."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := on_the_wire(item)) not in (None, "", [], {})}
    return [on_the_wire(item) for item in value] if isinstance(value, list) else value


@cases("spd_hash")
def test_hash(given, expect):
    assert config_hash(Spd.model_validate(given["spd"]), {}) == expect["hash"]


@cases("spd_create")
def test_creation(given, expect):
    options = SpdOptions(qos_baseline_percent=given["config"]["qosBaselinePercent"])
    created = plan_spd("default", "sts1", cluster(given), options).create
    assert on_the_wire(created) == {part: expect["spd"][part] for part in ("metadata", "spec")}


@cases("spd_cleanup")
def test_clean_up_departs_by_sparing_an_spd_that_has_no_owner(given, expect):
    assert not plan_spd("default", "sts1", cluster(given), SpdOptions()).delete
    metadata = given["spd"]["metadata"] | {"ownerReferences": [given["spd"]["spec"]["targetRef"]]}
    as_katalyst_creates_it = given | {"spd": given["spd"] | {"metadata": metadata}}
    assert plan_spd("default", "sts1", cluster(as_katalyst_creates_it), SpdOptions()).delete == expect["spdDeleted"]


@cases("baseline_sentinel")
def test_sentinels(given, expect):
    notes = plan_spd("default", "spd1", cluster(given), SpdOptions()).patches.main["metadata"]["annotations"]
    assert {key: notes[key] for key in SENTINEL_ANNOTATIONS if key in notes} == expect["sentinelAnnotations"]


@cases("is_baseline_pod")
def test_a_lone_pod_gets_the_sentinel_that_makes_agents_take_it_as_baseline(given, expect):
    spec = SpdSpec(target_ref={"kind": "", "name": ""}, baseline_percent=given["baselinePercent"])
    sentinel = sentinel_annotations(spec, [summarize_pod(given["pod"])])[keys.BASELINE_SENTINEL]
    assert (json.loads(sentinel) == given["sentinel"]) == expect["isBaseline"]


@cases("cnc_cache")
def test_node_cache_once_the_spd_has_settled(given, expect):
    state, options = cluster(given), SpdOptions(node_cache=given["config"]["enableCNCCache"])
    plan = plan_spd("default", "sts1", state, options)
    state.spds.add(given["spd"] | {"metadata": given["spd"]["metadata"] | plan.patches.main["metadata"]})
    for pod, mark in zip(given["pods"], plan.marks, strict=True):
        state.pods.add(pod | {"metadata": pod["metadata"] | {"annotations": {keys.SPD_NAME: mark.spd}}})
    assert plan_node_cache("node1", state, options) == expect["serviceProfileConfigList"]


@cases("indicator_merge")
def test_indicator_merge_departs_by_pruning_only_what_a_plugin_wrote(given, expect):
    results = [
        PluginResult(plugin="p", at=at, declaration=given["supported"], indicators=update)
        for at, update in enumerate(given["updates"])
    ]

    def lists(spd):
        return {name: (spd.spec | spd.status).get(name, []) for name in expect}

    by_hand = summarize_spd(given["spd"])
    spared = lists(merge_results(by_hand, results))
    for name, entries in lists(by_hand).items():
        assert spared[name] == [each for each in entries if each["name"].startswith("none-exist")] + expect[name]

    names = {name: [each["name"] for each in entries] for name, entries in lists(by_hand).items()}
    by_plugin = by_hand._replace(annotations={keys.PLUGIN_ENTRIES: json.dumps({"p": {"entries": names}})})
    assert lists(merge_results(by_plugin, results)) == expect


@cases("recommendation_to_vpa")
def test_cropping(given, expect):
    state = cluster(given)
    write = targets_write(state.vpas[Flavor.KATALYST].get("default", "vpa1"), state, None, 0)
    assert on_the_wire(write["status"]) == on_the_wire(expect)


@cases("vpa_to_recommendation_status")
def test_report_back_once_the_vpa_has_taken_the_recommendation(given, expect):
    state = cluster(given)
    vpas = state.vpas[Flavor.KATALYST]
    taken = targets_write(vpas.get("default", "vpa1"), state, None, 0)
    status = report_write(vpas.add(given["vpa"] | taken), state, 0)["status"]
    assert status["containerRecommendations"] == expect["containerRecommendations"]
    assert status["conditions"][0].items() >= expect["condition"].items()


@cases("recommender_avg_load")
def test_average_load(given, expect):
    profile = Profile(namespace="default", name="spd1", spd=Spd.model_validate(given["spd"]))
    assert AvgLoadToCpuRequest().recommend(Subject(now=datetime.now(UTC), profile=profile)).to_json() == expect
