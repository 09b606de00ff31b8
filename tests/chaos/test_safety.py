"""The judge of a chaos run notices each kind of breach."""

import pytest

from podfit.sandbox.audit import Write
from tests.chaos import cast
from tests.chaos.history import PodChange
from tests.chaos.safety import breaches

OLD, MIDDLE, NEW = cast.FIRST_TARGET, (150, 96), (200, 128)
TARGETS = {role.name: [(0, OLD), (1, MIDDLE), (2, NEW)] for role in cast.ROLES}


def pod(name, spec=OLD, running=OLD, *, uid="", ready=True, evicted=False):
    owner = {"kind": "StatefulSet", "name": name.rpartition("-")[0]}
    conditions = [{"type": "Ready", "status": str(ready)}]
    metadata = {"name": name, "uid": uid or name, "ownerReferences": [owner]}
    if evicted:
        metadata["deletionTimestamp"] = "now"
        conditions.append({"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"})
    return {
        "metadata": metadata,
        "spec": {"containers": [{"name": "app", "resources": cast.resources(spec)}]},
        "status": {"conditions": conditions, "containerStatuses": [{"resources": cast.resources(running)}]},
    }


def judged(*steps, writes=()):
    """Each step is a pod before and after."""
    changes = [PodChange(revision, *step) for revision, step in enumerate(steps, 10)]
    return "\n".join(breaches(changes, writes, TARGETS))


def resize(name, to=NEW, start=OLD):
    return pod(name, start, start), pod(name, to, start)


def applied(name):
    return pod(name, NEW), pod(name, NEW, NEW)


def evict(name, size=OLD):
    return pod(name, size), pod(name, size, evicted=True)


def replaced(name):
    return pod(name, NEW, uid="new", ready=False), pod(name, NEW, NEW, uid="new")


def write(name, verb="create", subresource="eviction"):
    return Write("podfit", verb, "pods", subresource, "", name, 201)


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
        ([resize("web-canary-0")], [], "was sized or annotated"),
        ([resize("switched-off-0")], [], "was sized or annotated"),
        ([(None, pod("web-canary-0"))], [write("web-canary-0", "patch", "")], "wrote to the bystander"),
    ],
)
def test_a_breach_is_named(steps, writes, said):
    assert said in judged(*steps, writes=writes)
