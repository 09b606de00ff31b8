"""The one thing that an operator has to know of a VPA first. Events, conditions, `status` and the run all show it."""

from podfit.api.records.state import VpaState
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import OBSTACLES, OUT_OF_MEMORY, Obstacle, Reason
from podfit.rules.pod.decision import Decision, is_restart_due
from podfit.rules.rollout.assignment import one_of_each

_BUDGETS = (Reason.POD_DISRUPTION_BUDGET, Reason.DISRUPTION_BUDGET)


def find_trouble(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> Obstacle | None:
    for reason in (*OUT_OF_MEMORY, Reason.RESTORE_REFUSED):
        if found := _first(decisions, reason):
            return found
    obstacles = OBSTACLES | {Reason.IN_PLACE_RESIZE_UNSUPPORTED}
    lasting = next((each for each in decisions if each.reason in obstacles), None)
    blocked = silent_gate(state) or blocking_budget(inputs, state, decisions)
    return _rollback(decisions) or blocked or (lasting and _of(lasting))


def silent_gate(state: VpaState) -> Obstacle | None:
    """One that fails is a rollback, or nothing, by the next reading."""
    check = state.trial.check if state.trial else None
    if check is None or check.failing:
        return None
    return Obstacle(Reason.HELD_BY_GATE, f"{check.gate} {check.detail}, so the change is neither proven nor taken back")


def blocking_budget(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> Obstacle | None:
    """A budget paces every rollout. It blocks one only if nothing that podfit did is about to free it."""
    if not any(each.reason in _BUDGETS for each in decisions) or any(each.disruptive for each in decisions):
        return None
    for each in (each for each in decisions if each.reason is Reason.POD_DISRUPTION_BUDGET):
        if any(inputs.pod_set.budgets[name].most <= 0 for name in inputs.pod_set.covered[each.pod.name]):
            return _of(each)
    if state.evictions or any(is_restart_due(each.pod) for each in decisions):
        return None
    if inputs.now < (blocks_at(inputs, state, decisions) or 0):
        return None
    return _first(decisions, Reason.POD_DISRUPTION_BUDGET) or _first(decisions, Reason.DISRUPTION_BUDGET)


def blocks_at(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> float | None:
    """When the pod that was last created or changed has had its time to get ready."""
    if not any(each.reason in _BUDGETS for each in decisions):
        return None
    records = (each.assignment.tracked.record for each in decisions)
    last = max([*(each.pod.created for each in decisions), *(record.at for record in records if record)])
    return last + inputs.options.unready_limit + (state.trial.start_up if state.trial else 0)


def _rollback(decisions: list[Decision]) -> Obstacle | None:
    for each in one_of_each(decision.assignment for decision in decisions):
        held = (line for line in each.sizing.held().values() if line.reason is Reason.ROLLED_BACK)
        causes = [*(line.detail for line in held), *(floor.cause for floor in each.floors if floor.proven)]
        if causes:
            return Obstacle(Reason.ROLLED_BACK, causes[0])
    return None


def _first(decisions: list[Decision], reason: Reason) -> Obstacle | None:
    found = min((each for each in decisions if each.reason is reason), key=lambda each: each.pod.name, default=None)
    return found and _of(found)


def _of(decision: Decision) -> Obstacle:
    return Obstacle(decision.reason, f"pod {decision.pod.name}: {decision.detail}")
