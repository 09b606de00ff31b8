"""The writes for a pod's decision, and what its record says if the API server answers otherwise than planned."""

from collections.abc import Iterator

from podfit.api import annotations as keys
from podfit.api.pod import Pod, resource_at_fault
from podfit.api.records.last_change import LastChange, Refusal
from podfit.api.records.reading import last_change_of
from podfit.api.records.state import VpaState
from podfit.api.size import FIELDS, Sizes, describe_sizes
from podfit.api.vpa import Vpa
from podfit.rules.model.boosted import without_boost
from podfit.rules.model.compare import cuts, differing, mixed
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.model.plan import Action, ContainerChange, Step
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.budget import budgets_spent_by
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.withdrawal import asks_again, joined
from podfit.rules.rollout.replica_groups import for_each
from podfit.rules.rollout.tracking import is_healthy
from podfit.rules.sizing.manual import raise_of
from podfit.rules.sizing.pod_cgroup import containers_to_raise_again, with_raises_counted


def steps_for(decisions: list[Decision], state: VpaState) -> Iterator[Step]:
    """`state` is the one that is stored before they are taken."""
    due = [each for each in decisions if each.action or each.assignment.tracked.note]
    steps = for_each(lambda each: _step_for(each, state)._replace(budgets=budgets_spent_by(each)), due)
    for step, pod in zip(steps, (each.pod for each in due), strict=True):
        yield step._replace(pod=pod.name, uid=pod.uid, version=pod.version)


def _step_for(decision: Decision, state: VpaState) -> Step:
    pod, vpa, size = decision.pod, decision.inputs.vpa, decision.size or {}
    step = Step(decision.action or Action.NOTE, pod.name, pod.uid, pod.version, decision.reason, decision.disruptive)
    if not decision.action and (note := decision.assignment.tracked.note):
        return step._replace(annotations={keys.LAST_CHANGE: note.encode()})
    if decision.reason is Reason.END_BOOST:
        return _end_of_boost(step, decision, state)
    step = step._replace(cuts=decision.reason is Reason.RESIZE and bool(cuts(pod.current_sizes, size)))
    changed = {name: each for name, each in size.items() if each != pod.sizes[name]}
    if vpa.standard or decision.reason is not Reason.RESIZE:
        step = step._replace(message=f"{describe_sizes(changed or size)} ({decision.detail})")
    if decision.action is Action.EVICT:
        return step

    first = step.cuts or _must_come_first(decision, state.trial.before if state.trial else None)
    # Most growth of a Katalyst VPA needs nothing remembered, and so costs one request.
    recorded = first or vpa.standard or (decision.disruptive and decision.action is Action.RESIZE)
    record = _record(decision, size, state) if recorded else None
    # Katalyst's annotation may only be spelt anew, which must not begin the pod's watch again.
    if record and not changed and (earlier := decision.assignment.tracked.record) and earlier.to == size:
        record = earlier
    annotations: dict[str, str | None] = {keys.LAST_CHANGE: record.encode()} if record else {}
    if decision.action is Action.ANNOTATE:
        return step._replace(annotations=(decision.request or {}) | annotations)
    if vpa.standard and decision.reason is not Reason.WITHDRAW:
        annotations |= standard_marks(vpa, pod.sizes, size) | {keys.IN_PLACE_UPDATED: "true"}
    return step._replace(
        containers=container_changes(pod, changed),
        annotations=annotations or None,
        annotate_first=first,
        refusal_record=_if_refused(decision, record) if record else "",
    )


def container_changes(pod: Pod, sizes: Sizes) -> tuple[ContainerChange, ...]:
    sidecars, has = {each.name for each in pod.containers if each.role == "sidecar"}, pod.sizes
    changed = (name for name, size in sizes.items() if size != has[name])
    return tuple(ContainerChange(name, sizes[name].changed_from(has[name]), name in sidecars) for name in changed)


def standard_marks(vpa: Vpa, before: Sizes, after: Sizes) -> dict[str, str]:
    """The standard VPA's note of what was set."""
    notes = []
    for index, (name, size) in enumerate(after.items()):
        changes = zip(FIELDS, size.changed_from(before[name]), strict=True)
        if fields := [f"{resource} {side[:-1]}" for (resource, side), value in changes if value is not None]:
            notes.append(f"container {index}: {', '.join(fields)}")
    return {keys.VPA_UPDATES: f"Pod resources updated by {vpa.name}: {'; '.join(notes)}"}


def _end_of_boost(step: Step, decision: Decision, state: VpaState) -> Step:
    """Going to the size that the pod was created for needs no new record, unless it restarts a container."""
    pod, size = decision.pod, decision.size or {}
    if decision.resized is None:
        return step._replace(annotations=decision.request)
    changes = container_changes(decision.inputs.boosted[pod.name], decision.resized)
    recorded = size != pod.sizes or decision.restarting
    return step._replace(
        containers=changes,
        annotations={keys.LAST_CHANGE: _record(decision, size, state).encode()} if recorded else None,
        annotate_first=True,
        message=f"{describe_sizes({each.name: size[each.name] for each in changes})} ({decision.detail})",
    )


def _must_come_first(decision: Decision, usual: Sizes | None) -> bool:
    """Whether the pod's way back, or how it did before, would be lost without a record.

    `usual` is what the VPA's state takes a pod without one to have had.
    """
    assignment, pod = decision.assignment, decision.pod
    controls, record = assignment.given.inputs.controls, assignment.tracked.record
    return bool(
        decision.reason is not Reason.RESIZE
        or controls.stages
        or controls.max_step
        or assignment.given.has_own_target
        or (record or pod.last_oom or pod.resizers.edited)
        or (not pod.applied and decision.action is Action.RESIZE)
        or (usual and any(usual.get(name) != size for name, size in pod.current_sizes.items()))
    )


def _has_undeclared(decision: Decision) -> bool:
    """An injected container is in no template, so only the record tells what it came with."""
    template = decision.inputs.template
    return bool(template) and not decision.pod.sizes.keys() <= template.keys()


def _record(decision: Decision, size: Sizes, state: VpaState) -> LastChange:
    assignment, pod = decision.assignment, decision.pod
    inputs, move = assignment.given.inputs, assignment.move
    earlier, on_trial, now = assignment.tracked.record or LastChange(), assignment.tracked.on_trial, int(inputs.now)
    move = None if decision.refusal else move
    way_back = move.way_back if move else assignment.tracked.way_back
    goes_on = on_trial and (move is None or move.goes_on)
    since = earlier.trying_since if goes_on else state.begins_trying(now)
    same_watch = goes_on or (on_trial and not decision.answers_harm)
    expected = earlier.restarts if not pod.applied else {}
    # One that is down may start before the kubelet applies this, and then be restarted for it.
    restarting = decision.restarting | {each.name for each in pod.resizable if each.down and each.restarts_for}
    restarts = {
        each.name: max(each.runs_ended + (each.name in restarting), expected.get(each.name, 0))
        for each in pod.resizable
    }
    # A refusal of one resource stands while the other moves.
    asked_again = earlier.refusal and asks_again(earlier.refusal, pod, size)
    withdrawn = earlier.refusal if asked_again and earlier.refusal and earlier.refusal.kind == "withdrawn" else None
    standing = None if asked_again else earlier.refusal
    record = LastChange(
        at=now,
        before=pod.sizes,
        to=size,
        proven={} if way_back == pod.sizes else way_back,
        since=0 if since == now else since,
        origin=assignment.given.origin if inputs.vpa.standard or _has_undeclared(decision) else {},
        restarts={name: count for name, count in restarts.items() if count},
        oom=pod.last_oom,
        healthy=(same_watch and earlier.healthy) or is_healthy(pod, earlier, now),
        clock_ahead=earlier.clock_ahead,
        raised=raise_of(inputs, state, pod, assignment.tracked.record),
        refusal=joined(decision.refusal, standing) if decision.refusal else standing,
        withdrawals=withdrawn.count if withdrawn else 0,
        rollout=earlier.rollout if goes_on else "",
    )
    record = with_raises_counted(record, earlier, pod, containers_to_raise_again(assignment.given))
    # No second raise follows a request by annotation, so each would count as one that may not have arrived.
    return record.but(raised_while_down=()) if asks_by_annotation(inputs.vpa, inputs.options) else record


def _if_refused(decision: Decision, record: LastChange) -> str:
    """The worker adds the API server's answer."""
    refusal = Refusal(
        kind="refused" if decision.reason is Reason.RESIZE else "restoreRefused",
        reason="",
        sizes=record.to,
        resources=tuple(sorted({resource for _, resource in differing(record.before, record.to)})),
        at=record.at,
    )
    return record.but(refusal=joined(refusal, record.refusal)).encode()


def refused_record(step: Step, reason: Reason, detail: str) -> str:
    record = LastChange.model_validate_json(step.refusal_record)
    refusal = record.refusal and record.refusal.but(reason=str(reason), detail=detail[:300])
    if refusal and reason is Reason.INFEASIBLE:
        at_fault = (lacking,) if (lacking := resource_at_fault(detail)) in refusal.resources else refusal.resources
        refusal = refusal.but(kind="refused", resources=at_fault)
    return record.but(refusal=refusal).encode()


def overruled_record(step: Step, stored: Pod, now: int) -> str | None:
    """None if the API server has stored the sizes that were sent."""
    admitted, ends_boost = stored.sizes, step.reason is Reason.END_BOOST
    record = LastChange.model_validate_json(step.refusal_record) if step.refusal_record else None
    if stored.boosted:
        # A record leaves out the CPU of a boost that goes on.
        ended = {each.name for each in step.containers if ends_boost}
        boosted = ((each.name, "cpu") for each in stored.resizable if each.boost and each.name not in ended)
        admitted, record = mixed(admitted, without_boost(stored).sizes, boosted), record or last_change_of(stored)
    sent = {each.name: admitted[each.name].overlaid(each.size) for each in step.containers if each.name in admitted}
    asked = record.to if record else sent
    if not (changed := differing(asked, admitted)):
        return None
    record, resources = record or LastChange(at=now), tuple(sorted({resource for _, resource in changed}))
    # Dated before the change, which did go through.
    refusal = Refusal(
        kind="refused", reason=Reason.OVERRULED, sizes=asked, resources=resources, at=max(record.at - 1, 0)
    )
    return record.but(to=admitted, refusal=refusal).encode()
