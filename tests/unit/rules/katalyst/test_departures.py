"""The status and the requests in the corners that docs/migrate.md lists."""

import pytest

from podfit.api import annotations as keys
from podfit.api.times import format_time
from podfit.api.vpa import Flavor
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import APPLIED, conditions_for
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options, ResizeMethod
from podfit.rules.planner import plan
from tests.harness import objects
from tests.harness.profiles import state_of, stored

BY_ANNOTATION = Options(resize_method=ResizeMethod.ANNOTATION)
NOW = 1_800_000_000
WEB = stored(objects.workload())
HALF = objects.katalyst_target(requests={"cpu": "0.5"})


def vpa(status=None, **options):
    return stored(objects.katalyst_vpa(**options)) | {"status": status or {"containerResources": [HALF]}}


def pod(name="p", cpu="100m", phase="Running", **metadata):
    body = objects.pod(name, labels={"app": "web"}, requests={"cpu": cpu}, limits=None)
    running = {"name": "app", "state": {"running": {}}}
    return stored(body, **metadata) | {"status": {"phase": phase, "containerStatuses": [running]}}


def synced(*bodies):
    """`RecommendationApplied`, the lists to write in the status, and each pod's request."""
    state = state_of(*bodies)
    context, pods = gather(state.vpas[Flavor.KATALYST].get("default", "web"), state, BY_ANNOTATION, NOW)
    decided = plan(context, pods, BY_ANNOTATION, NOW)
    (applied,) = (each for each in conditions_for(context, decided, BY_ANNOTATION) if each.type == APPLIED)
    requests = {step.pod: step.annotations.get(keys.RESIZE_RESOURCES) for step in decided.steps}
    return applied, resource_lists(context.vpa, pods.pods), requests


PENDING = pod(created=1, annotations={keys.RESIZE_RESOURCES: '{"app":{"requests":{"cpu":"500m"}}}'})


@pytest.mark.parametrize(
    ("bodies", "status", "message"),
    [
        ([WEB, vpa({"conditions": []}), pod()], "False", "there is no recommendation for these pods"),
        ([vpa(), pod()], "False", "TargetRef workload not found: Deployment web"),
        ([WEB, vpa(), PENDING], "False", "failed to update 1 pods, active 1 pods, total 1 pods"),
        ([WEB, vpa(update_policy={"podMatchingStrategy": "ForFreshPod"}), PENDING], "True", None),
    ],
)
def test_applied_is_about_the_pods_that_should_have_a_target(bodies, status, message):
    applied, _, _ = synced(*bodies)
    assert (applied.status, applied.message) == (status, message)


def test_recreate_asks_for_nothing_but_reports_current():
    _, lists, requests = synced(WEB, vpa(strategy="Recreate"), pod())
    assert (lists["containerResources"][0]["requests"]["current"], requests) == ({"cpu": "100m"}, {})


def test_a_deleted_pod_leaves_the_general_current_and_keeps_its_own():
    entry = HALF | {"requests": HALF["requests"] | {"current": {"cpu": "50m"}}}
    status = {"containerResources": [entry], "podResources": [{"podName": "gone", "containerRecommendations": [entry]}]}
    _, lists, _ = synced(WEB, vpa(status), pod())
    assert lists.keys() == {"containerResources"}
    assert lists["containerResources"][0]["requests"]["current"] == {"cpu": "100m"}


@pytest.mark.parametrize(
    "leaving", [{"phase": "Succeeded"}, {"phase": "Failed"}, {"deletionTimestamp": format_time(NOW)}]
)
def test_a_finished_or_terminating_pod_gets_no_request(leaving):
    _, _, requests = synced(WEB, vpa(), pod(), pod("old", **leaving))
    assert requests.keys() == {"p"}


def test_a_target_keeps_its_spelling_and_what_podfit_writes_is_canonical():
    _, lists, _ = synced(WEB, vpa(), pod(cpu="500m"))
    assert lists["containerResources"][0]["requests"] == {"target": {"cpu": "0.5"}, "current": {"cpu": "500m"}}
    _, _, requests = synced(WEB, vpa(), pod())
    assert requests == {"p": '{"app":{"requests":{"cpu":"500m"}}}'}
