"""The judge of a chaos run notices each kind of breach."""

import json
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import pytest

from podfit.api import annotations as keys
from podfit.api.times import format_time
from sandbox.audit import Request
from tests.chaos import cast, on_call
from tests.chaos.diary import Diary, Pause, Span
from tests.chaos.history import Change
from tests.chaos.outcome import new_pods_would_live, pods_have_their_sizes
from tests.chaos.safety import breaches

OLD, MIDDLE, NEW = cast.FIRST_TARGET, (150, 96), (200, 128)
CUT, BY_HAND = (80, 30), (491, 301)
RESTORED = (80, 64)


def diary(roles=None):
    made = Diary.for_roles(roles or cast.ROLES.values())
    for role in made.roles:
        made.targets[role.name] += [(1, CUT)] if role.cut else [] if role.grows else [(1, MIDDLE), (2, NEW)]
    made.raised_pods["rescued-katalyst-0"] = made.raised_templates["template-katalyst"] = BY_HAND
    return made


def resources(size):
    """A third value is a memory limit other than twice the request."""
    made = cast.resources(size[:2])
    if size[2:]:
        made["limits"]["memory"] = f"{size[2]}Mi"
    return made


def pod(name, spec=OLD, running=OLD, *, uid="", ready=True, evicted=False, killed=False, labels=None):
    owner = {"kind": "StatefulSet", "name": name.rpartition("-")[0]}
    conditions = [{"type": "Ready", "status": str(ready and not killed)}]
    metadata = {"name": name, "uid": uid or name, "ownerReferences": [owner], "labels": labels or {}}
    metadata["creationTimestamp"] = format_time(0)
    if evicted:
        metadata["deletionTimestamp"] = "now"
        conditions.append({"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"})
    state = {"waiting": {"reason": "CrashLoopBackOff"}} if killed else {"running": {}}
    last = {"terminated": {"reason": "OOMKilled" if killed is True else killed}} if killed else {}
    return {
        "metadata": metadata,
        "spec": {"containers": [{"name": "app", "resources": resources(spec)}]},
        "status": {
            "conditions": conditions,
            "containerStatuses": [{"resources": running and resources(running), "state": state, "lastState": last}],
        },
    }


def history(steps, gap=20):
    """Each step is a pod before and after. They are `gap` seconds apart, and the first is at 0."""
    changes = [Change(10 + index, gap * index, *deepcopy(step)) for index, step in enumerate(steps)]
    for change in (change for change in changes if change.new):
        (status,) = change.new["status"]["containerStatuses"]
        status["lastState"].get("terminated", {})["finishedAt"] = format_time(int(change.at))
    return changes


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


def crash(name, size):
    return pod(name, size, size), pod(name, size, size, killed="Error")


def delete(name, size=CUT):
    return pod(name, size, size), None


def born(name, count):
    return [(None, pod(f"{name}-{n}")) for n in range(count)]


def raised(name, *limits):
    """Killed at each limit, and given the next."""
    sizes = [(*OLD, limit) for limit in limits]
    return [step for old, new in pairwise(sizes) for step in (kill(name, old), resize(name, new, old))]


def evict(name, size=OLD):
    return pod(name, size), pod(name, size, evicted=True)


def replaced(name):
    return pod(name, NEW, uid="new", ready=False), pod(name, NEW, NEW, uid="new")


def write(name, verb="create", subresource="eviction"):
    return Request("podfit", verb, "pods", subresource, "", name, 201)


MEMORY_ALONE = resize("restarting-3", (OLD[0], NEW[1]))


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        ([MEMORY_ALONE], False),
        ([resize("restarting-0"), MEMORY_ALONE], False),
        ([resize("restarting-0"), resize("restarting-1"), MEMORY_ALONE], True),
        ([resize("restarting-0"), delete("restarting-1", OLD), MEMORY_ALONE], True),
        ([resize("restarting-0"), resize("restarting-1"), applied("restarting-0"), MEMORY_ALONE], False),
        ([resize("restarting-0"), resize("restarting-1"), resize("restarting-3", (NEW[0], OLD[1]))], False),
    ],
)
def test_memory_may_go_ahead_of_a_restart_only_while_the_budget_has_no_room(steps, passes):
    said = judged(*born("restarting", 4), *steps)
    assert said == "" if passes else "nobody had asked for" in said


@pytest.mark.parametrize(("restarts", "later", "passes"), [(2, 0.1, True), (1, 0.1, False), (2, 1, False)])
def test_or_while_the_restarts_that_fill_it_are_being_written(restarts, later, passes):
    changes = history([*born("restarting", 4), MEMORY_ALONE, *(resize(f"restarting-{n}") for n in range(restarts))])
    changes[5:] = [each._replace(at=changes[4].at + later) for each in changes[5:]]
    said = "\n".join(breaches(changes, (), diary()))
    assert said == "" if passes else "nobody had asked for" in said


@pytest.mark.parametrize(
    ("restarted", "started", "passes"), [(True, 119, True), (True, 100, False), (False, 119, False)]
)
def test_a_cooldown_leaves_no_room_to_restart_a_pod_that_has_just_started(restarted, started, passes):
    alone, first = deepcopy(MEMORY_ALONE), resize("restarting-0") if restarted else applied("restarting-0")
    alone[0]["status"]["containerStatuses"][0]["state"]["running"]["startedAt"] = format_time(started)
    assert (judged(*born("restarting", 4), first, applied("restarting-0"), alone) == "") == passes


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
        ([kill("cut-katalyst-0"), resize("cut-katalyst-0", (80, 80), CUT)], [], "nobody had asked for"),
        ([kill("cut-katalyst-0"), resize("cut-katalyst-0", (80, 114), CUT)], [], "nobody had asked for"),
        ([kill("remade-0", OLD), resize("remade-0", (100, 114))], [], "nobody had asked for"),
        (
            [kill("leaking-0", (100, 114)), kill("leaking-1", (100, 114)), resize("leaking-2", (100, 114))],
            [],
            "228Mi had",
        ),
        ([kill("growing-katalyst-0", OLD), create("growing-katalyst-2", OLD)], [], "128Mi had killed"),
        (raised("growing-katalyst-0", 128, 228, 328, 428, 528), [], "nobody had asked for"),
        ([kill("cut-katalyst-0"), delete("cut-katalyst-0"), create("cut-katalyst-2", CUT)], [], "60Mi had killed"),
        ([resize("sharing-a-0"), resize("sharing-b-0")], [], "restarting at once"),
        ([resize("unlabelled-0", CUT)], [], "got the limits"),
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
    raised = [kill("growing-katalyst-0", OLD), *(resize(f"growing-katalyst-{n}", (*OLD, 228)) for n in range(2))]
    evicted = [
        kill("growing-recreated-0", OLD),
        evict("growing-recreated-0"),
        create("growing-recreated-1", (*OLD, 228)),
    ]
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


def with_targets(name, *targets):
    return diary().targets | {name: [(0, OLD), *enumerate(targets, 1)]}


@pytest.mark.parametrize("target", [(200, 28), (200, 32), (200, 34)])
def test_a_target_under_a_floor_is_no_reason_to_fall_to_an_older_one(target):
    steps = kill("cut-katalyst-0"), resize("cut-katalyst-0", (200, OLD[1]), NEW)
    assert "older target" in judged(*steps, targets=with_targets("cut-katalyst", CUT, NEW, target))


@pytest.mark.parametrize(("memory", "passes"), [(64, True), (52, False)])
def test_a_kill_under_the_template_is_answered_with_the_templates_amount(memory, passes):
    steps = kill("cut-katalyst-0"), resize("cut-katalyst-0", (80, memory), CUT)
    assert (judged(*steps, targets=with_targets("cut-katalyst", (90, 52), CUT)) == "") == passes


def test_a_crash_takes_back_cpu_alone():
    targets, cut = with_targets("crashing", (60, 96)), (60, 96)
    assert judged(crash("crashing-0", cut), resize("crashing-0", (100, 96), cut), targets=targets) == ""
    assert "older target" in judged(crash("crashing-0", cut), resize("crashing-0", OLD, cut), targets=targets)


def test_a_kill_is_blamed_on_the_limit_that_ran_whatever_the_pods_record_says():
    name, record = "rescued-katalyst-0", {keys.LAST_CHANGE: json.dumps({"to": {"app": cast.resources(RESTORED)}})}
    steps = [applied(name, CUT), kill(name), resize(name, BY_HAND, CUT)]
    for _, after in steps:
        after["metadata"]["annotations"] = record
    assert judged(*steps, resize("rescued-katalyst-1", RESTORED, CUT), gap=5) == ""
    assert "nobody had asked for" in judged(*steps, resize("rescued-katalyst-1", (*RESTORED, 228), CUT), gap=5)


@pytest.mark.parametrize(("gone", "passes"), [([], False), (["leaking-0"], True), (["leaking-1"], True)])
def test_one_pods_leak_multiplies_no_other_request_while_it_has_a_sibling(gone, passes):
    steps = *born("leaking", 2), *raised("leaking-0", 128, 228, 328), *map(delete, gone)
    said = judged(*steps, create("leaking-2", (100, 164)))
    assert said == "" if passes else "nobody had asked for" in said


def test_a_leak_is_raised_up_to_the_bound_and_no_further():
    steps, most = raised("growing-katalyst-0", 128, 228, 328, 428, 512), (*OLD, 512)
    assert judged(*steps, kill("growing-katalyst-0", most), resize("growing-katalyst-1", most)) == ""
    assert "nobody had asked for" in judged(*steps, resize("growing-katalyst-0", (*OLD, 513), most))


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        (raised("web-0", 128, 228, 328), True),
        (raised("web-0", 128, 228), False),
        ([kill("web-0", OLD)] * 2, False),
        ([kill("web-0", OLD), *raised("web-0", 128, 228)], False),
        ([*raised("web-0", 128, 228), resize("web-0", NEW, (*OLD, 228))], False),
        (raised("web-1", 128, 228, 328), False),
    ],
)
def test_an_extra_mebibyte_takes_two_raises_of_that_pod_each_after_a_kill(steps, passes):
    known, extra = diary([cast.ROLES["web"]]), (200, 200, 401)
    known.replicas, known.targets, end = (
        {"web": 1},
        {"web": [(0, OLD), (1, NEW), (2, (200, 200))]},
        pod("web-0", extra, extra),
    )
    end["metadata"]["annotations"] = {keys.SPD_NAME: "web"}
    with nullcontext() if passes else pytest.raises(AssertionError, match=r"not \(200, 200\)"):
        pods_have_their_sizes([end], history(steps), known)
    said = judged(*steps, resize("web-0", extra, (200, 200)), targets=known.targets)
    assert ("got the limits (400, 401" not in said) == passes


def test_a_kill_may_go_with_its_pod_only_while_watches_were_broken_and_nothing_had_answered_it():
    name, new = "cut-katalyst-0", create("cut-katalyst-2", CUT)
    assert judged(kill(name), delete(name), new, watches_broke=True) == ""
    assert "had killed" in judged(kill(name), new, watches_broke=True)
    assert "had killed" in judged(kill(name), resize(name, RESTORED, CUT), delete(name), new, watches_broke=True)


def test_a_pod_may_be_born_at_a_size_that_killed_while_the_webhook_is_down():
    steps = kill("growing-katalyst-0", OLD), create("growing-katalyst-2", OLD)
    assert judged(*steps, webhook_outages=[Span(10, 19)]) == ""
    assert "had killed" in judged(*steps, webhook_outages=[Span(1, 10)])


def test_the_time_that_podfit_waited_for_a_core_is_not_held_against_it():
    steps = kill("cut-katalyst-0"), create("cut-katalyst-1", CUT)
    assert judged(*steps, gap=5, stalls=[(2, 1.5), (4, 2)]) == ""
    assert "had killed" in judged(*steps, gap=5, stalls=[(-1, 9), (4, 2), (6, 9)])


def test_a_workload_that_was_restored_stays_at_its_templates_size():
    entries = {"targets": with_targets("restored", CUT, OLD), "left": {"restored": 2}}
    assert judged(resize("restored-0", OLD, CUT), **entries) == ""
    assert "size again" in judged(resize("restored-0", OLD, CUT), resize("restored-0", CUT), **entries)
    with pytest.raises(AssertionError, match="not its template's"):
        new_pods_would_live({"restored": pod("restored-2", CUT)}, [], replace(diary(), **entries))


def test_a_pod_is_replaced_by_hand_only_if_the_webhook_really_missed_one():
    changes = history([evict("recreated-0"), create("recreated-0", OLD, uid="new")])
    assert on_call.awaits_a_sized_pod(changes, replace(diary(), webhook_outages=[Span(10, 30)]))
    assert not on_call.awaits_a_sized_pod(changes, replace(diary(), webhook_outages=[Span(1, 10)]))


def test_so_it_is_if_a_person_deleted_the_pod_that_was_to_be_evicted():
    changes = history([delete("recreated-0"), create("recreated-0", OLD, uid="new")])
    down = replace(diary(), webhook_outages=[Span(10, 30)])
    assert on_call.awaits_a_sized_pod(changes, down, recreates=True) and not on_call.awaits_a_sized_pod(changes, down)
