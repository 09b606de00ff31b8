"""Which pods are not a VPA's to change, and when none is."""

from podfit.api import annotations as keys
from podfit.api.pod import Pod
from podfit.api.records.base import MOST_CONTAINERS
from podfit.api.records.reading import newer_record_on
from podfit.api.vpa import Mode
from podfit.rules.model.matching import of_matching_age
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.model.situation import Situation


def why_none_changes(situation: Situation) -> Obstacle | None:
    vpa, controls = situation.vpa, situation.controls
    if vpa.problem:
        return Obstacle(Reason.INVALID_VPA, vpa.problem)
    if (count := len(situation.containers)) > MOST_CONTAINERS:
        return Obstacle(
            Reason.INVALID_VPA, f"its pods have {count} containers, and podfit sizes {MOST_CONTAINERS} at most"
        )
    if problem := controls.problem or next(filter(None, map(newer_record_on, situation.pod_set.pods)), ""):
        return Obstacle(Reason.INVALID_ANNOTATION, problem)
    if vpa.deleting:
        return Obstacle(Reason.OFF, "the VPA is being deleted")
    if vpa.mode is Mode.OFF and keys.RESTORING in vpa.annotations:
        return Obstacle(Reason.OFF, "its workload has left mode apply, and its pods are to go back to the template")
    paused = controls.paused or situation.surroundings.paused
    if vpa.mode is Mode.OFF or (vpa.mode is Mode.INITIAL and not paused):
        return Obstacle(Reason(vpa.mode), f"the mode is {vpa.mode_name}, which changes no running pod")
    if controls.paused:
        return Obstacle(Reason.PAUSED, f"{keys.PAUSED} is true; `podfit resume {vpa.name}` lifts it")
    if on := situation.surroundings.paused_on:
        return Obstacle(Reason.PAUSED, f"{keys.PAUSED} is set on {on}; it holds until that is taken off")
    return Obstacle(Reason.PAUSED, "all VPAs are paused; `podfit resume --all` lifts it") if paused else None


def ends_boosts(situation: Situation, standstill: Obstacle) -> bool:
    """Modes Off and Initial do, but a VPA that is paused or cannot be read does not."""
    paused = situation.controls.paused or situation.surroundings.paused
    return standstill.reason in (Reason.OFF, Reason.INITIAL) and not paused


def why_not_ours(situation: Situation, pod: Pod) -> Obstacle | None:
    if not of_matching_age(situation.vpa, pod):
        return Obstacle(Reason.NOT_SELECTED, f"podMatchingStrategy is {situation.vpa.matching}")
    rival = situation.pod_set.rivals.get(pod.name)
    return Obstacle(Reason.OTHER_VPA, f"{rival} selects it too, and is older") if rival else None


def why_passed_over(situation: Situation, pod: Pod) -> Obstacle:
    """For a pod that gets no size assigned."""
    if not pod.active:
        return Obstacle(Reason.TERMINATED, "")
    return why_not_ours(situation, pod) or Obstacle(Reason.TERMINATING, "")
