"""Gives each pod of a VPA an action, or the reason why it gets none.

    recommendation -> size -> rollout -> action for each pod -> budget -> plan

Nothing here reads or writes the cluster, so the workflow, the bridge and the commands all come to the same plan.
"""

from dataclasses import replace
from functools import partial

from podfit.rules.katalyst.request import as_requested, decide_request
from podfit.rules.model.blockers import ends_boosts, is_suspended, own_pods, why_none_changes, why_too_large
from podfit.rules.model.boosted import without_boost
from podfit.rules.model.context import PodSet, VpaContext
from podfit.rules.model.controls import asks_by_annotation, read_controls
from podfit.rules.model.gates import Reading
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Plan
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.pod.boost import decide_boosted, end_boost_on_time
from podfit.rules.pod.budget import within_budget
from podfit.rules.pod.decide import decide, only_report
from podfit.rules.pod.decision import Decision, decide_all
from podfit.rules.pod.outcome import as_plan, refusing_all
from podfit.rules.pod.replacements import check_replacements, with_disruptions, without_unsafe_evictions
from podfit.rules.pod.withdrawal import while_it_waits
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.machine import advance, observe, size_pods
from podfit.rules.rollout.review import review, with_harm_seen, with_pending_kills


def plan(
    context: VpaContext, pod_set: PodSet, options: Options, now: float, readings: list[Reading] | None = None
) -> Plan:
    if too_large := why_too_large(context.vpa, pod_set.pods):
        without_pods = plan_input(context, PodSet(), options, now)
        return refusing_all(pod_set.pods, _plan_no_changes(without_pods, Obstacle(Reason.INVALID_VPA, too_large)))
    inputs = plan_input(context, pod_set, options, now, readings)
    blocker = why_none_changes(inputs)
    if is_suspended(inputs, blocker):
        return _plan_no_changes(inputs, blocker)
    # The one blocker that gets here is mode Initial: no running pod changes, but the webhook follows the rollout.
    choose_action = partial(_choose_action, blocker=blocker)

    # Size: each pod's recommendation, as far as policies, quotas and past OOM kills or crashes allow.
    reviewed = review(inputs, inputs.controls.state, own_pods(inputs))
    sized = size_pods(inputs, reviewed)

    # Rollout: which pods get their size now, and which wait for a later stage.
    rollout = advance(inputs, reviewed, sized, can_move=lambda each: choose_action(each).moves)
    state = check_replacements(inputs, rollout.state, rollout.assignments)

    # Action for each pod: resize it in place, evict it, or leave it as it is.
    decisions = decide_all(rollout.assignments, choose_action)

    # Budget: how many of the evictions and restarts may happen now. A pod that must wait gets what disrupts nothing.
    decisions = within_budget(inputs, decisions)
    decisions = without_unsafe_evictions(inputs, state, decisions)
    decisions = decisions if blocker else [while_it_waits(each) for each in decisions]
    state = with_disruptions(inputs, state, decisions)

    # Plan: the writes, the state to store before them, and what to report.
    return as_plan(inputs, rollout, state, decisions, blocker)


def _plan_no_changes(inputs: PlanInput, blocker: Obstacle | None) -> Plan:
    """For a VPA that is off, paused or invalid, or has no workload. Harm is stored, to be answered once it goes on."""
    rollout = observe(inputs, own_pods(inputs))
    state = with_harm_seen(inputs, rollout.state)
    if blocker is None:
        return as_plan(inputs, rollout, state, [], blocker)
    decisions = decide_all(rollout.assignments, partial(_choose_action, blocker=blocker))
    # The webhook does not size pods for a blocked VPA, so the last evictions can show nothing about it.
    return as_plan(inputs, rollout, state.but(evictions=None), within_budget(inputs, decisions), blocker)


def _choose_action(assignment: Assignment, blocker: Obstacle | None) -> Decision:
    """A start-up boost has rules of its own, and so does a cluster that resizes by Katalyst's annotations."""
    inputs, boosted = assignment.given.inputs, assignment.pod.boosted
    if blocker:
        ends_boost = boosted and ends_boosts(inputs, blocker)
        return end_boost_on_time(assignment) if ends_boost else only_report(assignment, blocker)
    if asks_by_annotation(inputs.vpa, inputs.options):
        return end_boost_on_time(assignment) if boosted else decide_request(assignment)
    return decide_boosted(assignment) if boosted else decide(assignment)


def remember_harm(context: VpaContext, pod_set: PodSet, options: Options, now: float) -> str | None:
    """The state to store so that harm is not lost with the pods that showed it. None if it is stored already."""
    if why_too_large(context.vpa, pod_set.pods):
        return None
    inputs = plan_input(context, pod_set, options, now)
    stored = inputs.controls.state
    reviewed = review(inputs, stored, own_pods(inputs))
    state = with_harm_seen(inputs, with_pending_kills(reviewed.state, reviewed.pods))
    return None if state is stored else state.encode()


def plan_input(
    context: VpaContext, pod_set: PodSet, options: Options, now: float, readings: list[Reading] | None = None
) -> PlanInput:
    """The rules see each pod with the size that was last asked for it, and without its start-up boost."""
    vpa, workload = context.vpa, context.match.workload
    pods = sorted(map(without_boost, pod_set.pods), key=lambda pod: pod.name)
    if asks_by_annotation(vpa, options):
        pods = [as_requested(vpa, pod) for pod in pods]
    return PlanInput(
        vpa=vpa,
        workload_problem=context.match.problem,
        template=workload.template if workload else {},
        template_inits=dict(workload.template_inits) if workload else {},
        rolling_out=bool(workload and workload.rolling_out),
        surroundings=context.surroundings,
        pod_set=replace(pod_set, pods=pods),
        boosted={pod.name: pod for pod in pod_set.pods if pod.boosted},
        options=options,
        controls=read_controls(vpa, options),
        now=now,
        readings=readings,
    )
