"""How many pods may be evicted or restarted at a time: of one controller, and under one PodDisruptionBudget.

It is counted afresh from the pods in each pass, so it holds across batches and retries. VPAs that share a
PodDisruptionBudget may plan at the same instant, so a batch counts that once more, with the others' claims.
"""

from collections import Counter
from dataclasses import dataclass
from math import floor
from typing import NamedTuple

from podfit.api.constraints import DisruptionBudget
from podfit.api.pod import Pod
from podfit.api.vpa import Mode
from podfit.rules.model.compare import restarted_by
from podfit.rules.model.plan import Action
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.pod.decision import Decision, is_restart_due
from podfit.rules.pod.eviction import min_replicas

# Another workload's restart can come and go without a change in the budget's status, and so without a watch event.
_LOOK_AGAIN_SECONDS = 5


class _Availability(NamedTuple):
    """Each is stricter than the one before."""

    present: bool
    serving: bool
    healthy: bool


@dataclass
class _Replicas:
    """One controller's pods, counted by availability. Disrupting a pod lowers only the counts that it is part of."""

    size: int
    present: int = 0
    serving: int = 0
    healthy: int = 0

    def add(self, pod: _Availability, times: int = 1) -> None:
        self.present += pod.present * times
        self.serving += pod.serving * times
        self.healthy += pod.healthy * times


def within_budget(inputs: PlanInput, decisions: list[Decision]) -> list[Decision]:
    """Those at the front are served first."""
    if not any(each.disruptive for each in decisions):
        return decisions
    controllers, allowed = _count_replicas(inputs), _count_allowed(inputs)

    def admit(decision: Decision) -> Decision:
        pod, vpa = decision.pod, inputs.vpa
        if pod.no_room_for:
            return decision
        minimum, live = min_replicas(inputs), inputs.live_pods[str(pod.owner)]
        if not decision.answers_harm and decision.reason is not Reason.END_BOOST and live < minimum:
            return decision.held(
                Reason.DISRUPTION_BUDGET, f"{live} pods are left for now, and minReplicas is {minimum}"
            )
        if pod.phase == "Pending" and (vpa.mode is Mode.RECREATE or not vpa.standard or decision.answers_harm):
            return decision
        replicas, available = controllers[str(pod.owner)], _availability(pod)
        if obstacle := _tolerance_is_spent(inputs, pod, replicas, available) or _budget_is_spent(
            inputs, decision, allowed
        ):
            held = decision.held(*obstacle)
            shared = obstacle.reason is Reason.POD_DISRUPTION_BUDGET and inputs.pod_set.neighbours
            return held._replace(look_again_at=inputs.now + _LOOK_AGAIN_SECONDS) if shared else held
        replicas.add(available._replace(present=True), -1)
        allowed.subtract(budgets_spent_by(decision))
        return decision

    return [admit(each) if each.disruptive else each for each in decisions]


def budgets_spent_by(decision: Decision) -> tuple[str, ...]:
    covered = decision.inputs.pod_set.covered
    return tuple(covered.get(decision.pod.name, ())) if decision.disruptive and _needs_room(decision.pod) else ()


def without_room(budget: DisruptionBudget, pods: list[Pod], claimed: set[str], wanted: list[str]) -> list[str]:
    """The UIDs in `wanted` that may not go down, given all the pods under the budget and those that others claim."""
    up = {pod.uid for pod in pods if _needs_room(pod)}
    room, going, refused = _room_in(budget, pods), claimed & up, []
    for uid in (uid for uid in wanted if uid in up):
        if len(going) + (uid not in going) > room:
            refused.append(uid)
        else:
            going.add(uid)
    return refused


def _tolerance_is_spent(inputs: PlanInput, pod: Pod, replicas: _Replicas, available: _Availability) -> Obstacle | None:
    if not replicas.size:
        return Obstacle(Reason.DISRUPTION_BUDGET, f"{pod.owner} wants no pods, or its size cannot be read")
    tolerated = max(floor(replicas.size * inputs.options.eviction_tolerance), 1)
    left = replicas.healthy if available.healthy else replicas.serving if available.serving else replicas.present
    if left > replicas.size - tolerated:
        return None
    return Obstacle(Reason.DISRUPTION_BUDGET, f"at most {tolerated} of {replicas.size} pods are disrupted at once")


def _budget_is_spent(inputs: PlanInput, decision: Decision, allowed: Counter[str]) -> Obstacle | None:
    pod, evicts = decision.pod, decision.action is Action.EVICT
    for name in inputs.pod_set.covered.get(pod.name, ()):
        if (
            allowed[name] + _restart_is_counted(pod) <= 0
            if pod.ready
            else evicts and inputs.pod_set.budgets[name].spares_unready
        ):
            what = "eviction" if evicts else "restart"
            return Obstacle(Reason.POD_DISRUPTION_BUDGET, f"PodDisruptionBudget {name} allows no further {what} now")
    return None


def _count_replicas(inputs: PlanInput) -> dict[str, _Replicas]:
    controllers: dict[str, _Replicas] = {}
    wanted = inputs.pod_set.replicas
    for pod in _real_pods(inputs):
        owner = str(pod.owner)
        replicas = controllers.setdefault(owner, _Replicas(wanted.get(owner, 0)))
        # A Job, or a pod with no controller, has no size but the pods there are.
        replicas.size += owner not in wanted and pod.active
        replicas.add(_availability(pod))
    for replicas in controllers.values():
        # The size comes from a watch, which may not have shown a scale-up yet.
        replicas.size = replicas.size and max(replicas.size, replicas.present)
    return controllers


def _count_allowed(inputs: PlanInput) -> Counter[str]:
    pod_set, pods = inputs.pod_set, _real_pods(inputs)
    allowed = Counter[str]()
    for name, budget in pod_set.budgets.items():
        own = [pod for pod in pods if name in pod_set.covered.get(pod.name, ())]
        allowed[name] = _room_in(budget, own + pod_set.neighbours.get(name, []))
    return allowed


def _room_in(budget: DisruptionBudget, pods: list[Pod]) -> int:
    """Nothing tells a budget's controller of a restart that is still to come, and its count of the rest can lag."""
    down = sum(pod.live and not pod.ready for pod in pods)
    to_come = sum(pod.live and pod.ready and _restart_is_counted(pod) for pod in pods)
    return min(budget.allowed, budget.most - down) - to_come


def _needs_room(pod: Pod) -> bool:
    return pod.live and pod.ready and not _restart_is_counted(pod)


def _real_pods(inputs: PlanInput) -> list[Pod]:
    """The end of a boost may be about to restart one."""
    return [inputs.boosted.get(pod.name, pod) for pod in inputs.pod_set.pods]


def _restart_is_counted(pod: Pod) -> bool:
    return not pod.applied and bool(restarted_by(pod, pod.sizes))


def _availability(pod: Pod) -> _Availability:
    present = pod.live and pod.phase != "Pending" and not is_restart_due(pod)
    serving = present and pod.ready
    return _Availability(present, serving, serving and pod.applied)
