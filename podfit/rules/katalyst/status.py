"""The conditions of a Katalyst VPA, from a plan and what became of its steps."""

from collections.abc import Iterable

from podfit.api.base import Condition, Json
from podfit.api.katalyst_vpa import POLICIES_LOST
from podfit.api.times import format_time
from podfit.api.translate import has_lost_policies
from podfit.rules.model.context import VpaContext
from podfit.rules.model.options import Options, ResizeMethod
from podfit.rules.model.plan import Count, Plan, Tally, describe_tally
from podfit.rules.model.reasons import EXEMPT, FAILURES, OBSTACLES, OUT_OF_MEMORY, SATISFIED, STEPS, Reason

UPDATED = "RecommendationUpdated"
APPLIED = "RecommendationApplied"
NO_PODS = "NoPodsMatched"

_OWN_REASON = (Reason.IN_PLACE_RESIZE_UNSUPPORTED, Reason.NODE_RESIZE_UNSUPPORTED, Reason.UNDONE)
_TROUBLES = (Reason.ROLLED_BACK, Reason.POD_DISRUPTION_BUDGET, Reason.DISRUPTION_BUDGET)


def conditions_for(context: VpaContext, plan: Plan, options: Options, failure: str = "") -> list[Condition]:
    """`failure` is why the pass could not go on, if so."""
    by_annotation = options.resize_method is ResizeMethod.ANNOTATION
    if failure and not plan.tally:
        return [_condition(UPDATED, False, "Illegal", failure)]
    updated = _condition(UPDATED, False, "Illegal", failure) if failure else _updated(context, plan, by_annotation)
    applied = _applied(context, plan.tally, by_annotation)
    if plan.too_large:
        # A count would cost a pass over all those pods whenever one came or went.
        applied = _condition(APPLIED, False, "PodSpecNoUpdate", plan.hold_detail)
    return [updated, applied, _no_pods(context, plan.tally)]


def status_patch(context: VpaContext, conditions: list[Condition], lists: Json, now: float) -> Json:
    """Empty when the stored status says the same."""
    merged = merge_conditions(context.vpa.status.get("conditions"), conditions, now)
    return lists if merged is None else lists | {"conditions": merged}


def _updated(context: VpaContext, plan: Plan, by_annotation: bool) -> Condition:
    if has_lost_policies(context.vpa):
        return _condition(UPDATED, False, POLICIES_LOST, context.vpa.problem)
    if plan.hold is Reason.INVALID_VPA:
        return _condition(UPDATED, False, "Illegal", f"failed to filter pod: {plan.hold_detail}")
    if context.match.problem:
        return _condition(UPDATED, False, "Illegal", f"failed to find pods: {context.match.problem}")
    if plan.trouble and plan.trouble.reason in OUT_OF_MEMORY:
        return _condition(UPDATED, False, *plan.trouble)
    if plan.hold:
        return _condition(UPDATED, False, plan.hold, plan.hold_detail)
    if plan.trouble and plan.trouble.reason in _TROUBLES:
        return _condition(UPDATED, False, *plan.trouble)
    for reason in _OWN_REASON:
        if count := plan.tally.get(reason):
            # The cause is the cluster's or the VPA's, not that of the pod that happens to come first.
            return _condition(UPDATED, False, reason, count.example.partition(": ")[2])
    if blocked := {reason: count for reason, count in plan.tally.items() if reason in OBSTACLES | FAILURES}:
        what = "update pod annotations" if by_annotation else "resize pods"
        return _condition(UPDATED, False, "Illegal", f"failed to {what}: {_by_reason(blocked)}")
    return _condition(UPDATED, True, "Updated")


def _applied(context: VpaContext, tally: Tally, by_annotation: bool) -> Condition:
    behind: Tally = {}
    for reason, count in tally.items():
        if reason in STEPS:
            reason, count = Reason.REQUESTED if by_annotation else Reason.IN_PROGRESS, Count(count.pods)
        # A pod on its way out will never be resized, and must not hold the condition back.
        if reason not in SATISFIED | EXEMPT | {Reason.TERMINATING}:
            behind[reason] = Count(behind.get(reason, Count(0)).pods + count.pods, count.example)
    if context.match.problem:
        return _condition(APPLIED, False, "PodSpecNoUpdate", context.match.problem)
    if not behind and Reason.NO_RECOMMENDATION in tally and not SATISFIED & tally.keys():
        return _condition(APPLIED, False, "PodSpecNoUpdate", "there is no recommendation for these pods")
    if not behind:
        return _condition(APPLIED, True, "PodSpecUpdated")
    total = sum(count.pods for count in tally.values())
    active = total - tally.get(Reason.TERMINATED, Count(0)).pods
    message = f"failed to update {sum(c.pods for c in behind.values())} pods, active {active} pods, total {total} pods"
    if behind.keys() != {Reason.REQUESTED}:
        message += f": {_by_reason(behind)}"
    return _condition(APPLIED, False, "PodSpecNoUpdate", message)


def _no_pods(context: VpaContext, tally: Tally) -> Condition:
    if tally:
        return _condition(NO_PODS, False, "PodsMatched", "Pods match this VPA object")
    match = context.match
    message = match.problem or f"No pods match this VPA object, label selector: {match.selector}"
    return _condition(NO_PODS, True, "NoPodsMatched", message)


def _by_reason(tally: Tally) -> str:
    # Passing states get no example: it would change, and cost a write, with every pod.
    telling = OBSTACLES | FAILURES | {Reason.DEFERRED, Reason.INFEASIBLE, Reason.ERROR, *OUT_OF_MEMORY}
    kept = {reason: count if reason in telling else Count(count.pods) for reason, count in sorted(tally.items())}
    return describe_tally(kept, examples=True)


def _condition(name: str, status: bool, reason: str, message: str | None = None) -> Condition:
    return Condition(type=name, status=str(status), reason=str(reason), message=message)


def merge_conditions(stored: list[Json] | None, wanted: Iterable[Condition], now: float) -> list[Json] | None:
    """The new list, or None if it says nothing new. Conditions of other types keep their place."""
    # A file, or a CRD that validates nothing, can hold anything here.
    entries = stored if isinstance(stored, list) else ()
    by_type = {str(each.get("type")): each for each in entries if isinstance(each, dict)}
    changed = False
    for condition in wanted:
        old, new = by_type.get(condition.type, {}), condition.to_json()
        if any((old.get(key) or "") != (new.get(key) or "") for key in ("status", "reason", "message")):
            by_type[condition.type] = new | {"lastTransitionTime": format_time(now)}
            changed = True
    return list(by_type.values()) if changed else None


def with_condition(stored: list[Json], name: str, status: bool, reason: str, message: str, now: float) -> list[Json]:
    """The list with one condition set; the same list if that says nothing new."""
    return merge_conditions(stored, [_condition(name, status, reason, message or None)], now) or stored
