"""Writes the decisions up as a plan: the steps, a verdict for each pod, what to store and what to tell."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from podfit.api.pod import Pod
from podfit.api.records.state import VpaState
from podfit.api.vpa import digest
from podfit.rules.model.blockers import is_suspended, why_passed_over
from podfit.rules.model.plan import Action, Count, Notice, Plan, Tally, Verdict
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import FAILURES, OUT_OF_MEMORY, Obstacle, Reason
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.notices import blocks_at, find_trouble, notices_of_changes, standing_notices
from podfit.rules.pod.replacements import replacement_deadlines
from podfit.rules.pod.steps import steps_for
from podfit.rules.pod.unchanged import if_oom_killed
from podfit.rules.rollout.machine import Rollout

_INVALID = (Reason.INVALID_VPA, Reason.INVALID_ANNOTATION)


def as_plan(
    inputs: PlanInput, rollout: Rollout, state: VpaState, decisions: list[Decision], blocker: Obstacle | None
) -> Plan:
    suspended = is_suspended(inputs, blocker)
    decisions = [if_oom_killed(each) for each in decisions]
    acted = [each for each in decisions if each.reason is Reason.END_BOOST] if suspended else decisions
    steps = list(steps_for(acted, state))
    verdicts = list(_verdicts(inputs, decisions))
    tally = _tally(verdicts)

    first = _about_the_blocker(blocker) if suspended else notices_of_changes(inputs, state, decisions)
    notices = standing_notices(inputs, tally, first)
    state = _without_ended_notices(state, notices, suspended=suspended)
    if all(step.action is Action.NOTE for step in steps):
        state = state.but(refused=None)
    refused = state.refused
    trouble = find_trouble(inputs, state, decisions)
    return Plan(
        steps=steps,
        verdicts=verdicts,
        tally=tally,
        hold=blocker.reason if blocker else None,
        hold_detail=blocker.detail if blocker else "",
        state=_to_store(inputs, state),
        fingerprint=_fingerprint(state, notices),
        trouble=None if suspended and trouble and trouble.reason not in OUT_OF_MEMORY else trouble,
        refused=Obstacle(Reason(refused.reason), refused.detail) if refused and refused.reason in FAILURES else None,
        phase=rollout.phase,
        notices=[notice for notice in notices if notice.key not in state.reported],
        standing=notices,
        rollout=rollout.summary,
        look_again_at=_next_deadline(inputs, rollout, state, decisions),
        stay_open=bool(rollout.summary or (inputs.controls.gates and rollout.watch.next_at))
        or any(each.stay_open for each in decisions),
        # A slow Prometheus must not keep a pod that is harmed waiting.
        probe=None if any(each.answers_harm for each in decisions) else rollout.watch.probe,
    )


def refusing_all(pods: list[Pod], blocked: Plan) -> Plan:
    """For a VPA with too many pods, from the plan that was made without them."""
    reason, detail = Reason.INVALID_VPA, blocked.hold_detail
    verdicts = [Verdict(name, reason, detail, None) for name in sorted(pod.name for pod in pods)]
    return replace(blocked, verdicts=verdicts, tally={reason: Count(len(verdicts), detail)}, too_large=True)


def _to_store(inputs: PlanInput, state: VpaState) -> str | None:
    stored = inputs.controls.state
    if state == stored or not inputs.controls.state_is_read:
        return None
    return encoded if (encoded := state.encode()) != stored.encode() else None


def _next_deadline(inputs: PlanInput, rollout: Rollout, state: VpaState, decisions: list[Decision]) -> float | None:
    times = [rollout.look_again_at, blocks_at(inputs, state, decisions), *replacement_deadlines(state)]
    times += [at for each in decisions for at in (each.look_again_at, each.assignment.look_again_at)]
    return min((at for at in times if at and at > inputs.now), default=None)


def _verdicts(inputs: PlanInput, decisions: list[Decision]) -> Iterator[Verdict]:
    by_pod = {each.pod.name: each for each in decisions}
    for pod in inputs.pod_set.pods:
        if (each := by_pod.get(pod.name)) is None:
            yield Verdict(pod.name, *why_passed_over(inputs, pod), None)
        else:
            sizing = each.assignment.sizing
            wanted = None if each.reason is Reason.NO_RECOMMENDATION else each.size or sizing.sizes
            yield Verdict(pod.name, each.reason, each.detail, wanted, sizing.trail, sizing.recommended)


def _tally(verdicts: list[Verdict]) -> Tally:
    examples = {each.reason: f"pod {each.pod}: {each.detail}" for each in reversed(verdicts) if each.detail}
    counts = Counter(each.reason for each in verdicts)
    return {reason: Count(counts[reason], examples.get(reason, "")) for reason in sorted(counts)}


def _about_the_blocker(blocker: Obstacle | None) -> list[Notice]:
    if blocker is None or blocker.reason not in _INVALID:
        return []
    reason, message = blocker
    return [Notice(f"{reason}{digest(message)}", reason, f"{message}. No pod is changed meanwhile")]


def _without_ended_notices(state: VpaState, notices: list[Notice], *, suspended: bool) -> VpaState:
    """While a VPA is suspended the rules that raise most notices do not run; what they reported has not gone away."""
    standing = {notice.key for notice in notices}
    judged = (*_INVALID, *OUT_OF_MEMORY)
    kept = [key for key in state.reported if key in standing or (suspended and not key.startswith(judged))]
    return state if kept == state.reported else state.but(reported=kept, cleared=state.cleared + 1)


def _fingerprint(state: VpaState, notices: list[Notice]) -> str:
    trial = state.trial and (state.trial.stage, state.trial.since is None, state.trial.restarts, state.trial.targets)
    raised = state.template_raised and bool(state.template_raised.ran_since)
    parts = (state.hold is None, state.evictions is None, state.unsized is None, raised, state.images)
    incidents = [each.incident for each in state.floors]
    told = sorted(notice.key for notice in notices)
    return digest(trial, parts, incidents, state.proven, state.template, state.reported, state.forced_at, told)
