"""What the time and the pods' health change in a VPA's state. It comes before any size is worked out."""

from typing import NamedTuple

from podfit.api.pod import Pod
from podfit.api.records.state import Change, Floor, Hold, Outcome, VpaState
from podfit.api.size import RESOURCES, UNSET
from podfit.api.vpa import digest
from podfit.rules.model.compare import most_common, moved
from podfit.rules.model.situation import Situation
from podfit.rules.rollout.floors import floor_at, news_among, with_floors
from podfit.rules.rollout.gates import after_readings
from podfit.rules.rollout.harm import Failing, find_harm
from podfit.rules.rollout.oom import floors_for_kills
from podfit.rules.rollout.targets import follow_the_target, is_staged, targets_to_store
from podfit.rules.rollout.tracking import Tracked, first_proven_at
from podfit.rules.rollout.twins import track_all
from podfit.rules.sizing.manual import with_template


class Review(NamedTuple):
    state: VpaState
    pods: list[Tracked]
    tolerated: int
    """How many of the pods on trial may fail without that being harm."""
    look_again_at: float | None


def review(situation: Situation, state: VpaState, pods: list[Pod], *, sample: bool = False) -> Review:
    """A `sample` of the pods can show an OOM kill, but not whether more of them fail than is usual."""
    state = with_template(situation, _without_expired(situation, _of_this_workload(situation, state)))
    # A time far in the future would count every change as proven.
    if not 0 < state.proven_at < situation.now + situation.options.oom_watch + 60:
        state = state.but(proven_at=first_proven_at(situation, pods))
    tracked = list(track_all(situation, state, pods))
    if not situation.containers <= state.proven.keys():
        by_age = sorted(tracked, key=lambda each: (not each.pod.live, each.pod.created))
        state = state.but(proven=most_common(each.way_back for each in by_age) | state.proven)
    state = _after_kills(situation, _without_outdated_rejection(situation, state, tracked), tracked)
    harm = find_harm(situation, state, [] if sample else tracked)
    state, gated = after_readings(situation, state, tracked)
    if (failing := harm.failing or gated) and state.hold is None:
        state = _after_harm(situation, state, failing)
    if state.trial and is_staged(situation):
        state = state.but(trial=follow_the_target(situation, state.trial))
    ends = [harm.look_again_at, state.hold.until if state.hold else None, *(each.until for each in state.floors)]
    return Review(state, tracked, harm.tolerated, min(filter(None, ends), default=None))


def _of_this_workload(situation: Situation, state: VpaState) -> VpaState:
    """What another workload's pods ran proves nothing of these."""
    workload = str(situation.vpa.target)
    known = state.workload in ("", workload)
    return state.but(workload=workload) if known else VpaState(workload=workload, cleared=state.cleared + 1)


def _without_expired(situation: Situation, state: VpaState) -> VpaState:
    now, hold = situation.now, state.hold
    lifetime_ends = int(now + situation.options.floor_lifetime)
    floors = [each if each.until else each.but(until=lifetime_ends) for each in state.floors]
    hold = hold and hold.but(until=hold.until or lifetime_ends)
    return state.but(
        floors=[each for each in floors if now < each.until], hold=hold if hold and now < hold.until else None
    )


def _without_outdated_rejection(situation: Situation, state: VpaState, pods: list[Tracked]) -> VpaState:
    hold = state.hold
    if hold is None or hold.undone:
        return state
    today = targets_to_store(situation, hold.targets)
    # A recommendation that is missing for a moment has not moved.
    if not today or not moved(hold.targets, today, situation.tolerance):
        return state
    # The next target must not take the blame for a pod that still has the rejected size.
    restoring = any(each.on_trial and each.pod.live and each.record and each.record.at <= hold.at for each in pods)
    return state if restoring and situation.now < hold.at + situation.options.oom_watch else state.but(hold=None)


def _after_kills(situation: Situation, state: VpaState, pods: list[Tracked]) -> VpaState:
    found = [(each, floor) for each in pods if each.pod.last_oom for floor in floors_for_kills(situation, state, each)]
    news = news_among((floor for _, floor in found), state.floors)
    state = state.but(floors=with_floors(state.floors, news)) if news else state
    cut = next((each for each in news if each.proven), None)
    if cut is None:
        return state
    killed = next(each for each, floor in found if floor.incident == cut.incident)
    return _rolled_back(situation, state, killed, cut.cause, rejected=bool(cut.pod) and is_staged(situation))


def _after_harm(situation: Situation, state: VpaState, failing: list[Failing]) -> VpaState:
    first = failing[0]
    incident = _incident(first.tracked)
    found = [floor.but(incident=incident) for each in failing for floor in _floors_for(situation, each)]
    news = news_among(found, state.floors)
    # One pod's own floor says nothing of the next pod's, and the stages would try them one by one.
    rejected = not found or (is_staged(situation) and any(each.pod for each in found))
    state = state.but(floors=with_floors(state.floors, news))
    return _rolled_back(situation, state, first.tracked, first.cause, rejected=rejected)


def _floors_for(situation: Situation, failing: Failing) -> list[Floor]:
    pod, way_back = failing.tracked.pod, failing.tracked.way_back
    return [
        floor_at(situation, pod, name, resource, size, way_back[name], failing.cause)
        for name, size in failing.cut.items()
        for resource in RESOURCES
        if size.of_resource(resource) != UNSET
    ]


def _rolled_back(situation: Situation, state: VpaState, harmed: Tracked, cause: str, *, rejected: bool) -> VpaState:
    """Ends the trial. What no floor stands against goes on, as a trial of its own, unless it is `rejected`."""
    now, trial, before, tried = int(situation.now), state.trial, harmed.way_back, harmed.tried
    started = trial.started if trial else harmed.record.at if harmed.record else now
    if rejected:
        hold = Hold(
            # A pod with a target of its own has its way back in its record.
            sizes=state.proven if harmed.pod.name in situation.vpa.pod_targets else before,
            tried=tried,
            targets=trial.targets if trial else targets_to_store(situation),
            started=started,
            at=now,
            until=int(now + situation.options.floor_lifetime),
            cause=cause,
            incident=_incident(harmed),
        )
        state = state.but(hold=state.hold or hold)
    change = Change(started=started, at=now, before=before, to=tried, why=cause, outcome=Outcome.ROLLED_BACK)
    return state.but(trial=None).with_change(change)


def _incident(tracked: Tracked) -> str:
    return digest(tracked.pod.uid, tracked.record and tracked.record.at)
