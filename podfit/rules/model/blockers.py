"""Why a VPA changes none of its pods, and which pods are not its own to change."""

from collections.abc import Collection

from podfit.api import annotations as keys
from podfit.api.pod import Pod
from podfit.api.records.base import MOST_CONTAINERS
from podfit.api.records.reading import newer_record_on
from podfit.api.vpa import Mode, Vpa
from podfit.rules.model.matching import of_matching_age
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason

# How much one VPA may ask of the planner, which holds up every other VPA while it runs.
MOST_PODS = 10_000
# Room for 5,000 pods of 10 containers while a rolling update adds a quarter.
MOST_IN_ALL = 65_000
MOST_UNLIKE = 5_000

# No message has the actual count in it, so that pods can come and go without another event or write.
_PODS = f"it has over {MOST_PODS:,} pods, the most that podfit plans for one VPA"
_IN_ALL = f"its pods have over {MOST_IN_ALL:,} containers in all, the most that podfit plans for one VPA"
_UNLIKE = (
    f"its pods that differ in size or target have over {MOST_UNLIKE:,} containers, "
    "the most that podfit plans for one VPA"
)


def why_none_changes(inputs: PlanInput) -> Obstacle | None:
    vpa, controls = inputs.vpa, inputs.controls
    if vpa.problem:
        return Obstacle(Reason.INVALID_VPA, vpa.problem)
    if (count := len(inputs.containers)) > MOST_CONTAINERS:
        return Obstacle(
            Reason.INVALID_VPA, f"its pods have {count} containers, and podfit sizes {MOST_CONTAINERS} at most"
        )
    if problem := controls.problem or next(filter(None, map(newer_record_on, inputs.pod_set.pods)), ""):
        return Obstacle(Reason.INVALID_ANNOTATION, problem)
    if vpa.deleting:
        return Obstacle(Reason.OFF, "the VPA is being deleted")
    if vpa.mode is Mode.OFF and keys.RESTORING in vpa.annotations:
        return Obstacle(Reason.OFF, "its workload has left mode apply, and its pods are to go back to the template")
    if vpa.mode is Mode.OFF or (vpa.mode is Mode.INITIAL and not inputs.paused):
        return Obstacle(Reason(vpa.mode), f"the mode is {vpa.mode_name}, which changes no running pod")
    if controls.paused:
        return Obstacle(Reason.PAUSED, f"{keys.PAUSED} is true; `podfit resume {vpa.name}` lifts it")
    if on := inputs.surroundings.paused_on:
        return Obstacle(Reason.PAUSED, f"{keys.PAUSED} is set on {on}; it holds until that is taken off")
    return Obstacle(Reason.PAUSED, "all VPAs are paused; `podfit resume --all` lifts it") if inputs.paused else None


def is_suspended(inputs: PlanInput, blocker: Obstacle | None) -> bool:
    """Whether the rollout stands still. In mode Initial it goes on, with the pods that the webhook sizes."""
    # A workload that is missing for a moment must not end a trial.
    return bool(inputs.workload_problem) or (blocker is not None and blocker.reason is not Reason.INITIAL)


def ends_boosts(inputs: PlanInput, blocker: Obstacle) -> bool:
    """Modes Off and Initial do, but a VPA that is paused or cannot be read does not."""
    return blocker.reason in (Reason.OFF, Reason.INITIAL) and not inputs.paused


def own_pods(inputs: PlanInput) -> list[Pod]:
    return [pod for pod in inputs.pod_set.pods if not why_not_ours(inputs, pod)]


def why_not_ours(inputs: PlanInput, pod: Pod) -> Obstacle | None:
    if not of_matching_age(inputs.vpa, pod):
        return Obstacle(Reason.NOT_SELECTED, f"podMatchingStrategy is {inputs.vpa.matching}")
    rival = inputs.pod_set.rivals.get(pod.name)
    return Obstacle(Reason.OTHER_VPA, f"{rival} selects it too, and is older") if rival else None


def why_passed_over(inputs: PlanInput, pod: Pod) -> Obstacle:
    """For a pod that gets no size assigned."""
    if not pod.active:
        return Obstacle(Reason.TERMINATED, "")
    return why_not_ours(inputs, pod) or Obstacle(Reason.TERMINATING, "")


def why_too_large(vpa: Vpa, pods: Collection[Pod]) -> str:
    """Once some of a VPA's pods are too many, all of them are."""
    if len(pods) > MOST_PODS:
        return _PODS
    in_all = sum(len(pod.containers) for pod in pods)
    if in_all > MOST_IN_ALL:
        return _IN_ALL
    return _UNLIKE if in_all > MOST_UNLIKE and _count_unlike(vpa, pods) > MOST_UNLIKE else ""


def _count_unlike(vpa: Vpa, pods: Collection[Pod]) -> int:
    """The containers that have to be sized: those of one live pod of each size, and of each with its own target."""
    live = [pod for pod in pods if pod.live]
    distinct = {pod.containers for pod in live if pod.name not in vpa.pod_targets}
    sizes = {tuple((each.name, each.spec) for each in containers) for containers in distinct}
    return sum(map(len, sizes)) + sum(len(pod.containers) for pod in live if pod.name in vpa.pod_targets)
