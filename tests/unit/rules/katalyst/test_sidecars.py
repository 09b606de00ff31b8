"""Each way by which a Katalyst VPA's target reaches a native sidecar."""

import json

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.vpa import Flavor
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.recommendation import targets_write
from podfit.rules.katalyst.status import APPLIED, conditions_for
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options, ResizeMethod
from podfit.rules.planner import plan
from tests.harness import objects
from tests.harness.profiles import recommendation, recommended, spd
from tests.unit.standard_cases import NAMESPACE, World
from workers.bridge.polling.inputs import subject_of

CPU = {"cpu": "150m"}
PROXY, APP = objects.katalyst_target("proxy", requests=CPU), objects.katalyst_target(requests=CPU)
FOR_ONE_POD = {"podResources": [{"podName": "web-0", "containerRecommendations": [PROXY]}]}


class Mesh(World):
    def __init__(self, status):
        super().__init__(2, annotations={keys.VPA_ENABLE: "true"}, sidecars=[objects.container("proxy")])
        self.raw_vpa = self.put(kinds.KATALYST_VPA, objects.katalyst_vpa() | {"status": status})

    @property
    def stored(self):
        return self.state.vpas[Flavor.KATALYST].get(NAMESPACE, "web")

    def plan(self, **options):
        return plan(*gather(self.stored, self.state, Options(**options), self.now), Options(**options), self.now)

    def annotate_vpa(self, annotations):
        self.raw_vpa["metadata"].setdefault("annotations", {}).update(annotations)
        self.put(kinds.KATALYST_VPA, self.raw_vpa)

    def applied(self, **options):
        context = gather(self.stored, self.state, Options(**options), self.now)[0]
        return next(c for c in conditions_for(context, self.plan(**options), Options(**options)) if c.type == APPLIED)

    def sidecars(self):
        return [cpu_of(pod) for pod in self.pods.values()]


def cpu_of(pod):
    return pod["spec"]["initContainers"][0]["resources"]["requests"]["cpu"]


@pytest.mark.parametrize(
    ("status", "sizes"),
    [
        ({"containerResources": [PROXY]}, ["150m", "150m"]),
        ({"containerResources": [PROXY, APP]}, ["150m", "150m"]),
        (FOR_ONE_POD, ["150m", "100m"]),
    ],
)
def test_a_target_in_the_status_is_applied_and_reads_so_only_once_the_sidecar_runs_it(status, sizes):
    mesh = Mesh(status)
    assert all(each.sidecar == (each.name == "proxy") for step in mesh.sync().steps for each in step.containers)
    assert (mesh.sidecars(), mesh.applied().status) == (sizes, "False")
    for name in mesh.pods:
        mesh.apply(name)
    assert mesh.applied().status == "True"


def test_a_recommendation_is_cropped_by_the_sidecars_policy_and_applied():
    mesh = Mesh({})
    mesh.raw_vpa["spec"]["resourcePolicy"]["containerPolicies"] = [{"containerName": "proxy", "maxAllowed": CPU}]
    mesh.put(kinds.KATALYST_VPA, mesh.raw_vpa)
    mesh.put(kinds.RECOMMENDATION, recommendation("web", mesh.raw_vpa, recommended("proxy", requests={"cpu": "1"})))
    mesh.put(kinds.KATALYST_VPA, mesh.raw_vpa | targets_write(mesh.stored, mesh.state, None, mesh.now))
    mesh.sync()
    assert mesh.sidecars() == ["150m"] * 2


def test_a_recommender_is_shown_the_sidecar_in_the_template_and_the_pods():
    mesh = Mesh({})
    mesh.put(kinds.SPD, spd())
    workload, profile = mesh.state.workload(NAMESPACE, mesh.stored.target), mesh.state.spds.get(NAMESPACE, "web")
    context = subject_of(mesh.stored, workload, profile, {}, mesh.state)
    assert list(context.template) == list(context.pods["web-0"]) == ["app", "proxy"]


def test_current_is_the_sidecars():
    mesh = Mesh({"containerResources": [PROXY], **FOR_ONE_POD})
    lists = resource_lists(mesh.stored, mesh.state.pods.values())
    entries = lists["containerResources"] + lists["podResources"][0]["containerRecommendations"]
    assert [each["requests"]["current"] for each in entries] == [{"cpu": "100m"}] * 2


def test_the_webhook_sizes_it():
    assert cpu_of(Mesh({"containerResources": [PROXY]}).admit()) == "150m"


@pytest.mark.parametrize(
    "status",
    [
        {"containerResources": [PROXY]},
        {"containerResources": [PROXY, objects.katalyst_target(requests={"cpu": "100m"})]},
        FOR_ONE_POD,
    ],
)
@pytest.mark.parametrize("stored", [None, {"proxy": {"requests": CPU}}], ids=["new", "named in the annotation"])
def test_the_annotation_method_says_that_it_cannot(status, stored):
    mesh, method = Mesh(status), {"resize_method": ResizeMethod.ANNOTATION}
    for name in mesh.pods if stored else ():
        mesh.edit(name, "metadata", annotations={keys.RESIZE_RESOURCES: json.dumps(stored)})
    mesh.sync(**method)
    applied = mesh.applied(**method)
    assert (mesh.sidecars(), applied.status) == (["100m"] * 2, "False")
    assert "container proxy has a target, but Katalyst's annotation cannot size a sidecar" in applied.message
