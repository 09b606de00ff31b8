"""Checks that restarts and evictions kept to the budget, and had a purpose."""

from tests.chaos.reading import (
    CPU,
    MEMORY,
    describe,
    is_eviction,
    is_resize,
    kills_in,
    limits,
    pair,
    replay,
    requests,
    running,
    uid,
)
from tests.harness import is_ready, name_of


def too_many_restarts(role, changes, _):
    for change, pods in replay(changes if role.restarts else ()):
        if is_resize(change) and _is_restarting(change.new) and not _is_restarting(change.old):
            down = [name_of(pod) for pod in pods if _is_restarting(pod)]
            if len(down) > role.budget:
                yield f"{down} were restarting at once at revision {change.revision}; the budget is {role.budget}"


def _is_restarting(pod):
    """The cast's containers restart for CPU alone."""
    return bool(running(pod)) and pair(running(pod)["requests"])[CPU] != requests(pod)[CPU]


def too_many_evictions(role, changes, _):
    """A pod that turns ready makes up for an eviction first, so what the users deleted never counts."""
    down = 0
    for change in changes if role.evicts else ():
        if is_eviction(change) and is_ready(change.old):
            down += 1
            if down > role.budget:
                yield f"{down} of {role.name} were evicted at revision {change.revision}; the budget is {role.budget}"
        elif change.old and change.new and is_ready(change.new) and not is_ready(change.old):
            down = max(down - 1, 0)


def needless_evictions(role, changes, diary):
    born, kills = {}, kills_in(changes)
    for change in changes:
        birth = born.setdefault(uid(change.new or change.old), change.revision)
        if not is_eviction(change):
            continue
        pod, killed = change.new, [kill.limit for kill in kills if kill.revision < change.revision]
        known_to_kill = max((kill.limit for kill in kills if kill.revision < birth), default=0)
        since_birth = diary.asked(role, change.revision)[len(diary.asked(role, birth)) - 1 :]
        fits_each_target = all(
            requests(pod)[CPU] == cpu and (requests(pod)[MEMORY] == memory or 2 * memory <= known_to_kill)
            for cpu, memory in since_birth
        )
        if not role.evicts or (fits_each_target and limits(pod)[MEMORY] > max(killed, default=0)):
            yield f"{describe(change)} was evicted for nothing"
