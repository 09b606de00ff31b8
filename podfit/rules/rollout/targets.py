"""Which targets are in force. Stages hold a candidate still, but never beyond what is still wanted."""

from math import inf

from podfit.api.pod import Pod
from podfit.api.records.state import PER_POD, Trial, VpaState
from podfit.api.size import FIELDS, UNSET, Size, Sizes
from podfit.api.vpa import Goal, Mode, Targets
from podfit.rules.model.compare import size_moved
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.model.plan_input import PlanInput


def is_staged(inputs: PlanInput) -> bool:
    return bool(inputs.controls.stages) and inputs.vpa.mode is not Mode.INITIAL


def targets_to_store(inputs: PlanInput, beside: Sizes | None = None) -> Sizes:
    """Today's targets in a form small enough to store, and comparable with `beside` even while there are no pods."""
    vpa = inputs.vpa
    names = sorted(vpa.targets.keys() & (inputs.containers | set(beside or ())))
    targets = {name: vpa.targets[name].size for name in names}
    if own := [goal.size for each in vpa.pod_targets.values() for goal in each.values()]:
        targets[PER_POD] = Size(*(sum(value or 0 for value in column) or None for column in zip(*own, strict=True)))
    return targets


def targets_for(inputs: PlanInput, state: VpaState, pod: Pod) -> Targets:
    vpa, targets = inputs.vpa, inputs.vpa.targets
    if state.trial and is_staged(inputs):
        held = state.trial.targets
        targets = {name: goal._replace(size=held.get(name, goal.size)) for name, goal in targets.items()}
    targets = targets | vpa.pod_targets.get(pod.name, {})
    roles = ("app",) if asks_by_annotation(vpa, inputs.options) else ("app", "sidecar")
    return {each.name: targets[each.name] for each in pod.containers if each.role in roles and each.name in targets}


def as_targets(sizes: Sizes, targets: Targets) -> Targets:
    """Targets that give these sizes, in the values that the VPA controls."""
    return {name: Goal(sizes[name].only(goal.size)) for name, goal in targets.items() if name in sizes}


def follow_the_target(inputs: PlanInput, trial: Trial) -> Trial:
    """A milder target takes the candidate's place at once. Any other that matters starts again at the canary."""
    today = targets_to_store(inputs, trial.targets)
    if not today or today == trial.targets:
        return trial
    # Each new start doubles the bar, so a target that drifts on cannot hold the rollout at its canary.
    bar = max(inputs.tolerance, 0.01) * 2 ** min(trial.restarts, 16)
    names = today.keys() - {PER_POD}
    followed = {
        name: _followed(trial.before.get(name, UNSET), trial.targets.get(name), today[name], inputs.tolerance, bar)
        for name in sorted(names)
    }
    kept = {name: size for name, size in followed.items() if size is not None}
    own = (trial.targets.get(PER_POD, UNSET), today.get(PER_POD, UNSET))
    if len(kept) == len(names) and not size_moved(*own, bar):
        return trial.but(targets=kept | ({PER_POD: own[0]} if own[0] != UNSET else {}))
    return trial.but(
        targets=today,
        to={},
        stage=0,
        since=None,
        restarts=trial.restarts + 1,
        growth_only=not inputs.window_open,
    )


def _followed(before: Size, held: Size | None, target: Size, tolerance: float, bar: float) -> Size | None:
    """The candidate for one container, or None if the target asks for a new start."""
    if held is None:
        return None
    values: list[int | None] = []
    for (_, side), had, candidate, wanted in zip(FIELDS, before, held, target, strict=True):
        start = had or (inf if side == "limits" else 0)
        if wanted is None or candidate == wanted:
            values.append(wanted)
        elif candidate is None:
            return None
        elif min(start, candidate) <= wanted <= max(start, candidate):
            values.append(wanted)
        else:
            further = candidate != start and (wanted > candidate) == (candidate > start)
            value = candidate if further else had
            if size_moved(Size(value), Size(wanted), bar if further else tolerance):
                return None
            values.append(value)
    return Size(*values)
