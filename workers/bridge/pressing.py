"""The changes that may call for a rescue or a rollback. They only set the order; the planner decides."""

from podfit.api import annotations as keys
from podfit.api.pod import Pod
from podfit.api.records.reading import read_state
from podfit.api.vpa import Vpa


def may_be_harmed(old: Pod | None, new: Pod | None) -> bool:
    if new is None:
        return False
    if new.last_oom > (old.last_oom if old else 0):
        return True
    # Only a change can be blamed for anything else.
    if old is None or keys.LAST_CHANGE not in new.annotations:
        return False
    return new.failure != old.failure or (old.ready and not new.ready) or _runs_ended(new) > _runs_ended(old)


def is_newly_undone(old: Vpa | None, new: Vpa | None) -> bool:
    state = new and new.annotations.get(keys.STATE)
    if not (old and state) or state == old.annotations.get(keys.STATE):
        return False
    try:
        hold = read_state(state).hold
    except ValueError:
        return False
    return bool(hold and hold.undone)


def _runs_ended(pod: Pod) -> int:
    return sum(each.runs_ended for each in pod.containers)
