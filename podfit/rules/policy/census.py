"""Counts a policy's workloads: for its status, and to see whose turn comes next."""

from collections.abc import Callable, Iterator
from heapq import nsmallest
from typing import NamedTuple

from pydantic import BaseModel, Field

from podfit.api import annotations as keys
from podfit.api.policy import what_is_asked
from podfit.api.records.rollout import PolicyRollout
from podfit.api.selector import selects
from podfit.api.vpa import Vpa, digest
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.rules.model.context import all_are_paused
from podfit.rules.policy.policies import Policies
from podfit.rules.policy.progress import NEXT_RUN, Progress
from podfit.rules.policy.settings import (
    WorkloadSettings,
    settings_of,
    stands_alone,
    target_of,
    title_of,
    written_by_a_person,
)

LARGEST_GROUP = 250
_MOST_TIES = 5


class Report(NamedTuple):
    """What is known of one VPA."""

    progress: Progress = Progress()
    saved: tuple[int, int] = (0, 0)
    """Millicores and bytes."""
    current: bool = True
    """False if the VPA has changed since."""


class Census(BaseModel):
    """It travels in a signal, since only the bridge sees every pod."""

    basis: str
    """It counts only while the policy and its rollout are as this says."""
    at: float
    all_paused: bool = False
    complete: bool = True
    """False while a VPA has yet to be planned, as after a restart."""
    matched: int = 0
    shadowed: int = 0
    on_target: int = 0
    held: int = 0
    saved_cpu: int = 0
    saved_memory: int = 0
    ties: list[str] = Field(default_factory=list)

    # Those that wait for their turn
    ready: int = 0
    idle: int = 0
    held_elsewhere: int = 0
    unready: int = 0
    """They do not act yet and could prove nothing, so they get no turn. Else all would be cut once advice comes."""
    next_up: list[str] = Field(default_factory=list)
    """The first of the ready ones, or if there are none, of the idle ones."""

    # Those that have had it in this rollout
    pending: int = 0
    stuck: int = 0
    dormant: int = 0
    """Idle since."""
    proven: int = 0
    rolled_back: int = 0
    passed: int = 0
    """The proven ones of the last group."""
    untaken: list[str] = Field(default_factory=list)
    stuck_at: float | None = None
    """When the next pending one counts as stuck."""

    # All that act with the revision, since whenever
    steady: int = 0
    untried: int = 0

    examples: dict[str, str] = Field(default_factory=dict)
    """By the name of a count, one workload and why."""

    def count(self, name: str, workload: str, why: str) -> None:
        """The example must not depend on the order of the cache, or a restart would cost a write."""
        setattr(self, name, getattr(self, name) + 1)
        if why:
            example = f"{workload} ({why})"
            self.examples[name] = min(self.examples.get(name, example), example)

    def after_turn(self, given: int) -> "Census":
        """Once that many more have been given their turn."""
        waited = "ready" if self.ready else "idle"
        return self.model_copy(update={waited: getattr(self, waited) - given, "pending": self.pending + given})

    def about_ties(self, name: str) -> str:
        return (
            f"It shares workloads and its priority with {', '.join(self.ties)}, so the first by name wins "
            f"({min(name, *self.ties)}); give them different priorities"
        )


def basis_of(name: str, policies: Policies) -> str:
    policy = policies.named(name)
    return digest(what_is_asked(policy), policies.rollout(name).encode(), policies.seen)


def take_census(
    name: str, state: ClusterState, policies: Policies, report: Callable[[Vpa], Report | None], now: float
) -> Census:
    census = Census(basis=basis_of(name, policies), at=now, all_paused=all_are_paused(state, policies.options))
    rollout, ties = policies.under_way(name), set[str]()
    turn, waiting = set(rollout.turn), list[tuple[str, bool, str]]()
    # One that has left may have no VPA and no policy to be found by.
    census.passed = len(turn)
    for settings in _workloads(name, state, policies, rollout) if policies.seen else ():
        found = report(settings.vpa) if settings.vpa else Report()
        if found is None:
            return Census(basis=census.basis, at=now, complete=False)
        in_turn = settings.title in turn
        if settings.is_selected_by(name):
            _count_for_status(census, name, settings, found, stopped=bool(rollout.stopped))
            ties.update(settings.ties_of(name))
        if settings.rolled_out_by != name and not in_turn:
            continue
        if not settings.due:
            came_through = _count_taken(census, settings, found, rollout, in_turn=in_turn)
            census.passed -= in_turn and not came_through
        elif in_turn:
            census.passed -= 1
            census.untaken.append(settings.title)
            _count_unproven(census, settings, "VPANotWritten", rollout.turn_at + found.progress.takes)
        elif settings.is_held and not policies.holds(name):
            census.held_elsewhere += 1
        elif not settings.goes_back:
            idle = found.progress.idle if settings.would_act else ""
            count = "ready" if not idle else "idle" if settings.acts else "unready"
            census.count(count, settings.title, idle)
            waiting += [(count, found.progress.waits_for == NEXT_RUN, settings.title)]
    census.ties = sorted(ties)[:_MOST_TIES]
    if not census.pending:
        # Shuffled, so that each group is a sample of the fleet, and the same workloads do not always go first.
        wanted = "ready" if census.ready else "idle"
        order = ((slow, digest(rollout.revision, title), title) for count, slow, title in waiting if count == wanted)
        census.next_up = [title for _, _, title in nsmallest(LARGEST_GROUP, order)]
    return census


def _workloads(
    name: str, state: ClusterState, policies: Policies, rollout: PolicyRollout
) -> Iterator[WorkloadSettings]:
    """Those that it selects, that have it, or whose turn it is."""
    revision, turn = policies.in_force.get(name), set(rollout.turn)
    have_it = {(vpa.namespace, vpa.target[1:]) for store in state.vpas.values() for vpa in store.by("policy", "", name)}
    others = {namespace for namespace, _ in have_it} | {title.partition("/")[0] for title in turn}
    for _, namespace in state.namespaces.names():
        home = state.namespaces.get("", namespace)
        selected = revision if revision and home and selects(revision.namespace_selector, home.labels) else None
        if home is None or home.deleting or not (selected or namespace in others):
            continue
        for workload in _in_namespace(namespace, state):
            title = title_of(workload) if turn else ""
            if (selected and selected.selects(workload)) or (namespace, workload.ref[1:]) in have_it or title in turn:
                settings = settings_of(workload, state, policies)
                # Otherwise a person's VPA for its controller counts in its place.
                if settings.workload is workload:
                    yield settings


def _in_namespace(namespace: str, state: ClusterState) -> Iterator[Workload]:
    """Those that have a VPA or could get one."""
    for workload in (each for store in state.workloads.values() for each in store.in_namespace(namespace)):
        could = stands_alone(workload, state) and (workload.ref.short_kind != "replicaset" or workload.replicas)
        if not workload.deleting and (could or state.vpas_targeting(namespace, workload.ref)):
            yield workload
    for vpa in (each for store in state.vpas.values() for each in store.in_namespace(namespace)):
        if not state.workload_kind(vpa.target) and vpa is written_by_a_person(namespace, vpa.target, state):
            yield target_of(vpa, state)


def _count_for_status(census: Census, name: str, settings: WorkloadSettings, found: Report, *, stopped: bool) -> None:
    winner = settings.selected_by[0]
    census.matched += 1
    if winner.name != name:
        census.shadowed += 1
        return
    held = found.progress.held or bool(winner.problem) or (settings.due and (stopped or settings.is_held))
    census.held += held
    census.on_target += found.progress.on_target and not (held or settings.due)
    census.saved_cpu += found.saved[0]
    census.saved_memory += found.saved[1]


def _count_taken(
    census: Census, settings: WorkloadSettings, found: Report, rollout: PolicyRollout, *, in_turn: bool
) -> bool:
    """Whether it has come through."""
    vpa, progress = settings.vpa, found.progress
    # One that falls back to its label loses the policy's bounds, which has to be proven too.
    since = settings.has.turn_at if settings.has.policy else rollout.turn_at
    if not (settings.acts and (settings.has.policy or in_turn)):
        leaving = in_turn and vpa is not None and (keys.RESTORING in vpa.annotations or settings.is_behind)
        if leaving:
            _count_unproven(census, settings, "Restoring", rollout.turn_at + progress.takes)
        return not leaving
    waits_for = progress.waits_for if found.current else "Planning"
    if waits_for == NEXT_RUN and census.at >= progress.stuck_at(since):
        waits_for = ""
    census.steady += not (progress.idle or waits_for)
    census.untried += bool(progress.idle)
    if not 0 < rollout.began <= since:
        return True
    if progress.rolled_back_at >= since:
        census.count("rolled_back", settings.title, progress.rollback or "RolledBack")
    elif found.current and progress.idle:
        census.count("dormant", settings.title, progress.idle)
    elif waits_for:
        _count_unproven(census, settings, waits_for, progress.stuck_at(since))
    else:
        census.proven += 1
        return True
    return False


def _count_unproven(census: Census, settings: WorkloadSettings, why: str, stuck_at: float) -> None:
    stuck = census.at >= stuck_at
    census.count("stuck" if stuck else "pending", settings.title, why)
    if not stuck:
        census.stuck_at = min(census.stuck_at or stuck_at, stuck_at)
