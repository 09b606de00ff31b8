"""Checks that each size that podfit gave was wanted, and that a staged one went to a canary first."""

from tests.chaos import cast, disruption, edits, harm
from tests.chaos.reading import (
    CPU,
    MEMORY,
    describe,
    is_crash,
    is_kill,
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
    for change in edits.sizings_by_podfit(role, changes, diary):
        pod, asked = change.new, diary.asked(role, change.revision)
        (cpu, memory), (cpu_limit, memory_limit) = requests(pod), limits(pod)
        killed, raises = harm.killed_before(change.revision, changes), edits.raises_of(role, pod, diary)
        extra = (0, 1) if harm.may_have_extra(pod, changes, diary, change.revision) else (0,)
        # A raised request has a raised limit, and no other.
        own = [role.limit_for(memory, MEMORY)] if any(memory == each[MEMORY] for each in (*asked, *raises)) else []
        memory_limits = {*own, *harm.raises_over(killed)}
        if change.old and not role.resizes:
            yield f"{describe(change)} was resized, which its mode forbids"
        elif cpu_limit != role.limit_for(cpu, CPU) or not any(
            memory_limit - each in memory_limits and (not each or memory_limit <= cast.MOST_MEMORY) for each in extra
        ):
            yield f"{describe(change)} got the limits {limits(pod)}, which nobody had asked for"
        elif (cpu, memory) not in asked:
            # Only a stage, harm, a person or a restart that has to wait can make one resource go on without the other.
            harmed = killed or any(is_crash(each) for each in changes if each.revision < change.revision)
            may_mix = (
                role.staged or role.edited or harmed or disruption.restart_had_to_wait(role, change, changes, diary)
            )
            cpus, memories = zip(*asked, *raises, strict=True)
            if not (may_mix and cpu in cpus and (memory in memories or _is_raised_request(role, change, changes))):
                yield f"{describe(change)} got a size that nobody had asked for"


def _is_raised_request(role, change, changes):
    """A written VPA's request grows in proportion with a raise, but one pod's leak does not multiply the others'."""
    kills = [kill for kill in kills_in(changes) if kill.revision < change.revision]

    def counts(kill):
        second = any(each.uid != kill.uid and each.limit > cast.TEMPLATE_LIMIT for each in kills)
        shared = kill.limit <= cast.TEMPLATE_LIMIT or second or role.evicts or _stood_for_all(kill, change, changes)
        return shared or kill.uid == uid(change.new)

    raises = harm.raises_over(kill.limit for kill in kills if counts(kill))
    return not role.generated and any(abs(requests(change.new)[MEMORY] - each / 2) <= 1 for each in raises)


def _stood_for_all(kill, change, changes):
    """Whether its pod has since been the only one, or has gone. Then no raise can be that pod's own."""
    since = (pods for each, pods in replay(changes) if kill.revision <= each.revision < change.revision)
    return any(len(pods) == 1 or kill.uid not in map(uid, pods) for pods in since)


def older(role, changes, diary):
    for change in filter(is_resize, changes):
        for resource in (CPU, MEMORY):
            values = [each[resource] for each in diary.asked(role, change.revision)]
            old, new = requests(change.old)[resource], requests(change.new)[resource]
            if old not in values or new not in values or (newest := _last_index(values, new)) >= values.index(old):
                continue
            is_harm = is_kill if resource == MEMORY else is_crash
            harmed = any(is_harm(each) for each in changes if each.revision < change.revision)
            # Harm takes a pod up to its template's amount in one step, or to more that it has had.
            goes_back = harmed and old < new and new >= cast.FIRST_TARGET[resource]
            # A canary returns to its former size when a newer target lies on the other side of that.
            returns = role.staged and any(_between(new, old, later) for later in values[newest + 1 :])
            if not (returns or goes_back):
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
            raised = resource == MEMORY and limits(change.new)[MEMORY] in harm.raises_over(killed)
            if raised or value == cast.FIRST_TARGET[resource]:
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
