"""What a trial leaves behind when it ends without harm: a line in the history, and a new proven size."""

from podfit.api.records.state import Change, Outcome, Trial, VpaState
from podfit.api.size import Sizes
from podfit.rules.model.compare import most_common, size_moved
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.cohort import Cohort
from podfit.rules.rollout.floors import lowered_to, without_own_raise
from podfit.rules.rollout.replica_groups import by_group, for_each, where
from podfit.rules.rollout.template import images_of


def after_passing(inputs: PlanInput, state: VpaState, trial: Trial, cohort: Cohort) -> VpaState:
    ran = [_shared(each) for each in cohort.soaked(trial)] or cohort.completed or _grown(trial, cohort)
    if not ran:
        return _closed(inputs, state, trial, trial.to or trial.before, Outcome.WITHDRAWN)
    to, last = most_common(ran), state.history[-1] if state.history else None
    # Pods that join late are watched too, but that is no further change.
    repeat = last is not None and last.outcome is Outcome.APPLIED and to == state.proven == to | last.to
    state = state.but(trial=None) if repeat else _closed(inputs, state, trial, to, Outcome.APPLIED)
    others = (each for each in cohort.everyone if not (each.tracked.on_trial or each.tracked.edited or each.floors))
    settled = (_shared(each) for each in others if each.pod.applied and each.pod.sizes == each.sizing.sizes)
    proven = most_common([*ran, *settled])
    state = _with_proven(inputs, state, proven)
    floors = lowered_to(state.floors, state.proven, inputs.tolerance)
    newest = max((each.pod for each in cohort.soaked(trial)), key=lambda pod: pod.created, default=None)
    images = images_of(newest or inputs.newest_pod)
    return state.but(proven_at=max(int(trial.since or inputs.now), state.proven_at), floors=floors, images=images)


def after_a_newer_target(inputs: PlanInput, state: VpaState, trial: Trial, cohort: Cohort) -> VpaState:
    """Nothing is proven, so its pods keep their way back."""
    had = [each.pod.sizes for each in cohort.everyone if each.tracked.on_trial] or _grown(trial, cohort)
    return _closed(inputs, state, trial, most_common(had), Outcome.SUPERSEDED) if had else state.but(trial=None)


def with_what_runs(inputs: PlanInput, state: VpaState, cohort: Cohort) -> VpaState:
    """A proven size that no pod has any more, as after a raise or a new template, gives way to what they do run."""
    if state.trial or cohort.movers or any(each.tracked.on_trial for each in cohort.everyone):
        return state
    unharmed = [each for each in cohort.everyone if not each.floors]
    well = for_each(_shared, where(lambda each: each.pod.ready and each.pod.applied, unharmed))
    every = by_group(_shared, unharmed).values()
    outdated = {
        name: size
        for name, size in most_common(well).items()
        if all(size_moved(state.proven[name], sizes[name], inputs.tolerance) for sizes in every if name in sizes)
    }
    return _with_proven(inputs, state, outdated) if outdated else state


def _shared(assignment: Assignment) -> Sizes:
    return without_own_raise(assignment.given.inputs, assignment.given.state, assignment.pod, assignment.pod.sizes)


def _with_proven(inputs: PlanInput, state: VpaState, sizes: Sizes) -> VpaState:
    return state.but(proven={name: size for name, size in (state.proven | sizes).items() if name in inputs.containers})


def _closed(inputs: PlanInput, state: VpaState, trial: Trial, to: Sizes, outcome: Outcome) -> VpaState:
    change = Change(
        started=trial.started, at=int(inputs.now), before=trial.before, to=to, why=trial.why, outcome=outcome
    )
    return state.but(trial=None).with_change(change)


def _grown(trial: Trial, cohort: Cohort) -> list[Sizes]:
    """Plain growth leaves no record on a pod, so its pods are known by their size."""
    changed = (each for each in cohort.everyone if not each.tracked.on_trial and each.pod.sizes != trial.before)
    return [
        each.pod.sizes
        for each in changed
        if each.pod.applied
        if each.pod.sizes == trial.to or (each.tracked.record is None and each.pod.sizes == each.sizing.recommended)
    ]
