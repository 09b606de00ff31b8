"""Reads pods and their changes. Sizes are pairs of millicores and mebibytes, as targets are."""

from functools import cache
from typing import NamedTuple

import orjson

from podfit.api import annotations as keys
from podfit.api.quantity import Quantity
from tests.chaos import cast
from tests.harness import condition, name_of, size

CPU, MEMORY = 0, 1


class Kill(NamedTuple):
    revision: int
    at: float
    uid: str
    limit: float
    """The memory limit that the container ran with."""


def requests(pod):
    return pair(size(pod)["requests"])


def limits(pod):
    return pair(size(pod)["limits"])


def pair(amounts):
    return _pair(amounts["cpu"], amounts["memory"])


def running(pod):
    """The `resources` that the node reports, if any."""
    return next((each.get("resources") for each in pod["status"].get("containerStatuses", ())), None)


def is_applied(pod):
    return running(pod) == size(pod)


def is_live(pod):
    return "deletionTimestamp" not in pod["metadata"]


def backs_off(pod):
    states = (each["state"] for each in pod["status"].get("containerStatuses", ()))
    return any(state.get("waiting", {}).get("reason") == "CrashLoopBackOff" for state in states)


def has_raised_template(pod):
    return cast.RAISED_TEMPLATE.items() <= pod["metadata"].get("labels", {}).items()


def record_of(pod):
    return orjson.loads(pod["metadata"].get("annotations", {}).get(keys.LAST_CHANGE, "{}"))


def uid(pod):
    return pod["metadata"]["uid"]


def is_eviction(change):
    """Nobody but podfit evicts; the users delete."""
    if not (change.old and change.new and is_live(change.old)) or is_live(change.new):
        return False
    return (condition(change.new, "DisruptionTarget") or {}).get("reason") == "EvictionByEvictionAPI"


def is_resize(change):
    return bool(change.old and change.new) and size(change.old) != size(change.new)


def is_sized_creation(change, template=cast.FIRST_TARGET):
    """The webhook changed the new pod's size, or took it as its own."""
    if change.old:
        return False
    return requests(change.new) != template or keys.LAST_CHANGE in change.new["metadata"].get("annotations", ())


def is_kill(change):
    """In a seed, a container backs off only after an OOM kill."""
    return bool(change.old and change.new) and backs_off(change.new) and not backs_off(change.old)


def kills_in(changes):
    return [
        Kill(change.revision, change.at, uid(change.new), pair(running(change.new)["limits"])[MEMORY])
        for change in filter(is_kill, changes)
    ]


def of_workload(changes, name):
    return [change for change in changes if cast.workload_of(change.new or change.old) == name]


def replay(changes):
    """Each change, with the live pods after it."""
    pods = {}
    for change in changes:
        pods[uid(change.new or change.old)] = change.new
        yield change, [pod for pod in pods.values() if pod and is_live(pod)]


def describe(change):
    cpu, memory = requests(change.new)
    return f"{name_of(change.new)} at revision {change.revision} ({cpu}m, {memory:g}Mi)"


@cache
def _pair(cpu, memory):
    return Quantity.parse(cpu).millis, Quantity.parse(memory).units / 2**20
