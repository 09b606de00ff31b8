"""Cases transcribed from Katalyst's own tests, where they lie beside the checkout."""

import json
from pathlib import Path

import pytest

from podfit.api import annotations as keys
from podfit.api.kinds import STATEFUL_SET
from podfit.api.pod import summarize_pod
from podfit.api.translate import translate
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import conditions_for
from podfit.rules.katalyst.upkeep import owner_references
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options, ResizeMethod
from podfit.rules.planner import plan
from podfit.rules.sizing.refusals import invalid_values, qos_change
from tests.harness import objects

CASES_FILE = Path(__file__).parents[5] / "shared/cases/katalyst-cases.json"
CASES = json.loads(CASES_FILE.read_text()) if CASES_FILE.exists() else []
AS_KATALYST = Options(resize_method=ResizeMethod.ANNOTATION)

pytestmark = pytest.mark.skipif(not CASES, reason="Katalyst's cases are not beside the checkout")


def cases(*kinds):
    chosen = [pytest.param(c["input"], c["expect"], id=c["id"]) for c in CASES if c["kind"] in kinds]
    return pytest.mark.parametrize(("given", "expected"), chosen)


def planned(given):
    state = ClusterState()
    state.workloads[STATEFUL_SET].add(given["workload"])
    for pod in given["pods"]:
        state.pods.add(pod)
    context, pods = gather(state.vpas[Flavor.KATALYST].add(given["vpa"]), state, AS_KATALYST, 0)
    return context, plan(context, pods, AS_KATALYST, 0)


def without_empty(value):
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := without_empty(each))}
    return [without_empty(each) for each in value] if isinstance(value, list) else value


@cases("vpa_sync")
def test_sync(given, expected):
    context, decided = planned(given)
    annotations = {pod["metadata"]["name"]: {} for pod in given["pods"]}
    asked = {step.pod: {k: v for k, v in step.annotations.items() if k != keys.LAST_CHANGE} for step in decided.steps}
    assert annotations | asked == expected["podAnnotations"]
    owners = owner_references(context.vpa, context.match.workload) or []
    assert without_empty(owners) == expected["vpaOwnerReferences"]


@cases("vpa_no_pods_matched", "vpa_applied_condition")
def test_conditions(given, expected):
    if "vpa" not in given:
        workload = objects.workload(STATEFUL_SET, "sts1", selector={"workload": "sts1"})
        given = given | {"workload": workload, "vpa": objects.katalyst_vpa("vpa1", workload)}
        for each in (workload, given["vpa"]):
            each["metadata"]["namespace"] = "default"
        assert all(keys.RESIZE_RESOURCES in pod["metadata"]["annotations"] for pod in given["pods"])
    conditions = conditions_for(*planned(given), AS_KATALYST)
    assert expected["condition"] in [condition.to_json() for condition in conditions]


@cases("vpa_status_current")
def test_current(given, expected):
    vpa = translate(Flavor.KATALYST, given["vpa"])
    status = vpa.status | resource_lists(vpa, map(summarize_pod, given["pods"]))
    assert without_empty(status) == without_empty(expected)


@cases("vpa_status_legal")
def test_legality(given, expected):
    vpa, pod = translate(Flavor.KATALYST, given["vpa"]), summarize_pod(given["pods"][0])
    targets = vpa.targets | vpa.pod_targets.get(pod.name, {})
    sizes = {name: size.overlaid(targets[name].size) if name in targets else size for name, size in pod.sizes.items()}
    obstacle = invalid_values(pod, sizes) or qos_change(pod, sizes)
    assert (obstacle is None) == expected["legal"]
    assert (obstacle.detail.removeprefix("container c1: ") if obstacle else "") == expected["message"]
