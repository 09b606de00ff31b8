"""Checks how podfit answered OOM kills."""

from tests.chaos import edits
from tests.chaos.reading import MEMORY, describe, is_resize, kills_in, limits, pair, record_of, uid

ROUNDING = 2
"""Mebibytes by which a computed limit may be off."""
SAME_MOMENT = 3
"""Seconds. podfit allows 2, between times that are whole seconds."""
_SURELY_WITH_IT = 1


def answers(limit, killed):
    """Whether a memory limit is the documented raise over one of the limits that killed."""
    return any(abs(limit - max(1.2 * each, each + 100)) <= ROUNDING for each in killed)


def is_too_near(limit, killed):
    """A target is trusted only if its limit is clearly above those that killed."""
    return limit < 1.1 * max(killed, default=0)


def blamed_limits(changes, diary):
    """The kills, each also at any higher limit that podfit cannot tell from the true one."""
    kills = kills_in(changes)
    return kills + [each for pod in edits.raises_by_hand(changes, diary) for each in _hidden(pod, kills, changes)]


def _hidden(pod, kills, changes):
    """A person's resize leaves no trace of whether the one in the pod's record was made, and applied."""
    own = [each for each in changes if each.new and uid(each.new) == pod]
    for kill in (each for each in kills if each.uid == pod):
        record = next(record_of(each.new) for each in own if each.revision == kill.revision)
        written = next(each for each in own if record_of(each.new) == record)
        since = [each for each in kills if each.uid == pod and written.revision < each.revision <= kill.revision]
        seen = any(record_of(each.new) != record for each in own if each.revision > kill.revision)
        if record and not seen and (len(since) > 1 or kill.at > written.at + _SURELY_WITH_IT):
            yield kill._replace(limit=max(kill.limit, pair(record["to"]["app"]["limits"])[MEMORY]))


def killing_sizes(role, changes, diary):
    """No pod is given a memory limit that has killed a pod of its workload, or a lower one."""
    kills = kills_in(changes)
    for change in edits.sizings_by_podfit(role, changes, diary):
        limit = limits(change.new)[MEMORY]
        if change.old and limits(change.old)[MEMORY] == limit:
            continue
        for kill in (kill for kill in kills if kill.revision < change.revision and kill.limit >= limit):
            # A resize names the pod's version, so one that was planned before the pod's own kill cannot land.
            excused = diary.was_in_flight(change, kill.at) or _came_with_its_raise(kill, changes)
            if kill.uid == uid(change.new) or not excused:
                yield (
                    f"{describe(change)} got a limit of {limit:g}Mi, {change.at - kill.at:.1f} s after "
                    f"{kill.limit:g}Mi had killed at revision {kill.revision}"
                )
                break


def _came_with_its_raise(kill, changes):
    """No status tells such a kill from one at the former size, so podfit waits for the next."""
    own = (each for each in changes if is_resize(each) and uid(each.new) == kill.uid and each.revision < kill.revision)
    raised = (each for each in own if limits(each.old)[MEMORY] < limits(each.new)[MEMORY] == kill.limit)
    since = next((each.at for each in raised), None)
    earlier = [each for each in kills_in(changes) if each.uid == kill.uid and each.limit == kill.limit]
    return since is not None and kill.at < since + SAME_MOMENT and earlier[0] == kill
