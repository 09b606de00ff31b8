"""Reads pods and their changes. Sizes are pairs of millicores and mebibytes, as targets are."""

from functools import cache
from typing import NamedTuple

from podfit.api.quantity import Quantity
from podfit.api.times import parse_time
from tests.chaos import cast
from tests.harness import condition, name_of, size

CPU, MEMORY = 0, 1


class Kill(NamedTuple):
    revision: int
    at: float
    uid: str
    limit: float
    """The memory limit that the container ran with."""
    ended_at: float
    """As the node tells it, in whole seconds."""


def requests(pod):
    return pair(size(pod)["requests"])


def limits(pod):
    return pair(size(pod)["limits"])


def pair(amounts):
    return _pair(amounts["cpu"], amounts["memory"])


def running(pod):
    """The `resources` that the node reports, if any."""
    return _status(pod).get("resources")


def is_applied(pod):
    return running(pod) == size(pod)


def is_live(pod):
    return "deletionTimestamp" not in pod["metadata"]


def backs_off(pod):
    return _status(pod).get("state", {}).get("waiting", {}).get("reason") == "CrashLoopBackOff"


def has_raised_template(pod):
    return cast.RAISED_TEMPLATE.items() <= pod["metadata"].get("labels", {}).items()


def uid(pod):
    return pod["metadata"]["uid"]


def is_eviction(change):
    """Nobody but podfit evicts; the users delete."""
    if not (change.old and change.new and is_live(change.old)) or is_live(change.new):
        return False
    return (condition(change.new, "DisruptionTarget") or {}).get("reason") == "EvictionByEvictionAPI"


def is_deletion(change):
    """By a person or a controller."""
    return (
        bool(change.old)
        and is_live(change.old)
        and not (change.new and is_live(change.new))
        and not is_eviction(change)
    )


def is_resize(change):
    return bool(change.old and change.new) and size(change.old) != size(change.new)


def is_kill(change):
    return _ending(change).get("reason") == "OOMKilled"


def is_crash(change):
    """A restart for a resize ends in an error too, but has no back-off."""
    return _ending(change).get("reason") == "Error" and backs_off(change.new)


def started_at(pod):
    """When its container last started, or else when it was created."""
    return parse_time(
        _status(pod).get("state", {}).get("running", {}).get("startedAt") or pod["metadata"]["creationTimestamp"]
    )


def kills_in(changes):
    return [
        Kill(
            each.revision,
            each.at,
            uid(each.new),
            pair(running(each.new)["limits"])[MEMORY],
            parse_time(_ending(each)["finishedAt"]),
        )
        for each in filter(is_kill, changes)
    ]


def of_workload(changes, *names):
    return [change for change in changes if cast.workload_of(change.new or change.old) in names]


def replay(changes):
    """Each change, with the live pods after it."""
    pods = {}
    for change in changes:
        pods[uid(change.new or change.old)] = change.new
        yield change, [pod for pod in pods.values() if pod and is_live(pod)]


def describe(change):
    cpu, memory = requests(change.new)
    return f"{name_of(change.new)} at revision {change.revision} ({cpu}m, {memory:g}Mi)"


def _status(pod):
    return next(iter(pod["status"].get("containerStatuses", ())), {})


def _ending(change):
    """Of a run that this change shows to have ended: the container backs off, or has started again at once."""
    if not (change.old and change.new) or backs_off(change.old):
        return {}
    old, new = _status(change.old), _status(change.new)
    ended = backs_off(change.new) or new.get("restartCount", 0) > old.get("restartCount", 0)
    return new.get("lastState", {}).get("terminated", {}) if ended else {}


@cache
def _pair(cpu, memory):
    return Quantity.parse(cpu).millis, Quantity.parse(memory).units / 2**20
