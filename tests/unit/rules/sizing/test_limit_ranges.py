"""Each way in which the API server would refuse or change a size. `tests/limit_ranges` asks a real one."""

import pytest

from podfit.api.pod import summarize_pod
from podfit.api.size import Size
from podfit.rules.model.plan import Action
from podfit.rules.model.totals import pod_totals
from tests.harness.objects import container, recommendation
from tests.unit.standard_cases import World, resources_of
from tests.unit.toy_cluster import ToyCluster

REQUESTS_ONLY = [{"containerName": "*", "controlledValues": "RequestsOnly"}]
STORAGE = "ephemeral-storage"


def sides(resource, text):
    """From `request/limit`, with `-` for one that is not set."""
    request, limit = (None if each == "-" else {resource: each} for each in text.split("/"))
    return {"requests": request, "limits": limit}


def world_of(resource="cpu", **sizes):
    """A container's name says what it is."""
    made = [container(name, **sides(resource, text)) for name, text in sizes.items()]
    inits = [each for each in made if each["name"].startswith(("init", "sidecar"))]
    spec = [each | ({"restartPolicy": "Always"} if each["name"].startswith("sidecar") else {}) for each in inits]
    return World(containers=[each for each in made if each not in inits], pod_spec={"initContainers": spec})


def aim(world, mode="InPlace", resource="cpu", policies=None, **targets):
    world.vpa(mode, container_policies=policies)
    return world.recommend(*(recommendation({resource: target}, name) for name, target in targets.items()))


def described(raw):
    return {name: size.describe() for name, size in summarize_pod(raw).sizes.items()}


def both_ways(world, resource="cpu"):
    """What a resize gives, which must be what the webhook gives."""
    admitted = described(world.admit())
    world.sync()
    assert described(world.pods["web-0"]) == admitted
    return {name: text.removeprefix(f"{resource} ") for name, text in admitted.items()}


def limit(cluster, **item):
    raw = {"metadata": {"name": "limits"}, "spec": {"limits": [{"type": "Container"} | item]}}
    cluster.state.limit_ranges.add(raw)


@pytest.mark.parametrize(
    ("sizes", "request_and_limit"),
    [
        ({"app": "100m/200m", "sidecar": "10m/20m", "init": "500m/500m"}, (510, 520)),
        ({"app": "100m/200m", "init": "500m/500m", "sidecar": "10m/20m"}, (500, 500)),
        ({"app": "495m/-", "init": "500m/500m", "sidecar": "10m/20m"}, (505, 500)),
        ({"app": "1m/-", "sidecar1": "10m/-", "init1": "300m/-", "sidecar2": "200m/-", "init2": "150m/-"}, (360, 0)),
    ],
)
def test_an_init_container_runs_beside_the_sidecars_before_it(sizes, request_and_limit):
    assert pod_totals(summarize_pod(world_of(**sizes).new_pod()), {}) == Size(*request_and_limit, 0, 0)


@pytest.mark.parametrize(
    ("sizes", "item", "targets", "gets"),
    [
        pytest.param(
            {"app": "100m/200m", "sidecar": "10m/20m", "init": "800m/800m"},
            {"type": "Pod", "max": {"cpu": "1"}},
            {"app": "300m", "sidecar": "150m"},
            {"app": "300m/600m", "sidecar": "100m/200m"},
            id="only the sidecar gives way to the init container after it",
        ),
        pytest.param(
            {"app": "100m/200m", "init": "800m/800m", "sidecar": "10m/20m"},
            {"type": "Pod", "max": {"cpu": "1"}},
            {"app": "300m", "sidecar": "150m"},
            {"app": "300m/600m", "sidecar": "150m/300m"},
            id="and not to one before it",
        ),
        pytest.param(
            {"app": "100m/200m", "init": "800m/800m"},
            {"type": "Pod", "min": {"cpu": "500m"}},
            {"app": "50m"},
            {"app": "50m/100m"},
            id="an init container meets the pod's minimum",
        ),
        pytest.param(
            {"app": "300m/300m", "second": "300m/-"},
            {"type": "Pod", "min": {"cpu": "300m"}},
            {"app": "100m"},
            {"app": "300m/300m", "second": "300m/-"},
            id="the pod's minimum holds for its limits too",
        ),
        pytest.param(
            {"app": "300m/300m", "second": "100m/-"},
            {"type": "Pod", "max": {"cpu": "1"}},
            {"app": "1", "second": "1"},
            {"app": "500m/500m", "second": "500m/-"},
            id="the pod's maximum holds for its requests too",
        ),
        pytest.param(
            {"app": "2/4013m"},
            {"maxLimitRequestRatio": {"cpu": "2.007"}},
            {"app": "100m"},
            {"app": "100m/200m"},
            id="under a ratio's edge",
        ),
        *(
            pytest.param(
                {"app": "2/4014m"},
                {"type": kind, "maxLimitRequestRatio": {"cpu": "2.007"}},
                {"app": "1"},
                {"app": "1/2006m"},
                id=f"off the floating-point edge of a {kind} ratio",
            )
            for kind in ("Container", "Pod")
        ),
        pytest.param(
            {"app": "100m/400m"},
            {"maxLimitRequestRatio": {"cpu": "2"}},
            {"app": "150m"},
            {"app": "150m/300m"},
            id="a ratio that is newer than the pod",
        ),
        pytest.param(
            {"app": "100m/400m", "second": "400m/400m"},
            {"type": "Pod", "maxLimitRequestRatio": {"cpu": "2"}},
            {"app": "200m", "second": "100m"},
            {"app": "200m/500m", "second": "100m/100m"},
            id="a shift between containers changes the pod's ratio",
        ),
        pytest.param(
            {"app": "100m/1"},
            {"min": {"cpu": "200m"}, "max": {"cpu": "500m"}},
            {"app": "150m"},
            {"app": "200m/500m"},
            id="no room for the pod's own ratio",
        ),
        pytest.param(
            {"app": "-/-", "second": "100m/100m"},
            {"default": {"cpu": "400m"}, "defaultRequest": {"cpu": "100m"}},
            {"app": "200m"},
            {"app": "200m/800m", "second": "100m/100m"},
            id="the ratio of the defaults",
        ),
    ],
)
def test_a_standard_size_is_made_to_fit(sizes, item, targets, gets):
    world = aim(world_of(**sizes), **targets)
    world.limit_range(**item)
    assert both_ways(world) == gets


def test_a_container_at_its_own_bound_moves_the_others_further():
    world = aim(world_of(app="100m/100m", second="100m/100m"), app="100m", second="1900m")
    world.limit_range("containers", min={"cpu": "100m"})
    world.limit_range("pods", type="Pod", max={"cpu": "1"})
    assert both_ways(world) == {"app": "100m/100m", "second": "900m/900m"}


@pytest.mark.parametrize("kind", ["Container", "Pod"])
def test_a_request_stays_near_enough_to_a_limit_that_stays(kind):
    world = aim(world_of(app="2/2007m"), policies=REQUESTS_ONLY, app="100m")
    world.limit_range(type=kind, maxLimitRequestRatio={"cpu": "2.007"})
    assert both_ways(world) == {"app": "1001m/2007m"}


@pytest.mark.parametrize(
    ("has", "policies", "item", "gets"),
    [
        ("1Gi/1Gi", None, {"max": {"memory": "1.2Gi"}}, "1288490188/1288490188"),
        ("1Gi/1Gi", None, {"type": "Pod", "max": {"memory": "1.2Gi"}}, "1288490188/1288490188"),
        ("1Gi/1.2Gi", REQUESTS_ONLY, {}, "1288490188/1288490189"),
    ],
)
def test_a_fraction_of_a_byte_is_not_rounded_past(has, policies, item, gets):
    world = aim(world_of("memory", app=has), resource="memory", policies=policies, app="2Gi")
    world.limit_range(**item)
    assert both_ways(world, "memory") == {"app": gets}


def test_fractions_that_add_up_to_the_maximum_do_not_hold_the_other_resource():
    containers = [container(name, limits={"memory": most}) for name, most in (("app", "1.2Gi"), ("second", "0.8Gi"))]
    world = aim(World(containers=containers), app="150m")
    world.limit_range(type="Pod", max={"memory": "2Gi"})
    assert world.reasons() == ["Resize"] * 2


def test_a_burstable_pod_at_the_minimum_is_kept_burstable_by_its_other_resource():
    world = World(requests={"cpu": "100m", "memory": "64Mi"}, limits={"cpu": "100m", "memory": "128Mi"})
    world.vpa("InPlace", {"cpu": "100m", "memory": "1Gi"}, container_policies=REQUESTS_ONLY)
    world.limit_range(min={"cpu": "100m"})
    assert both_ways(world) == {"app": "100m/100m, memory 127Mi/128Mi"}


@pytest.mark.parametrize(
    ("sizes", "item", "lacks"),
    [
        ({"second": "10m/-"}, {"default": {"cpu": "1"}}, "cpu limit, which a resize would add to container second"),
        ({}, {"default": {"memory": "1Gi"}}, "memory limit, which a resize would add to container app"),
        ({"init": "-/-"}, {"defaultRequest": {"cpu": "1"}}, "cpu request, which a resize would add to container init"),
        ({}, {"defaultRequest": {STORAGE: "1Gi"}}, f"{STORAGE} request, which a resize would add to container app"),
    ],
)
def test_a_pod_that_a_resize_would_give_a_newer_default_can_only_be_replaced(sizes, item, lacks):
    world = aim(world_of(app="100m/200m", **sizes), app="150m")
    world.limit_range(**item)
    decided = world.plan()
    assert not decided.steps
    assert decided.verdicts[0].reason == "PodResizeUnsupported"
    assert lacks in decided.verdicts[0].detail
    assert "Evict" in aim(world, "InPlaceOrRecreate", app="150m").reasons()


def test_a_resize_names_the_default_requests_that_it_would_gain():
    world = aim(world_of(app="100m/200m", second="-/-"), app="150m")
    world.limit_range(defaultRequest={"cpu": "20m"})
    world.sync()
    assert described(world.pods["web-0"]) == {"app": "cpu 150m/300m", "second": "cpu 20m/-"}


def test_a_default_that_would_change_the_qos_class_is_seen():
    world = aim(world_of(app="100m/100m"), app="150m")
    world.limit_range(defaultRequest={"memory": "1Gi"}, default={"memory": "1Gi"})
    assert not world.plan().steps


def test_an_oom_kill_is_answered_at_the_price_of_a_default_cpu_limit():
    cluster = ToyCluster(1, limits={"memory": "128Mi"})
    limit(cluster, default={"cpu": "1"})
    cluster.kill("web-0")
    cluster.sync()
    assert cluster.resources("web-0")["limits"] == {"cpu": "1", "memory": "228Mi"}


def test_a_request_follows_a_raised_limit_as_far_as_the_ratio_demands():
    cluster = ToyCluster(1)
    cluster.target(requests={"memory": "64Mi"})
    limit(cluster, maxLimitRequestRatio={"memory": "2"})
    cluster.kill("web-0")
    cluster.sync()
    assert cluster.values("requests", "memory") + cluster.values("limits", "memory") == ["114Mi", "228Mi"]
    assert not cluster.sync(after=5)


@pytest.mark.parametrize(
    ("has", "item", "target", "reason"),
    [
        ("1/2", {"maxLimitRequestRatio": {"cpu": "2.007"}}, "1/2007m", "LimitRange"),
        ("100m/-", {"default": {"cpu": "200m"}}, "300m/-", "LimitRange"),
        ("100m/-", {"default": {"cpu": "200m"}}, "150m/-", "PodResizeUnsupported"),
        ("100m/-", {"default": {"cpu": "200m"}}, "150m/400m", "Resize"),
    ],
)
def test_a_katalyst_target_is_given_exactly_or_not_at_all(has, item, target, reason):
    cluster = ToyCluster(1, **sides("cpu", has))
    cluster.target(**sides("cpu", target))
    limit(cluster, **item)
    assert cluster.reasons() == [reason]


def test_a_katalyst_limit_brings_the_request_that_the_api_server_would_add():
    cluster = ToyCluster(1, requests={"memory": "64Mi"}, limits=None)
    cluster.target(limits={"cpu": "300m"})
    cluster.sync()
    assert cluster.values("requests", "cpu") == ["300m"]


@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "Recreate"])
@pytest.mark.parametrize(
    ("sizes", "item"),
    [
        ({"init": "2/2"}, {"max": {"cpu": "1"}}),
        ({"second": "2/-"}, {"default": {"cpu": "1"}}),
        ({"second": "-/-"}, {"type": "Pod", "max": {"cpu": "1"}}),
        ({}, {"type": "Pod", "max": {STORAGE: "1Gi"}}),
    ],
)
def test_nothing_is_done_to_a_pod_that_a_newer_limit_range_refuses_at_any_size(mode, sizes, item):
    world = aim(world_of(app="100m/200m", **sizes), mode, app="150m")
    world.limit_range(**item)
    world.limit_range("defaults", default={"cpu": "1"}, defaultRequest={"cpu": "1"})
    assert world.reasons() == ["LimitRange"] * 2


@pytest.mark.parametrize(("name", "group"), [("second", "containers"), ("init", "initContainers")])
@pytest.mark.parametrize(("defaults", "evicts"), [(["2"], True), (["500m"], False), (["2", "500m"], False)])
def test_a_replacement_gets_the_defaults_of_today_in_any_order(name, group, defaults, evicts):
    world = aim(world_of(app="100m/200m", **{name: "1/-"}), "Recreate", app="150m")
    for pod in world.pods.values():
        pod["spec"][group][-1]["resources"]["limits"] = {"cpu": "3"}
        world.apply(pod["metadata"]["name"])
    for default in defaults:
        world.limit_range(f"default-{default}", default={"cpu": default})
    assert any(step.action is Action.EVICT for step in world.plan().steps) == evicts


def test_a_replacement_may_be_one_that_only_the_webhook_makes_admissible():
    world = aim(world_of(app="1/2"), "Recreate", app="150m")
    world.limit_range(max={"cpu": "1"})
    assert "Evict" in world.reasons()
    assert resources_of(world.admit()) == sides("cpu", "150m/300m")


def test_a_newer_default_counts_against_a_quota():
    world = aim(world_of(app="100m/200m"), "Recreate", app="150m")
    world.limit_range(default={"memory": "1Gi"})
    world.quota({"limits.memory": "500Mi"}, {})
    assert world.reasons() == ["ResourceQuota"] * 2
