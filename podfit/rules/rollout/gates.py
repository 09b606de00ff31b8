"""What Prometheus has to say of a change: its gates, and whether a cut CPU limit throttles.

A check that fails is harm, unless the next reading shows that it holds. One that cannot be read holds the trial, and
neither passes it nor rolls it back. A Prometheus that does not collect throttling holds nothing.
"""

from collections.abc import Container, Iterable
from enum import Enum, auto
from typing import NamedTuple

from podfit.api.records.state import Check, Trial, VpaState
from podfit.api.size import Size
from podfit.rules.model.compare import cuts
from podfit.rules.model.gates import Gate, Probe, Reading
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.rollout.harm import Failing
from podfit.rules.rollout.targets import is_staged
from podfit.rules.rollout.tracking import Tracked

# The share of its CPU periods in which a container was throttled.
_THROTTLING = Gate("", "", tolerance=1, ignore_below=0.25)
_CHECKS_IN_A_WATCH = 5
_LONGEST_INTERVAL_SECONDS = 120
_LONGEST_WINDOW_SECONDS = 600
_MOST_PODS = 100


class Result(Enum):
    HOLDS = auto()
    UNKNOWN = auto()
    FAILS = auto()


class Watch(NamedTuple):
    probe: Probe | None = None
    """Set if a reading is due."""
    next_at: float | None = None


def judge_reading(gate: Gate, reading: Reading) -> tuple[Result, str]:
    value, usual, most = reading.changed, reading.unchanged, gate.most
    no_data = Result.UNKNOWN, f"has no data{': ' if reading.problem else ''}{reading.problem}"
    if value is None:
        return no_data
    if usual is not None and value > max(usual + abs(usual) * gate.tolerance, gate.ignore_below):
        return Result.FAILS, f"reads {value:.4g} with the change, against {usual:.4g} without it"
    if most is not None and value > most:
        if usual is not None and usual > most:
            return Result.UNKNOWN, f"is above its max of {most:g} without the change too"
        return Result.FAILS, f"reads {value:.4g} with the change, above its max of {most:g}"
    if reading.problem and value > gate.ignore_below:
        return no_data
    if usual is None and most is None and value > gate.ignore_below:
        return Result.UNKNOWN, "has no data from before the change to compare with, and no max"
    return Result.HOLDS, ""


def after_readings(inputs: PlanInput, state: VpaState, pods: list[Tracked]) -> tuple[VpaState, list[Failing]]:
    """Notes the worst reading in the trial, and gives the pods that are harmed, if any."""
    trial, now = state.trial, inputs.now
    if trial and trial.check and not (trial.check.failing or _is_checked(inputs, pods)):
        return state.but(trial=trial.but(check=None)), []
    if inputs.readings is None or trial is None or trial.since is None:
        return state, []
    # The last stage has no pod to compare with, and Prometheus may have been down when the change began.
    readings = [
        each._replace(unchanged=trial.baselines.get(each.gate)) if each.unchanged is None else each
        for each in inputs.readings
    ]
    judged = [(each, *judge_reading(_gate_of(inputs, each), each)) for each in readings]
    failed = [(each, why) for each, result, why in judged if result is Result.FAILS]
    earlier = trial.check if trial.check and trial.check.failing else None
    for reading, result, why in judged:
        if earlier and earlier.gate == _title(reading) and result is not Result.HOLDS:
            if now < earlier.at + _interval(inputs) / 2:
                return state, []
            # Only one check is stored. Another that fails now would have to start over after the rollback.
            blamed = [(reading, why if result is Result.FAILS else earlier.detail)]
            blamed += (each for each in failed if each[0] is not reading)
            own = inputs.vpa.pod_targets
            return state, [pod for each, why in blamed for pod in _failing(pods, own, each, f"{_title(each)} {why}")]
    # Early in a watch a rate may not have its two scrapes yet.
    overdue = now >= trial.since + (inputs.controls.soak if is_staged(inputs) else inputs.options.oom_watch)
    unknown = [(e, why) for e, result, why in judged if result is Result.UNKNOWN and (e.gate or e.problem) and overdue]
    checks = (
        Check(gate=_title(each), failing=bool(failed), detail=why[:300], at=int(now)) for each, why in failed or unknown
    )
    check = next(checks, None)
    if overdue and check is None and trial.stage < len(inputs.controls.stages) - 1:
        trial = trial.but(baselines={e.gate: e.unchanged for e in readings if e.gate and e.unchanged is not None})
    same = check and trial.check and (check.gate, check.failing) == (trial.check.gate, trial.check.failing)
    return state if same else state.but(trial=trial.but(check=check)), []


def gates_hold(inputs: PlanInput, trial: Trial, members: Iterable[Tracked]) -> bool:
    if not _is_checked(inputs, members):
        return True
    return inputs.readings is not None and _is_stored(inputs, trial) and trial.check is None


def watch_of(inputs: PlanInput, trial: Trial, members: list[Tracked], others: Iterable[Tracked]) -> Watch:
    gates, throttled = inputs.controls.gates, _cut_limits(inputs, members)
    if trial.since is None or not members or not (gates or throttled):
        return Watch()
    now, interval = inputs.now, _interval(inputs)
    if now < trial.since + interval or not _is_stored(inputs, trial):
        return Watch(None, max(trial.since + interval, now + 1))
    probe = Probe(
        namespace=inputs.vpa.namespace,
        workload=inputs.vpa.target,
        gates=gates,
        throttled=throttled,
        changed=_names(members),
        unchanged=_names(each for each in others if each.pod.ready and not (each.on_trial or each.pod.boosted)),
        began=trial.started,
        window=int(min(now - trial.since, _LONGEST_WINDOW_SECONDS)),
        round=int((now - trial.since) / interval),
    )
    # A Prometheus that stays down is asked less and less often.
    waited = now - trial.check.at if trial.check and not trial.check.failing else 0
    return Watch(probe, max(trial.since + (probe.round + 1) * interval, now + min(waited / 4, _LONGEST_WINDOW_SECONDS)))


def _is_checked(inputs: PlanInput, pods: Iterable[Tracked]) -> bool:
    return bool(inputs.controls.gates or _cut_limits(inputs, pods))


def _is_stored(inputs: PlanInput, trial: Trial) -> bool:
    """Readings are judged against the stored trial, so they say nothing of a watch that begins in this pass."""
    stored = inputs.controls.state.trial
    return stored is not None and (stored.stage, stored.since) == (trial.stage, trial.since)


def _interval(inputs: PlanInput) -> float:
    watch = inputs.controls.soak if inputs.controls.gates else inputs.options.oom_watch
    return min(max(watch / _CHECKS_IN_A_WATCH, 1), _LONGEST_INTERVAL_SECONDS)


def _cut_limits(inputs: PlanInput, members: Iterable[Tracked]) -> tuple[str, ...]:
    watched = members if inputs.options.watches_throttling else ()
    lower = (item for each in watched for item in cuts(each.way_back, each.pod.sizes).items())
    return tuple(sorted({name for name, size in lower if size.cpu_limit}))


def _failing(pods: list[Tracked], own_targets: Container[str], reading: Reading, cause: str) -> list[Failing]:
    failing = []
    for each in (each for each in pods if each.on_trial and each.pod.live and not each.edited):
        cut = cuts(each.way_back, each.pod.current_sizes)
        if reading.gate:
            failing.append(Failing(each, cause, cut))
        elif limit := cut.get(reading.container, Size()).cpu_limit:
            failing.append(Failing(each, cause, {reading.container: Size(cpu_limit=limit)}))
    if reading.gate or any(each.tracked.pod.name in own_targets for each in failing):
        return failing
    # The reading is of all these pods together, and the lowest limit throttles first.
    lowest = min((each.cut[reading.container].cpu_limit or 0 for each in failing), default=0)
    return [each for each in failing if each.cut[reading.container].cpu_limit == lowest]


def _gate_of(inputs: PlanInput, reading: Reading) -> Gate:
    if not reading.gate:
        # With nothing to compare with, heavy throttling under a limit that was just cut is blamed on the cut.
        return _THROTTLING._replace(most=_THROTTLING.ignore_below if reading.unchanged is None else None)
    return next(each for each in inputs.options.gates or () if each.name == reading.gate)


def _title(reading: Reading) -> str:
    return f"gate {reading.gate}" if reading.gate else f"the throttled share of container {reading.container}"


def _names(pods: Iterable[Tracked]) -> tuple[str, ...]:
    return tuple(sorted(each.pod.name for each in pods)[:_MOST_PODS])
