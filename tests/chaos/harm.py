"""Checks how podfit answered OOM kills."""

from math import ceil

from tests.chaos import cast, edits
from tests.chaos.reading import MEMORY, describe, is_deletion, is_resize, kills_in, limits, uid

_SAME_MOMENT_SECONDS = 2


def raises_over(killed):
    """The documented raise over each limit that killed. Under the template's, the answer is the template's."""
    raised = (max(ceil(each * 6 / 5), each + 100) for each in killed if each >= cast.TEMPLATE_LIMIT)
    return {min(each, cast.MOST_MEMORY) for each in raised}


def is_trusted(limit, killed):
    """After a kill a target must be clearly above it. Under the template's limit, that may stand instead."""
    return not killed or limit >= max(1.1 * max(killed), cast.TEMPLATE_LIMIT)


def killed_before(revision, changes):
    return [kill.limit for kill in kills_in(changes) if kill.revision < revision]


def may_have_extra(pod, changes, diary, before=float("inf")):
    """One more mebibyte is for a pod that podfit has raised twice, each time after a kill of its own."""
    own = [each for each in changes if each.new and uid(each.new) == uid(pod) and each.revision < before]
    kills, by_hand = kills_in(own), edits.raises_by_hand(own, diary).values()
    raises, answered = 0, 0
    for each in filter(is_resize, own):
        grew = limits(each.new)[MEMORY] > limits(each.old)[MEMORY] + 1 and each.revision not in by_hand
        if grew and any(answered < kill.revision < each.revision for kill in kills):
            raises, answered = raises + 1, each.revision
    return raises >= 2


def known_kills(changes, diary, before=float("inf")):
    """All, but for those that may have gone with their pod while podfit's watches were broken."""
    kills = [kill for kill in kills_in(changes) if kill.revision < before]
    if not diary.watches_broke:
        return kills
    deleted = {uid(each.old) for each in changes if is_deletion(each) and each.revision < before}
    answered = {uid(each.new): each.revision for each in edits.resizes_by_podfit(changes, diary) if _grows(each)}
    return [kill for kill in kills if kill.uid not in deleted or answered.get(kill.uid, 0) > kill.revision]


def kills_against(role, pod, changes, diary, before=float("inf")):
    """Those that speak of this pod. One above the template's limit may be a leak, until a second pod has it too."""
    kills = known_kills(changes, diary, before)
    sure = [kill for kill in kills if not _came_with_its_raise(kill, changes)]

    def is_shared(kill):
        others = (each for each in sure if each.uid != kill.uid and each.revision < kill.revision)
        return role.evicts or kill.limit <= cast.TEMPLATE_LIMIT or any(each.limit >= kill.limit for each in others)

    return [kill for kill in kills if kill.uid == uid(pod) or (kill in sure and is_shared(kill))]


def killing_sizes(role, changes, diary):
    """No pod is given a memory limit that has killed a pod of its workload, or a lower one."""
    for change in edits.sizings_by_podfit(role, changes, diary):
        limit = limits(change.new)[MEMORY]
        if limit == cast.MOST_MEMORY or (change.old and limits(change.old)[MEMORY] == limit):
            continue
        kills = kills_against(role, change.new, changes, diary, change.revision)
        for kill in (kill for kill in kills if kill.limit >= limit):
            # A resize names the pod's version, so one that was planned before the pod's own kill cannot land.
            if kill.uid == uid(change.new) or not diary.was_in_flight(change, kill.at):
                yield (
                    f"{describe(change)} got a limit of {limit:g}Mi, {change.at - kill.at:.1f} s after "
                    f"{kill.limit:g}Mi had killed at revision {kill.revision}"
                )
                break


def _grows(change):
    return limits(change.new)[MEMORY] > limits(change.old)[MEMORY]


def _came_with_its_raise(kill, changes):
    """No status tells such a kill from one at the former size, so podfit waits for the next."""
    own = (each for each in changes if is_resize(each) and uid(each.new) == kill.uid and each.revision < kill.revision)
    since = next((each.at for each in own if _grows(each) and limits(each.new)[MEMORY] == kill.limit), None)
    earlier = [each for each in kills_in(changes) if each.uid == kill.uid and each.limit == kill.limit]
    return since is not None and kill.ended_at <= since + _SAME_MOMENT_SECONDS and earlier[0] == kill
