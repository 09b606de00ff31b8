"""The judge of a chaos run notices each kind of breach."""

import json
from contextlib import nullcontext
from dataclasses import replace

import pytest

from podfit.api import annotations as keys
from podfit.sandbox.audit import Request
from tests.chaos import cast
from tests.chaos.diary import Diary, Pause, Span
from tests.chaos.history import Change
from tests.chaos.outcome import pods_have_their_sizes
from tests.chaos.safety import breaches

OLD, MIDDLE, NEW = cast.FIRST_TARGET, (150, 96), (200, 128)
CUT, BY_HAND = (80, 30), (491, 301)


def diary(roles=None):
    made = Diary.for_roles(roles or cast.ROLES.values())
    for role in made.roles:
        made.targets[role.name] += [(1, CUT)] if role.cut else [] if role.grows else [(1, MIDDLE), (2, NEW)]
    made.raised_pods["rescued-katalyst-0"] = made.raised_templates["template-katalyst"] = BY_HAND
    return made


def pod(name, spec=OLD, running=OLD, *, uid="", ready=True, evicted=False, killed=False, labels=None):
    owner = {"kind": "StatefulSet", "name": name.rpartition("-")[0]}
    conditions = [{"type": "Ready", "status": str(ready and not killed)}]
    metadata = {"name": name, "uid": uid or name, "ownerReferences": [owner], "labels": labels or {}}
    if evicted:
        metadata["deletionTimestamp"] = "now"
        conditions.append({"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"})
    state = {"waiting": {"reason": "CrashLoopBackOff"}} if killed else {"running": {}}
    return {
        "metadata": metadata,
        "spec": {"containers": [{"name": "app", "resources": cast.resources(spec)}]},
        "status": {
            "conditions": conditions,
            "containerStatuses": [{"resources": running and cast.resources(running), "state": state}],
        },
    }


def history(steps, gap=20):
    """Each step is a pod before and after. They are `gap` seconds apart, and the first is at 0."""
    return [Change(10 + index, gap * index, *step) for index, step in enumerate(steps)]


def judged(*steps, writes=(), gap=20, **entries):
    known = replace(diary(), **entries)
    return "\n".join(breaches(history(steps, gap), writes, known))


def create(name, size, **options):
    return None, pod(name, size, None, **options)


def resize(name, to=NEW, start=OLD, **options):
    return pod(name, start, start, **options), pod(name, to, start, **options)


def applied(name, size=NEW):
    return pod(name, size), pod(name, size, size)


def kill(name, size=CUT):
    return pod(name, size, size), pod(name, size, size, killed=True)


def evict(name, size=OLD):
    return pod(name, size), pod(name, size, evicted=True)


def replaced(name):
    return pod(name, NEW, uid="new", ready=False), pod(name, NEW, NEW, uid="new")


def write(name, verb="create", subresource="eviction"):
    return Request("podfit", verb, "pods", subresource, "", name, 201)


def test_memory_may_go_ahead_of_a_restart_that_has_to_wait_but_cpu_may_not():
    assert judged(*(resize(f"restarting-{n}", (OLD[0], NEW[1])) for n in range(3))) == ""
    assert "nobody had asked for" in judged(resize("restarting-0", (NEW[0], OLD[1])))


def test_changes_within_the_budgets_pass():
    restarts = [resize("restarting-0"), resize("restarting-1"), applied("restarting-0"), resize("restarting-2")]
    evictions = [evict("guarded-0"), replaced("guarded-0"), evict("guarded-1")]
    stages = [resize("staged-0"), applied("staged-0"), resize("staged-1"), resize("staged-2")]
    assert judged(*restarts, *evictions, *stages, writes=[write("guarded-0"), write("guarded-1")]) == ""


@pytest.mark.parametrize(
    ("steps", "writes", "said"),
    [
        ([resize(f"restarting-{n}") for n in range(3)], [], "restarting at once"),
        ([evict(f"recreated-{n}") for n in range(3)], [], "the budget is 2"),
        ([evict("guarded-0"), evict("guarded-1")], [], "the budget is 1"),
        ([evict("recreated-0")], [write("recreated-0")] * 2, "evicted 1 more times"),
        ([evict("recreated-0", NEW)], [], "evicted for nothing"),
        ([evict("web-0")], [], "evicted for nothing"),
        ([], [write("web-0", "delete", "")], "without an eviction"),
        ([resize("web-0", (1, 1))], [], "nobody had asked for"),
        ([resize("web-0", MIDDLE, NEW)], [], "older target"),
        ([resize("staged-0"), resize("staged-1")], [], "no pod had run with"),
        ([create("standard-0", (1, 1))], [], "nobody had asked for"),
        ([resize("web-0", (NEW[0], MIDDLE[1]))], [], "nobody had asked for"),
        ([resize("staged-0", MIDDLE, NEW)], [], "older target"),
        ([resize("cut-initial-0", CUT)], [], "its mode forbids"),
        ([resize("growing-katalyst-0", (100, 114))], [], "nobody had asked for"),
        ([kill("growing-katalyst-0", OLD), resize("growing-katalyst-0", (100, 500))], [], "nobody had asked for"),
        ([kill("cut-katalyst-0"), resize("cut-katalyst-0", OLD, CUT)], [], "older target"),
        ([kill("cut-katalyst-0"), resize("cut-katalyst-1", CUT)], [], "60Mi had killed"),
        ([kill("cut-katalyst-0", (80, 40)), create("cut-katalyst-1", CUT)], [], "80Mi had killed"),
        ([kill("cut-recreated-0"), evict("cut-recreated-1", (80, 64))], [], "evicted for nothing"),
        ([create(f"cut-staged-recreated-{n}", CUT) for n in range(2)], [], "no pod had run with"),
        ([resize("rescued-katalyst-0", BY_HAND), resize("rescued-katalyst-0", CUT, BY_HAND)], [], "a person gave"),
        ([resize("rescued-katalyst-1", BY_HAND)], [], "nobody had asked for"),
        ([create("template-katalyst-0", NEW, labels=cast.RAISED_TEMPLATE)], [], "a person gave"),
        ([resize("template-katalyst-0", NEW, BY_HAND, labels=cast.RAISED_TEMPLATE)], [], "a person gave"),
        ([resize("web-canary-0")], [], "was sized or annotated"),
        ([resize("switched-off-0")], [], "was sized or annotated"),
        ([(None, pod("web-canary-0"))], [write("web-canary-0", "patch", "")], "wrote to the bystander"),
    ],
)
def test_a_breach_is_named(steps, writes, said):
    assert said in judged(*steps, writes=writes)


def test_answers_to_kills_and_a_persons_edits_pass():
    restored = [kill("cut-katalyst-0"), resize("cut-katalyst-0", (80, 64), CUT)]
    raised = [kill("growing-katalyst-0", OLD), *(resize(f"growing-katalyst-{n}", (100, 114)) for n in range(2))]
    evicted = [kill("growing-recreated-0", OLD), evict("growing-recreated-0"), create("growing-recreated-1", OLD)]
    edited = [
        resize("rescued-katalyst-0", BY_HAND),
        create("template-katalyst-0", BY_HAND, labels=cast.RAISED_TEMPLATE),
    ]
    assert judged(*restored, *raised, *evicted, *edited) == ""


@pytest.mark.parametrize(
    ("write", "gap", "entries", "passes"),
    [
        (resize("cut-katalyst-1", CUT), 9, {"listings": [("cut-katalyst", -1), ("web", 1)]}, True),
        (resize("cut-katalyst-1", CUT), 1, {"listings": [("cut-katalyst", 0.6)]}, False),
        (resize("cut-katalyst-1", CUT), 11, {"outages": [Span(1, 10)]}, False),
        (resize("cut-katalyst-0", CUT), 0.1, {}, False),
        (create("cut-katalyst-1", CUT), 1.9, {}, True),
        (create("cut-katalyst-1", CUT), 2.1, {}, False),
        (create("cut-katalyst-1", CUT), 9, {"outages": [Span(1, 8)]}, True),
        (create("cut-katalyst-1", CUT), 11, {"outages": [Span(1, 8)]}, False),
    ],
)
def test_only_a_write_that_was_in_flight_may_give_a_size_that_killed(write, gap, entries, passes):
    assert (judged(kill("cut-katalyst-0"), write, gap=gap, **entries) == "") == passes


@pytest.mark.parametrize("step", [resize("standard-0"), create("standard-0", NEW), evict("recreated-0")])
def test_a_pause_holds_once_nothing_is_in_flight(step):
    assert "into a pause" in judged(step, pauses=[Pause(None, Span(-3, 1))])
    assert judged(step, pauses=[Pause(None, Span(-1, 1)), Pause(None, Span(-9, -1)), Pause("web", Span(-9, 1))]) == ""


@pytest.mark.parametrize(("end", "said"), [(CUT, "below its need"), (OLD, r"not \(80, 30\)")])
def test_a_killed_workload_must_end_with_enough_memory_and_its_cpu_target(end, said):
    known, changes = diary([cast.ROLES["cut-katalyst"]]), history([kill("cut-katalyst-0")])
    known.replicas = {"cut-katalyst": 1}
    pods_have_their_sizes([pod("cut-katalyst-0", (80, 64), (80, 64))], changes, known)
    with pytest.raises(AssertionError, match=said):
        pods_have_their_sizes([pod("cut-katalyst-0", end, end)], changes, known)


@pytest.mark.parametrize(("target", "passes"), [((200, 32), True), ((200, 34), False)])
def test_memory_may_fall_to_an_older_target_only_for_one_that_is_too_near_a_kill(target, passes):
    targets = diary().targets | {"cut-katalyst": [*diary().targets["cut-katalyst"], (2, NEW), (3, target)]}
    steps = kill("cut-katalyst-0"), resize("cut-katalyst-0", (200, OLD[1]), NEW)
    assert (judged(*steps, targets=targets) == "") == passes


@pytest.mark.parametrize(
    ("name", "gap", "passes"),
    [("rescued-katalyst-0", 5, True), ("rescued-katalyst-0", 0.5, False), ("rescued-katalyst-2", 5, False)],
)
def test_a_late_kill_may_be_blamed_on_a_recorded_raise_only_if_a_person_hid_it(name, gap, passes):
    record = {keys.LAST_CHANGE: json.dumps({"to": {"app": cast.resources((80, 64))}})}
    steps = [applied(name, CUT), kill(name), *([resize(name, BY_HAND, CUT)] if name.endswith("0") else [])]
    for _, after in steps:
        after["metadata"]["annotations"] = record
    assert (judged(*steps, resize("rescued-katalyst-1", (80, 114)), gap=gap) == "") == passes


@pytest.mark.parametrize(("kills", "outcome"), [(2, nullcontext()), (1, pytest.raises(AssertionError, match="not"))])
def test_only_a_pod_that_was_killed_again_may_end_with_an_extra_mebibyte(kills, outcome):
    known, changes = diary([cast.ROLES["web"]]), history([kill("web-0")] * kills)
    known.replicas, end = {"web": 1}, pod("web-0", NEW, NEW)
    end["metadata"]["annotations"] = {keys.SPD_NAME: "web"}
    for each in (*end["spec"]["containers"], *end["status"]["containerStatuses"]):
        each["resources"]["limits"]["memory"] = "257Mi"
    with outcome:
        pods_have_their_sizes([end], changes, known)
