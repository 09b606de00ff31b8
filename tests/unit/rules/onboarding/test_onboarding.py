"""Which VPA a label calls for."""

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.backup import Backup
from podfit.api.meta import Ref, is_object_name
from podfit.api.records.state import VpaState
from podfit.api.size import Size
from podfit.api.vpa import generated_name
from podfit.rules.onboarding.generated import OnboardingOptions
from podfit.rules.onboarding.plan import plan_backup, plan_onboarding
from tests.harness import objects
from tests.unit.standard_cases import NAMESPACE, World

WEB, NAME = Ref("apps/v1", "Deployment", "web"), "podfit-deployment-web"


def label(world, *, namespace=None, workload=None):
    labels = {keys.MODE: namespace} if namespace is not None else {}
    world.put(kinds.NAMESPACE, {"metadata": {"name": NAMESPACE, "labels": labels}}, namespace="")
    world.deployment["metadata"]["labels"] = {"team": "a"} | ({keys.MODE: workload} if workload is not None else {})
    world.put(kinds.DEPLOYMENT, world.deployment)
    return world


def planned(world, ref=WEB, sees_namespaces=True, backup=None, **options):
    options = OnboardingOptions(**options)
    return plan_onboarding(NAMESPACE, ref, world.state, options, sees_namespaces=sees_namespaces, backup=backup)


def onboarded(mode):
    world = label(World(), namespace=mode)
    world.raw_vpa = world.put(kinds.STANDARD_VPA, planned(world).body)
    return world


@pytest.mark.parametrize(
    ("namespace", "workload", "mode"),
    [
        ("recommend", None, "Off"),
        ("apply", None, "InPlace"),
        ("apply", "recommend", "Off"),
        ("off", "apply", "InPlace"),
        (None, "Apply", "InPlace"),
        ("apply", "off", None),
        ("apply", "false", None),
        ("off", None, None),
        (None, None, None),
    ],
)
def test_the_workloads_label_wins(namespace, workload, mode):
    write = planned(label(World(), namespace=namespace, workload=workload))
    assert (write and write.body["spec"]["updatePolicy"]["updateMode"]) == mode


def test_apply_comes_with_brakes_and_then_needs_nothing():
    world = onboarded("apply")
    brakes = {keys.STAGES: "1,25%,100%", keys.MAX_STEP: "50%", keys.HPA: "hold"}
    assert world.raw_vpa["metadata"]["annotations"] == brakes | {keys.GENERATED: "apply"}
    assert planned(world) is None


def test_the_flags_stages_and_selector_are_kept_to():
    metadata = planned(label(World(), namespace="apply"), has_stages=True, label_selector="team=a").body["metadata"]
    assert keys.STAGES not in metadata["annotations"] and metadata["labels"]["team"] == "a"
    assert planned(label(World(), namespace="apply"), label_selector="team=b") is None


def carried_out(world, **options):
    """Each write until none is due, with a restore that ends at once."""
    writes = []
    while (write := planned(world, **options)) and write.verb:
        writes.append(write)
        if write.verb == "delete":
            world.state.store(kinds.STANDARD_VPA).put((NAMESPACE, NAME), None)
            options["backup"] = None
        elif write.verb == "create":
            world.raw_vpa = world.put(kinds.STANDARD_VPA, write.body)
        else:
            metadata = world.raw_vpa["metadata"]
            changes = write.body["metadata"]["annotations"] if write.body else {keys.RESTORING: None}
            metadata["annotations"] = {k: v for k, v in (metadata["annotations"] | changes).items() if v}
            world.raw_vpa["spec"] |= write.body.get("spec", {})
            world.put(kinds.STANDARD_VPA, world.raw_vpa)
    return writes


@pytest.mark.parametrize(
    ("namespace", "keep_sizes", "verbs", "said"),
    [
        (None, False, "patch restore delete", "are now to go back to their template's size"),
        ("off", False, "patch restore delete", "podfit.dev/mode=off on namespace shop"),
        ("recommend", False, "patch restore", "are now to go back to their template's size"),
        ("of", False, "patch restore", "write recommend, apply or off"),
        ("", False, "patch restore", "write recommend, apply or off"),
        (None, True, "delete", "running pods keep the sizes that they have"),
        ("recommend", True, "patch", "running pods keep the sizes that they have"),
    ],
)
def test_leaving_apply_stops_resizing_and_restores_before_it_deletes(namespace, keep_sizes, verbs, said):
    writes = carried_out(label(onboarded("apply"), namespace=namespace), keep_sizes=keep_sizes)
    assert [each.verb for each in writes] == verbs.split() and said in writes[0].message
    assert verbs == "delete" or writes[0].body["spec"]["updatePolicy"]["updateMode"] == "Off"


def test_a_vpa_that_only_recommended_is_just_deleted():
    assert [each.verb for each in carried_out(label(onboarded("recommend")))] == ["delete"]


def test_the_label_that_comes_back_ends_a_restore():
    world = onboarded("apply")
    world.annotate_vpa({keys.GENERATED: "off", keys.RESTORING: "true"})
    assert [each.verb for each in carried_out(world)] == ["patch"]
    assert keys.RESTORING not in world.raw_vpa["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("had", "namespace", "verbs"),
    [
        ({keys.GENERATED: "apply"}, None, "create restore delete"),
        ({keys.GENERATED: "off", keys.RESTORING: "true"}, None, "create restore delete"),
        ({keys.GENERATED: "apply"}, "recommend", "create restore"),
        ({keys.GENERATED: "off"}, None, ""),
    ],
)
def test_pods_are_restored_though_their_vpa_was_deleted_first(had, namespace, verbs):
    writes = carried_out(label(World(), namespace=namespace), backup=Backup(WEB, had))
    assert [each.verb for each in writes] == verbs.split()


def test_a_vpa_is_made_again_with_all_that_its_backup_has():
    state = VpaState(proven={"app": Size(50)}, proven_at=1, forced_at=2)
    kept = {keys.STATE: state.encode(), keys.PAUSED: "true", keys.USAGE: "usage", keys.KNOWN_PEAKS: "peaks"}
    world = label(World(), namespace="apply")
    write = planned(world, backup=Backup(WEB, kept | {keys.GENERATED: "apply"}))
    assert kept.items() <= write.body["metadata"]["annotations"].items() and "still paused" in write.message
    # After podfit has been away, no size counts as proven.
    write = planned(world, backup=Backup(WEB, kept | {keys.GENERATED: "off"}))
    assert write.body["metadata"]["annotations"][keys.STATE] == VpaState(forced_at=2).encode()


def test_a_backup_is_written_only_when_it_is_behind():
    world = onboarded("apply")
    backup = Backup(WEB, {keys.GENERATED: "apply"}, world.deployment["metadata"]["uid"])
    assert plan_backup(NAMESPACE, WEB, world.state, None) and not plan_backup(NAMESPACE, WEB, world.state, backup)
    world.annotate_vpa({keys.PAUSED: "true"})
    assert plan_backup(NAMESPACE, WEB, world.state, backup)[keys.PAUSED] == "true"


def test_a_namespace_that_cannot_be_seen_removes_nothing():
    assert planned(label(onboarded("apply")), sees_namespaces=False) is None


def test_a_persons_edit_stands_and_outlasts_a_change_of_label():
    world = onboarded("apply")
    world.raw_vpa["spec"]["updatePolicy"]["updateMode"] = "Off"
    world.annotate_vpa({keys.STAGES: "2,100%"})
    assert planned(world) is None
    patch = planned(label(world, namespace="recommend")).body
    assert patch["metadata"]["annotations"] == {
        keys.GENERATED: "recommend",
        keys.MAX_STEP: None,
        keys.RESTORING: "true",
    }


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        (kinds.STANDARD_VPA, objects.standard_vpa(mode="Off")),
        (kinds.KATALYST_VPA, objects.katalyst_vpa()),
        (kinds.STANDARD_VPA, objects.standard_vpa("copy", "web", annotations={keys.GENERATED: "apply"})),
    ],
    ids=["off", "katalyst", "a copy of podfit's"],
)
def test_a_persons_vpa_wins(kind, theirs):
    fresh, world = label(World(), namespace="apply"), onboarded("apply")
    for each in (fresh, world):
        each.put(kind, theirs, age=0)
    assert planned(fresh) is None
    *first, last = carried_out(world)
    assert (last.verb, last.body["preconditions"]["uid"]) == ("delete", world.raw_vpa["metadata"]["uid"])
    # One in mode Off will not watch the pods.
    assert bool(first) == (theirs["spec"]["updatePolicy"].get("updateMode") == "Off")


def test_until_podfits_vpa_is_gone_the_persons_has_the_pods():
    world = onboarded("apply").recommend(objects.recommendation({"cpu": "150m"}))
    world.vpa("InPlace", age=0)
    assert set(world.reasons(NAME)) == {"OtherVPA"}


@pytest.mark.parametrize(("target", "reason"), [("web", None), ("other", "NameTaken")])
def test_a_persons_vpa_of_the_same_name_is_never_written(target, reason):
    world = label(World(), namespace="apply")
    world.put(kinds.STANDARD_VPA, objects.standard_vpa(NAME, target))
    write = planned(world)
    assert (write and (write.verb, write.reason)) == (reason and ("", reason))
    assert planned(label(world)) is None


def test_only_what_stands_alone_gets_one():
    world = label(World(), namespace="apply")
    operator = {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "db", "uid": "1"}}
    world.owned(kinds.STATEFUL_SET, "db", operator)
    world.owned(kinds.REPLICA_SET, "db", operator)
    world.put(kinds.JOB, objects.workload(kinds.JOB, "once"))
    refs = [("apps/v1", "ReplicaSet", "web-a"), ("apps/v1", "ReplicaSet", "db"), ("batch/v1", "Job", "once")]
    assert [planned(world, Ref(*each)) for each in refs] == [None] * 3
    assert planned(world, Ref("apps/v1", "StatefulSet", "db")).verb == "create"


def test_names_are_valid_and_tell_workloads_apart():
    refs = [WEB, Ref("apps/v1", "StatefulSet", "web"), Ref("apps.kruise.io/v1", "StatefulSet", "web")]
    refs += [Ref("apps/v1", "Deployment", "a" * 223 + "." + "a" * 27 + end) for end in "xy"]
    names = set(map(generated_name, refs))
    assert len(names) == len(refs) and all(map(is_object_name, names))
