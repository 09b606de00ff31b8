"""The two things that podfit leaves to a person, who does them once the faults are over."""

import time
from contextlib import suppress

from podfit.api.kinds import POD
from podfit.api.times import parse_time
from podfit.kube.errors import NotFound
from tests.chaos import cast
from tests.chaos.reading import backs_off, is_deletion, is_eviction, of_workload, requests

# Creation times are in whole seconds, and a pod has to be seen to be younger than the unsized one.
_LEAST_AGE_SECONDS = 2
_PATIENCE_SECONDS = 60


async def replace_stuck_pods(ns, everyone, changes, diary):
    """Returns how many pods were deleted."""
    stuck = []
    for role in diary.roles:
        pods = [pod for pod in everyone if cast.workload_of(pod) == role.name]
        if role.mode == "Initial":
            # The mode lets podfit touch no running pod.
            stuck += filter(backs_off, pods)
        elif len(pods) == diary.replicas[role.name] and awaits_a_sized_pod(
            of_workload(changes, role.name), diary, recreates=role.mode == "Recreate"
        ):
            stuck.append(min(pods, key=_created))
    for pod in stuck:
        with suppress(NotFound):
            await ns.delete(POD, pod)
    return len(stuck)


def awaits_a_sized_pod(changes, diary, *, recreates=False):
    """Evictions stop when a replacement comes back while the webhook is down, until a later pod shows it to be up."""
    evicted_at = next((change.at for change in changes if is_eviction(change)), float("inf"))
    # A person may delete the very pod that podfit is about to evict, and podfit cannot tell who did.
    deleted = (
        each.at for each in changes if recreates and is_deletion(each) and each.at < time.time() - _PATIENCE_SECONDS
    )
    evicted_at = min([evicted_at, *deleted])
    born = [change for change in changes if not change.old and change.at > evicted_at]
    missed = [each.new for each in born if diary.webhook_was_down(each) and requests(each.new) == cast.FIRST_TARGET]
    if not missed or time.time() < _created(missed[-1]) + _LEAST_AGE_SECONDS:
        return False
    return _created(born[-1].new) <= _created(missed[-1])


def _created(pod):
    return parse_time(pod["metadata"]["creationTimestamp"])
