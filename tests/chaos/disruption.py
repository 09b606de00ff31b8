"""Checks that restarts and evictions kept to the budget, and had a purpose."""

from tests.chaos import cast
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
    started_at,
    uid,
)
from tests.harness import is_ready, name_of

_BATCH_SECONDS = 0.5


def too_many_restarts(role, changes):
    """`changes` are of all the pods that share its budget."""
    for change, pods in replay(changes if role.restarts else ()):
        if _begins_restart(change) and cast.workload_of(change.new) == role.name:
            down = [name_of(pod) for pod in pods if _is_restarting(pod)]
            if len(down) > role.budget:
                yield f"{down} were restarting at once at revision {change.revision}; the budget is {role.budget}"


def restart_had_to_wait(role, change, changes, diary):
    """Whether this resize leaves CPU alone because there was no room to restart the pod."""
    if not (role.restarts and change.old) or requests(change.old)[CPU] != requests(change.new)[CPU]:
        return False
    earlier = [each for each in changes if each.revision < change.revision]
    spent = _budget_was_spent(role, change, earlier, diary) or _its_batch_spends_the_budget(
        role, change, changes, diary
    )
    return spent or _was_cooling_down(change, earlier, diary)


def _its_batch_spends_the_budget(role, change, changes, diary):
    """A batch writes to several pods at once, so the restart that takes the last room may land just after this."""
    later = ((each, pods) for each, pods in replay(changes) if each.revision > change.revision)
    together = (
        pods for each, pods in later if _begins_restart(each) and diary.elapsed(change.at, each.at) <= _BATCH_SECONDS
    )
    return any(_count_down(role, pods, change.new) >= role.budget for pods in together)


def _was_cooling_down(change, earlier, diary):
    """Once podfit has restarted pods of a workload, it has no room for one that has started a moment ago."""
    began, started = next((each.at for each in earlier if _begins_restart(each)), None), started_at(change.old)
    # The node's times are whole seconds.
    return began is not None and started > began - 1 and diary.was_in_flight(change, started + cast.COOLDOWN_SECONDS)


def _budget_was_spent(role, change, earlier, diary):
    states = list(replay(earlier))
    # Each lasted until the next change, and podfit may have planned from any that it had yet to hear the end of.
    ends = [*(each.at for each in earlier[1:]), change.at][: len(states)]
    recent = (pods for (_, pods), end in zip(states, ends, strict=True) if diary.came_before_news(change, end))
    return any(_count_down(role, pods, change.new) >= role.budget for pods in recent)


def _count_down(role, pods, spared):
    serving = [pod for pod in pods if uid(pod) == uid(spared) or (is_ready(pod) and not _is_restarting(pod))]
    return role.replicas - len(serving)


def _begins_restart(change):
    return is_resize(change) and _is_restarting(change.new) and not _is_restarting(change.old)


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
