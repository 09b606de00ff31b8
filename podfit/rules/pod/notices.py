"""What a VPA's owner should hear: the one trouble to know of first, and an event for as long as each cause stands."""

from collections.abc import Iterable, Iterator
from itertools import chain

from podfit.api import annotations as keys
from podfit.api.records.state import VpaState
from podfit.api.vpa import Mode
from podfit.rules.model.compare import memory_of
from podfit.rules.model.controls import HpaMode, asks_by_annotation
from podfit.rules.model.hpa_conversion import why_not_converted
from podfit.rules.model.plan import Action, Notice, Tally
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import OBSTACLES, OUT_OF_MEMORY, Obstacle, Reason
from podfit.rules.pod.decision import Decision, is_restart_due
from podfit.rules.pod.replacements import unsized_notices
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.replica_groups import by_group
from podfit.rules.sizing.floors import describe_floor, is_under
from podfit.rules.sizing.hold import describe_hold
from podfit.rules.sizing.runtimes import misses_resizes

_INFORMATIVE = (
    Reason.OUTSIDE_WINDOW,
    Reason.EVICTION_REQUIREMENTS,
    Reason.MANUAL_HOLD,
    Reason.DO_NOT_DISRUPT,
    Reason.HELD_FOR_HPA,
    Reason.HELD_FOR_HEAP,
    Reason.OVERRULED,
)
_BUDGETS = (Reason.POD_DISRUPTION_BUDGET, Reason.DISRUPTION_BUDGET)


def find_trouble(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> Obstacle | None:
    for reason in (*OUT_OF_MEMORY, Reason.RESTORE_REFUSED):
        if found := _first(decisions, reason):
            return found
    obstacles = OBSTACLES | {Reason.IN_PLACE_RESIZE_UNSUPPORTED}
    lasting = next((each for each in decisions if each.reason in obstacles), None)
    blocked = silent_gate(state) or _blocking_budget(inputs, state, decisions)
    return _rollback(decisions) or blocked or (lasting and _of(lasting))


def silent_gate(state: VpaState) -> Obstacle | None:
    """One that fails is a rollback, or nothing, by the next reading."""
    check = state.trial.check if state.trial else None
    if check is None or check.failing:
        return None
    return Obstacle(Reason.HELD_BY_GATE, f"{check.gate} {check.detail}, so the change is neither proven nor taken back")


def _blocking_budget(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> Obstacle | None:
    """A budget paces every rollout. It blocks one only if nothing that podfit did is about to free it."""
    at = blocks_at(inputs, state, decisions)
    if at is None or any(each.disruptive for each in decisions):
        return None
    for each in (each for each in decisions if each.reason is Reason.POD_DISRUPTION_BUDGET):
        if any(inputs.pod_set.budgets[name].most <= 0 for name in inputs.pod_set.covered[each.pod.name]):
            return _of(each)
    if state.evictions or inputs.now < at or any(is_restart_due(each.pod) for each in decisions):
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
    causes = by_group(_why_rolled_back, (each.assignment for each in decisions)).values()
    return next((Obstacle(Reason.ROLLED_BACK, cause) for cause in causes if cause is not None), None)


def _why_rolled_back(assignment: Assignment) -> str | None:
    held = (line.detail for line in assignment.sizing.held().values() if line.reason is Reason.ROLLED_BACK)
    return next(chain(held, (floor.cause for floor in assignment.floors if floor.proven)), None)


def _first(decisions: list[Decision], reason: Reason) -> Obstacle | None:
    found = min((each for each in decisions if each.reason is reason), key=lambda each: each.pod.name, default=None)
    return found and _of(found)


def _of(decision: Decision) -> Obstacle:
    return Obstacle(decision.reason, f"pod {decision.pod.name}: {decision.detail}")


def notices_of_changes(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> list[Notice]:
    """For a VPA that is not held. Each comes from the state, so an event that fails is still due in the next pass."""
    notices = [*_about_harm(inputs, state, decisions), *unsized_notices(state)]
    if blocked := _blocking_budget(inputs, state, decisions):
        notices.append(Notice(blocked.reason, blocked.reason, f"no pod can be changed; {blocked.detail}"))
    if held := silent_gate(state):
        notices.append(Notice(held.reason, *held))
    with_heaps = (each for each in decisions for container in each.pod.containers if container.heap)
    notices += chain(*by_group(_about_heaps, with_heaps).values())
    return [*notices, *(_naming_its_pod(notice, each) for each in decisions for notice in each.notices)]


def standing_notices(inputs: PlanInput, tally: Tally, first: Iterable[Notice]) -> list[Notice]:
    """One of each key. Those given `first` go before the general ones."""
    notices = [*first, *_about_the_vpa(inputs)]
    for reason, count in tally.items():
        share = f"{count.pods} of {len(inputs.pod_set.pods)} pods"
        if reason in OUT_OF_MEMORY:
            notices.append(Notice(reason, reason, f"{share} run out of memory; {count.example}"))
        elif reason in OBSTACLES or reason in _INFORMATIVE:
            event = "OverlappingVPAs" if reason is Reason.OTHER_VPA else reason
            message = f"{share} are held back; {count.example}"
            notices.append(Notice(reason, event, message, warning=reason not in _INFORMATIVE))
    return list({notice.key: notice for notice in reversed(notices)}.values())[::-1]


def _naming_its_pod(notice: Notice, decision: Decision) -> Notice:
    """Unless it is about the whole cluster."""
    if notice.reason == Reason.IN_PLACE_RESIZE_UNSUPPORTED:
        return notice
    return notice._replace(message=f"pod {decision.pod.name}: {notice.message}")


def _about_harm(inputs: PlanInput, state: VpaState, decisions: list[Decision]) -> Iterator[Notice]:
    name, hold = inputs.vpa.name, state.hold
    if hold and hold.undone:
        yield Notice(f"Undone{hold.at}", Reason.UNDONE, describe_hold(hold, name), warning=False)
    elif hold:
        yield Notice(f"RolledBack{hold.incident}", Reason.ROLLED_BACK, describe_hold(hold, name))
    for each in state.floors:
        own = (d.assignment.sizing.sizes for d in decisions if each.pod in ("", d.pod.name))
        size = next((sizes[each.container] for sizes in own if each.container in sizes), each.instead)
        if each.proven:
            size = each.instead if is_under(each, size, inputs.tolerance) else size
            yield Notice(f"RolledBack{each.incident}", Reason.ROLLED_BACK, describe_floor(each, size, name))
        elif memory_of(size) > memory_of(each.too_little):
            yield Notice(f"Raised{each.incident}", Reason.RAISED_AFTER_OOM, describe_floor(each, size, name))


def _about_heaps(decision: Decision) -> Iterator[Notice]:
    record = decision.assignment.tracked.record
    sizes = (record.before if record else {}, decision.size if decision.action is Action.RESIZE else None)
    for each in filter(misses_resizes, decision.pod.resizable):
        if any(one and one.get(each.name, each.spec).memory_limit != each.spec.memory_limit for one in sizes):
            message = (
                f"container {each.name} sized its heap from the memory limit at start-up, and does not notice a resize "
                "in place until it restarts; its memory resizePolicy RestartContainer would restart it at once"
            )
            yield Notice("Heap", "HeapNotResized", message, warning=False)


def _about_the_vpa(inputs: PlanInput) -> list[Notice]:
    vpa, surroundings, notices = inputs.vpa, inputs.surroundings, list(_about_hpas(inputs))
    if vpa.mode is Mode.OFF:
        return notices
    if inputs.workload_problem and vpa.standard:
        notices.append(Notice("NoPodsMatched", "NoPodsMatched", inputs.workload_problem))
    if not asks_by_annotation(vpa, inputs.options) and (name := _cannot_restart(inputs)):
        message = (
            f"container {name} has resourceResizePolicy Restart, but pods/resize cannot ask for a restart; "
            "give it the resizePolicy RestartContainer in the pod template"
        )
        notices.append(Notice("Restart", "RestartPolicyIgnored", message))
    if surroundings.standard_updater and vpa.mode is not Mode.INITIAL:
        message = f"the standard updater seems to run too (Deployment {surroundings.standard_updater}); scale it to 0"
        notices.append(Notice("Updater", "StandardUpdaterRunning", message))
    return notices


def _about_hpas(inputs: PlanInput) -> Iterator[Notice]:
    """In every mode: a VPA that only recommends is the one whose owner has yet to decide."""
    vpa, controls = inputs.vpa, inputs.controls
    for hpa in () if controls.problem else inputs.surroundings.hpas:
        shared = " and ".join(sorted({resource for name, resource in vpa.sized() if hpa.scales_on(name, resource)}))
        if shared and controls.hpa is HpaMode.WARN:
            message = (
                f"HorizontalPodAutoscaler {hpa.name} scales on {shared} utilisation, which each resize changes; "
                f"scale on another metric, or set {keys.HPA} to hold or convert"
            )
            yield Notice("HPA", "ConflictingHPA", message)
        converts = shared and controls.hpa is HpaMode.CONVERT and inputs.pod_set.pods
        if converts and (why := why_not_converted(hpa, vpa, controls, inputs.pod_set)):
            message = f"HorizontalPodAutoscaler {hpa.name} is not converted, so {shared} is held: {why}"
            yield Notice(f"HPANotConverted{hpa.name}", "HPANotConverted", message)


def _cannot_restart(inputs: PlanInput) -> str:
    asked = {name for name, rule in inputs.vpa.rules.items() if rule.restart}
    containers = (each for pod in inputs.pod_set.pods for each in pod.containers) if asked else ()
    return min((each.name for each in containers if each.name in asked and not each.restarts_for), default="")
