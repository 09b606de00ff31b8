"""Pods under an operator's resource, an Argo Rollout or a CronJob."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.kinds import CRON_JOB, DEPLOYMENT, JOB, REPLICA_SET, STATEFUL_SET, Kind
from podfit.api.meta import Ref
from podfit.api.pod import summarize_pod
from podfit.api.records.reading import read_state
from podfit.api.vpa import Flavor
from podfit.api.workload import summarize_scale
from podfit.cache.cluster import NoScale
from podfit.rules.advice.containers import containers_of
from podfit.rules.model.matching import covering, match_workload, selector_naming, selectors_below, vpas_selecting
from tests.harness import objects
from tests.unit.standard_cases import HOUR, NAMESPACE, SIZED, TEMPLATE, World, resources_of

DATABASE = Kind("example.com", "v1", "databases", "Database")
ROLLOUT = Kind("argoproj.io", "v1alpha1", "rollouts", "Rollout")
HASH = "rollouts-pod-template-hash"
NO_SCALE = NoScale("it has no scale subresource")


def ref_of(raw):
    return Ref(*objects.target_ref(raw).values())


def custom(world, kind=DATABASE, scale=NO_SCALE, *, name="db", watched=False, **fields):
    """`scale` is a NoScale, or the selector that the subresource gives."""
    raw = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name, "uid": name}, **fields}
    if isinstance(scale, str):
        body = {"metadata": {"namespace": NAMESPACE}, "spec": {"replicas": 2}, "status": {"selector": scale}}
        scale = summarize_scale(ref_of(raw), body)
    world.state.scales[NAMESPACE, ref_of(raw)] = scale
    if watched:
        world.state.add_workload_kind(kind)
        world.put(kind, raw)
    return raw


def vpa_of(world):
    return world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web")


def matched(world):
    return match_workload(vpa_of(world), world.state)


def blue_green(*, watched, preview=1, **fields):
    world = World(0)
    rollout = custom(world, ROLLOUT, f"app=web,{HASH}=blue", watched=watched, **fields)
    for side, replicas in (("blue", 1), ("green", preview)):
        replica_set = world.owned(REPLICA_SET, side, rollout, replicas=replicas)
        for _ in range(replicas):
            world.run(world.new_pod(owner=replica_set, labels={"app": "web", HASH: side}))
    return world, rollout, replica_set


@pytest.mark.parametrize("watched", [False, True])
def test_both_sides_of_a_rollout_are_sized(watched):
    world, rollout, green = blue_green(watched=watched)
    assert world.vpa("InPlace", of=rollout).reasons() == ["Resize"] * 2
    assert resources_of(world.admit(world.new_pod(owner=green, labels={"app": "web", HASH: "green"}))) == SIZED
    assert len(containers_of(vpa_of(world), world.state).containers[0].replicas) == 2
    assert resources_of(world.admit()) == TEMPLATE, "a Deployment's pod with the same labels"


@pytest.mark.parametrize(
    "fields",
    [{"spec": {"selector": {"matchLabels": {"app": "web"}}}}, {"status": {"selector": f"app=web,{HASH}=blue"}}],
)
def test_a_katalyst_vpa_selects_both_sides_of_a_watched_rollout(fields):
    world, rollout, _ = blue_green(watched=True, **fields)
    world.put(kinds.KATALYST_VPA, objects.katalyst_vpa("web", rollout))
    assert [len(vpas_selecting(pod, world.state)) for pod in world.state.pods.values()] == [1, 1]


@pytest.mark.parametrize("scale", [NO_SCALE, NoScale("it failed", certain=False), "app=web"])
@pytest.mark.parametrize("kind", [STATEFUL_SET, DEPLOYMENT, kinds.DAEMON_SET, JOB])
def test_a_workload_under_an_operator_can_be_named(kind, scale):
    world = World(0)
    workload = world.owned(kind, "db", custom(world, scale=scale))
    world.run(world.new_pod(owner=workload))
    assert world.vpa("InPlace", of=workload).reasons() == ["Resize"]
    assert resources_of(world.admit(world.new_pod(owner=workload))) == SIZED


@pytest.mark.parametrize(("scale", "pods"), [(NO_SCALE, 1), (NoScale("it failed", certain=False), 0), ("app=web", 0)])
def test_a_replica_set_can_be_named_only_if_its_owner_has_no_scale(scale, pods):
    world = World(0)
    replica_set = world.owned(REPLICA_SET, "db", custom(world, scale=scale))
    world.run(world.new_pod(owner=replica_set))
    assert world.vpa("InPlace", of=replica_set).reasons() == ["Resize"] * pods


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": ""}, {"watched": True}, {"watched": True, "spec": {"selector": {"monitors": "all"}}}],
    ids=["no scale", "a scale with no selector", "watched", "watched, with a selector for something else"],
)
def test_an_owner_has_all_the_pods_below_it_and_no_others(options):
    world = World(1)
    owner, other = custom(world, **options), custom(world, name="other")
    proxy = world.owned(REPLICA_SET, "proxy-a", world.owned(DEPLOYMENT, "proxy", owner))
    ours = (owner, proxy, world.owned(STATEFUL_SET, "a", owner), world.owned(STATEFUL_SET, "b", owner))
    for each in (*ours, other, world.owned(STATEFUL_SET, "c", other), None):
        world.run(world.new_pod(owner=each))
    world.vpa("InPlace", of=owner)
    assert [step.pod for step in world.plan().steps] == ["web-1", "web-2", "web-3", "web-4"]
    assert [resources_of(world.admit(world.new_pod(owner=each))) for each in (*ours, other)] == [SIZED] * 4 + [TEMPLATE]
    assert len(containers_of(vpa_of(world), world.state).containers[0].replicas) == 4


def test_the_selector_of_an_owners_scale_still_narrows():
    world = World(0)
    owner = custom(world, scale="role=data")
    for role in ("data", "backup"):
        world.run(world.new_pod(owner=owner, labels={"role": role}))
    assert [step.pod for step in world.vpa("InPlace", of=owner).plan().steps] == ["web-0"]


@pytest.mark.parametrize("older", ["owner", "workload"])
def test_of_a_vpa_for_the_owner_and_one_for_its_workload_the_older_wins(older):
    world = World(0)
    owner = custom(world)
    targets = {"owner": owner, "workload": world.owned(STATEFUL_SET, "db", owner)}
    world.run(world.new_pod(owner=targets["workload"]))
    world.vpa("InPlace", name="older", of=targets.pop(older), age=2 * HOUR)
    world.vpa("InPlace", {"cpu": "1"}, of=targets.popitem()[1])
    assert (world.reasons("older"), world.reasons()) == (["Resize"], ["OtherVPA"])
    assert [notice.reason for notice in world.plan().notices] == ["OverlappingVPAs"]
    pod = world.new_pod()
    pod["metadata"]["ownerReferences"] = world.pods["web-0"]["metadata"]["ownerReferences"]
    assert resources_of(world.admit(pod)) == SIZED


@pytest.mark.parametrize(
    ("scale", "watched"), [(NO_SCALE, False), (NO_SCALE, True), (NoScale("it does not exist", missing=True), False)]
)
def test_an_owner_that_does_not_exist_is_reported(scale, watched):
    world = World()
    owner = custom(world, scale=scale)
    if watched:
        world.state.add_workload_kind(DATABASE)
    (notice,) = world.vpa(of=owner).plan().notices
    assert notice.reason == "NoPodsMatched" and "workload not found: Database db" in notice.message


def test_an_owner_that_has_no_pods_for_a_moment_keeps_its_trial_and_its_next_pod_is_sized():
    world = World(0)
    owner = custom(world)
    world.run(world.new_pod(owner=owner))
    world.vpa("InPlace", of=owner).sync()
    trial = read_state(vpa_of(world).annotations[keys.STATE]).trial
    world.state.pods.put((NAMESPACE, "web-0"), None)
    world.sync()
    assert trial and read_state(vpa_of(world).annotations[keys.STATE]).trial == trial
    assert resources_of(world.admit(world.new_pod(owner=owner))) == SIZED


def test_a_nodes_pods_are_never_managed():
    world = World(0)
    node = custom(world, kinds.NODE)
    world.run(world.new_pod(owner=node))
    assert world.vpa(of=node).reasons() == []


@pytest.mark.parametrize("labels", [{}, {"app": "web"}])
def test_a_cron_job_sizes_the_pods_of_its_jobs_which_cannot_be_named(labels):
    world = World(0)
    spec = {"jobTemplate": {"spec": {"template": {"metadata": {"labels": labels}, "spec": objects.pod_spec()}}}}
    cron_job = world.put(CRON_JOB, objects.workload(CRON_JOB) | {"spec": spec})
    running, following = (world.owned(JOB, name, cron_job) for name in ("web-1", "web-2"))
    world.run(world.new_pod(owner=running))
    assert world.vpa("InPlace", of=cron_job).reasons() == ["Resize"]
    assert resources_of(world.admit(world.new_pod(owner=following))) == SIZED
    assert "controlled by CronJob web; set spec.targetRef to that" in matched(world.vpa(of=running)).problem


@pytest.mark.parametrize("options", [{}, {"scale": "app=web"}, {"watched": True}])
@pytest.mark.parametrize(("updated", "rolling"), [(1, True), (2, False)])
def test_an_owner_rolls_out_while_a_workload_below_it_does(options, updated, rolling):
    world = World(0)
    owner = custom(world, **options)
    world.owned(STATEFUL_SET, "db", owner)
    deployment = world.owned(DEPLOYMENT, "proxy", owner)
    world.put(DEPLOYMENT, deployment | {"status": {"replicas": 2, "updatedReplicas": updated}})
    assert matched(world.vpa(of=owner)).workload.rolling_out is rolling


@pytest.mark.parametrize(
    ("watched", "preview", "wanted", "rolling"),
    [(False, 1, "green", True), (False, 0, "blue", False), (True, 0, "green", True), (True, 0, "blue", False)],
)
def test_a_rollout_rolls_out_by_its_status_or_by_its_replica_sets(watched, preview, wanted, rolling):
    status = {"stableRS": "blue", "currentPodHash": wanted}
    world, rollout, _ = blue_green(watched=watched, preview=preview, status=status)
    assert matched(world.vpa(of=rollout)).workload.rolling_out is rolling


@pytest.mark.parametrize(
    ("mode", "restart_on", "reason"),
    [("Recreate", (), "WorkloadRollingOut"), ("InPlace", ("cpu",), "WorkloadRollingOut"), ("InPlace", (), "Resize")],
)
def test_a_workload_that_rolls_out_holds_only_what_disrupts(mode, restart_on, reason):
    world = World(restart_on=restart_on).vpa(mode, {"cpu": "150m"})
    world.put(DEPLOYMENT, world.deployment | {"status": {"replicas": 3, "updatedReplicas": 1}})
    assert world.reasons() == [reason] * 2
    world.put(DEPLOYMENT, world.deployment | {"status": {"replicas": 2, "updatedReplicas": 2}})
    assert world.plan().steps


@pytest.mark.parametrize(
    ("selectors", "cover"),
    [
        (["app=db,shard=a"], "app=db,shard=a"),
        (["app=db,shard=a", "app=db,shard in (b,c)"], "app=db,shard in (a,b,c)"),
        (["app=db,shard=a", "app=proxy,!shard"], "app in (db,proxy)"),
        (["app=db", "job=backup"], ""),
        (["app=db", ""], ""),
        ([f"job={n}" for n in range(51)], "job"),
    ],
)
def test_one_selector_covers_several(selectors, cover):
    assert covering(selectors) == cover


def test_the_selectors_below_an_owner_are_those_of_what_makes_pods():
    world = World(0)
    owner = custom(world)
    world.owned(REPLICA_SET, "proxy-a", world.owned(DEPLOYMENT, "proxy", owner))
    world.owned(CRON_JOB, "backup", owner)
    assert selectors_below(NAMESPACE, ref_of(owner), world.state) == ["app=web"]


@pytest.mark.parametrize(
    ("labels", "selector"),
    [
        ([{"cluster": "db", "role": "primary"}], "cluster=db"),
        ([{"cluster": "db", "app": "db"}, {"cluster": "db", "app": "proxy"}], "cluster=db"),
        ([{"role": "primary"}], ""),
    ],
)
def test_an_owners_own_pods_are_listed_by_the_labels_that_name_it(labels, selector):
    pods = [summarize_pod(objects.pod("pod", labels=each)) for each in labels]
    assert selector_naming(Ref("", "Database", "db"), pods) == selector
