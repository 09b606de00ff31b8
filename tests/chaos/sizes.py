"""Checks that each size that podfit gave was wanted, and that a staged one went to a canary first."""

from tests.chaos import edits, harm
from tests.chaos.reading import (
    CPU,
    MEMORY,
    describe,
    is_resize,
    kills_in,
    limits,
    pair,
    replay,
    requests,
    running,
    uid,
)


def unasked(role, changes, diary):
    kills = harm.blamed_limits(changes, diary)
    for change in edits.sizings_by_podfit(role, changes, diary):
        pod, asked = change.new, diary.asked(role, change.revision)
        if change.old and not role.resizes:
            yield f"{describe(change)} was resized, which its mode forbids"
        elif not _in_proportion(pod):
            yield f"{describe(change)} got the limits {limits(pod)}, which nobody had asked for"
        elif requests(pod) not in asked:
            asked += edits.raises_of(role, pod, diary)
            cpu, memory = requests(pod)
            killed = [kill.limit for kill in kills if kill.revision < change.revision]
            memory_fits = memory in (each[MEMORY] for each in asked) or harm.answers(limits(pod)[MEMORY], killed)
            # Only a stage, harm, a person or a restart that has to wait can make one resource go on without the other.
            spared = role.restarts and change.old and requests(change.old)[CPU] == cpu
            may_mix = role.staged or role.edited or killed or spared
            if not (may_mix and cpu in (each[CPU] for each in asked) and memory_fits):
                yield f"{describe(change)} got a size that nobody had asked for"


def older(role, changes, diary):
    kills = kills_in(changes)
    for change in filter(is_resize, changes):
        for resource in (CPU, MEMORY):
            values = [each[resource] for each in diary.asked(role, change.revision)]
            old, new = requests(change.old)[resource], requests(change.new)[resource]
            if old not in values or new not in values or (newest := _last_index(values, new)) >= values.index(old):
                continue
            killed = [kill.limit for kill in kills if kill.revision < change.revision and resource == MEMORY]
            # A canary returns to its former size when a newer target lies on the other side of that.
            returns = role.staged and any(_between(new, old, later) for later in values[newest + 1 :])
            floored = any(harm.is_too_near(2 * later, killed) for later in values[values.index(old) + 1 :])
            if not (returns or floored or (killed and new > old)):
                yield f"{describe(change)} went back to an older target"


def skipped_canary(role, changes, diary):
    if not role.staged:
        return
    kills, given = kills_in(changes), {change.revision for change in edits.sizings_by_podfit(role, changes, diary)}
    ran = {}
    for change, pods in replay(changes):
        if change.new and (resources := running(change.new)):
            own = ran.setdefault(uid(change.new), [])
            if own[-1:] != [pair(resources["requests"])]:
                own.append(pair(resources["requests"]))
        if change.revision not in given:
            continue
        killed = [kill.limit for kill in kills if kill.revision < change.revision]
        for resource in (CPU, MEMORY):
            value = requests(change.new)[resource]
            if resource == MEMORY and harm.answers(limits(change.new)[MEMORY], killed):
                continue
            holders = [pod for pod in pods if requests(pod)[resource] == value]
            if len(holders) > 1 and not any(_covers(own, resource, value) for own in ran.values()):
                yield f"{describe(change)} is one of {len(holders)} that got a size that no pod had run with"


def _covers(ran, resource, value):
    """A pod has run with the value, or its last change took it past the value."""
    values = [each[resource] for each in ran]
    return value in values or (len(values) > 1 and _between(value, *values[-2:]))


def _between(value, one, other):
    return min(one, other) <= value <= max(one, other)


def _last_index(values, value):
    return len(values) - 1 - values[::-1].index(value)


def _in_proportion(pod):
    (cpu, memory), (cpu_limit, memory_limit) = requests(pod), limits(pod)
    return cpu_limit == 2 * cpu and abs(memory_limit - 2 * memory) <= harm.ROUNDING
