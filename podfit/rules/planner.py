"""Gives each pod of a VPA an action or a reason. The workflow, the bridge and the commands all call this.

recommendation -> size -> rollout -> action for each pod -> budget -> plan
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from podfit.api.pod import Pod
from podfit.rules.katalyst.request import as_requested, decide_request
from podfit.rules.model.blockers import ends_boosts, why_none_changes, why_not_ours, why_too_large
from podfit.rules.model.boosted import as_steady
from podfit.rules.model.context import PodSet, VpaContext
from podfit.rules.model.controls import asks_by_annotation, read_controls
from podfit.rules.model.gates import Reading
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Count, Plan, Verdict
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.model.shape import shaped
from podfit.rules.pod.boost import decide_boosted, end_boost_on_time
from podfit.rules.pod.budget import within_budget
from podfit.rules.pod.decide import decide, only_report
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.outcome import as_plan
from podfit.rules.pod.replacements import check_replacements, with_disruptions, without_unsafe_evictions
from podfit.rules.pod.unchanged import if_oom_killed
from podfit.rules.pod.withdrawal import while_it_waits
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.machine import Rollout, advance, observe
from podfit.rules.rollout.review import review, with_harm_seen


def plan(
    context: VpaContext, pod_set: PodSet, options: Options, now: float, readings: list[Reading] | None = None
) -> Plan:
    if too_large := why_too_large(context.vpa, pod_set.pods):
        return _refuse(context, pod_set, options, now, Obstacle(Reason.INVALID_VPA, too_large))
    inputs = plan_input(context, pod_set, options, now, readings)
    blocker = why_none_changes(inputs)
    # A workload that is missing for a moment must not end a trial.
    if context.match.problem or (blocker and blocker.reason is not Reason.INITIAL):
        rollout, decisions = _look_on(inputs, blocker)
    else:
        rollout, decisions = _act(inputs, blocker)
    return as_plan(inputs, context.match, rollout, [if_oom_killed(each) for each in decisions], blocker)


def remember_harm(context: VpaContext, pod_set: PodSet, options: Options, now: float) -> str | None:
    """The state to store for pods as they last showed harm, which no pass can read any more. None if it is known."""
    if why_too_large(context.vpa, pod_set.pods):
        return None
    inputs = plan_input(context, pod_set, options, now)
    pods = _own_pods(inputs)
    state = with_harm_seen(inputs, review(inputs, inputs.controls.state, pods).state)
    return None if state is inputs.controls.state else state.encode()


def _refuse(context: VpaContext, pod_set: PodSet, options: Options, now: float, blocker: Obstacle) -> Plan:
    """No rule sees its pods."""
    inputs = plan_input(context, PodSet(), options, now)
    held = as_plan(inputs, context.match, *_look_on(inputs, blocker), blocker)
    verdicts = [Verdict(name, *blocker, None) for name in sorted(pod.name for pod in pod_set.pods)]
    return replace(held, verdicts=verdicts, tally={blocker.reason: Count(len(verdicts), blocker.detail)})


def _act(inputs: PlanInput, blocker: Obstacle | None) -> tuple[Rollout, list[Decision]]:
    """In mode Initial only the webhook acts, but it needs the floors and the proven size all the same."""
    decide_one = partial(_only_report, blocker=blocker) if blocker else _decider(inputs)
    pods = _own_pods(inputs)
    rollout = advance(inputs, pods, can_move=lambda each: decide_one(each).moves)
    state = check_replacements(inputs, rollout.state, rollout.assignments)
    decisions = [decide_one(each) for each in rollout.assignments]
    decisions = within_budget(inputs, decisions)
    decisions = without_unsafe_evictions(inputs, state, decisions)
    decisions = decisions if blocker else [while_it_waits(each) for each in decisions]
    return rollout._replace(state=with_disruptions(inputs, state, decisions)), decisions


def _look_on(inputs: PlanInput, blocker: Obstacle | None) -> tuple[Rollout, list[Decision]]:
    """It keeps its place, and remembers the harm that it sees meanwhile, to answer it afterwards."""
    pods = _own_pods(inputs)
    rollout = observe(inputs, pods)
    stored = with_harm_seen(inputs, rollout.state)
    decisions = [_only_report(each, blocker) for each in rollout.assignments] if blocker else []
    decisions = within_budget(inputs, decisions)
    # The webhook does not size the replacements of a held VPA, which is no fault of the webhook's.
    return rollout._replace(state=stored.but(evictions=None) if blocker else stored), decisions


def _own_pods(inputs: PlanInput) -> list[Pod]:
    return [pod for pod in inputs.pod_set.pods if not why_not_ours(inputs, pod)]


def _only_report(assignment: Assignment, blocker: Obstacle) -> Decision:
    ends = assignment.pod.boosted and ends_boosts(assignment.given.inputs, blocker)
    return end_boost_on_time(assignment) if ends else only_report(assignment, blocker)


def _decider(inputs: PlanInput) -> Callable[[Assignment], Decision]:
    """Twins mostly get the same move, and that is the one that the rollout has asked about before it assigned it."""
    by_annotation = asks_by_annotation(inputs.vpa, inputs.options)
    decide_anew, while_boosted = (decide_request, end_boost_on_time) if by_annotation else (decide, decide_boosted)
    last: dict[str, Decision] = {}

    def decide_once(assignment: Assignment) -> Decision:
        if assignment.pod.boosted:
            return while_boosted(assignment)
        known = last.get(assignment.group)
        # A notice names its pod, and so does a further decision.
        if known and known.assignment[1:] == assignment[1:] and not (known.notices or known.if_held):
            return Decision(assignment, *known[1:])
        last[assignment.group] = decide_anew(assignment)
        return last[assignment.group]

    return decide_once


def plan_input(
    context: VpaContext, pod_set: PodSet, options: Options, now: float, readings: list[Reading] | None = None
) -> PlanInput:
    vpa, workload = context.vpa, context.match.workload
    pods = sorted(map(as_steady, pod_set.pods), key=lambda pod: pod.name)
    if asks_by_annotation(vpa, options):
        pods = [as_requested(vpa, pod) for pod in pods]
    return PlanInput(
        vpa=vpa,
        template=workload.template if workload else {},
        template_inits=dict(workload.template_inits) if workload else {},
        surroundings=context.surroundings,
        pod_set=replace(pod_set, pods=list(shaped(pods))),
        options=options,
        controls=read_controls(vpa, options),
        now=now,
        readings=readings,
        rolling_out=bool(workload and workload.rolling_out),
        boosted={pod.name: pod for pod in pod_set.pods if pod.boosted},
    )
