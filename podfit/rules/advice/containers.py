"""A workload's containers, as far as its pods bear on their recommendation."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.api.pod import Container, Pod
from podfit.api.records.base import MOST_CONTAINERS
from podfit.api.records.reading import last_change_of, read_state
from podfit.api.records.state import VpaState
from podfit.api.sample import LONGEST_START_UP_SECONDS, REPLICAS_TO_TELL_A_LEAK, Replica, has_start_up
from podfit.api.size import Size, Sizes
from podfit.api.vpa import Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.model.compare import memory_of
from podfit.rules.model.matching import cached_pods, match_workload
from podfit.rules.rollout.tracking import APPLY_SECONDS

# Usage is an average, so a CPU limit needs this much room above it.
_LIMIT_OVER_USAGE = 1.25


class WorkloadContainer(NamedTuple):
    name: str
    replicas: tuple[Replica, ...]
    """Those that run, and so should have usage."""
    requests: Size
    """The largest that any pod has, a boost aside; without pods, the template's."""
    declared: Size
    """The template's, from which limits are decided."""
    headroom: float
    kill: tuple[int, int]
    """When it was last OOM-killed, and the memory that it had."""
    leaks_from: float = inf
    """The template's memory limit, if there are enough replicas to tell that one alone goes beyond it."""
    killed_pods: int = 0


class WorkloadContainers(NamedTuple):
    containers: tuple[WorkloadContainer, ...] = ()
    has_pods: bool = False
    problem: str = ""
    forgiven_at: int = 0


def containers_of(vpa: Vpa, cluster: ClusterState) -> WorkloadContainers:
    match = match_workload(vpa, cluster)
    if match.workload is None or match.problem:
        return WorkloadContainers(problem=match.problem)
    state = VpaState()
    with suppress(ValueError):  # The worker reports it.
        state = read_state(vpa.annotations.get(keys.STATE, "{}"))
    pods = [pod for pod in cached_pods(match.workload, match.selector, cluster) if pod.owner or not vpa.standard]
    return containers_with(vpa, state, match.workload.template, pods)


def containers_with(vpa: Vpa, state: VpaState, template: Sizes, pods: list[Pod]) -> WorkloadContainers:
    found: dict[str, list[tuple[Pod, Container]]] = {name: [] for name in template}
    for pod in sorted(pods, key=lambda pod: pod.created):
        for each in pod.resizable:
            if pod.live or each.name in found:
                found.setdefault(each.name, []).append((pod, each))
    if len(found) > MOST_CONTAINERS:
        return WorkloadContainers(problem=f"{vpa.target} has over {MOST_CONTAINERS} containers")
    containers = tuple(_container(vpa, state, name, found[name], template.get(name)) for name in sorted(found))
    return WorkloadContainers(containers, any(pod.live for pod in pods), forgiven_at=state.forced_at)


def unboosted(container: Container, size: Size) -> Size:
    return size.taking("cpu", container.boost.original) if container.boost else size


def _container(
    vpa: Vpa, state: VpaState, name: str, found: list[tuple[Pod, Container]], template: Size | None
) -> WorkloadContainer:
    live = [(pod, each) for pod, each in found if pod.live]
    # A boost that doubt held on to would be boosted again in the next pod.
    sizes = [unboosted(each, each.spec) for _, each in live] or [template or Size()]
    declared = template or sizes[-1]
    for resource in ("cpu", "memory"):
        # A LimitRange or another webhook may have added the limit.
        declared = declared if declared.limit(resource) else declared.taking(resource, sizes[-1])
    follows = declared.cpu_limit if not vpa.rule_for(name).requests_only else None
    return WorkloadContainer(
        name=name,
        replicas=tuple(_replica(vpa, pod, each) for pod, each in live if each.running),
        requests=Size(
            max(size.cpu_request or size.cpu_limit or 0 for size in sizes),
            None,
            max(size.memory_request or size.memory_limit or 0 for size in sizes),
        ),
        declared=declared,
        headroom=max(_LIMIT_OVER_USAGE * (declared.cpu_request or follows) / follows, 1) if follows else 1,
        kill=max(_kills(state, name, found), default=(0, 0)),
        leaks_from=(template and len(live) >= REPLICAS_TO_TELL_A_LEAK and template.memory_limit) or inf,
        killed_pods=sum(each.oom_killed for _, each in live),
    )


def _replica(vpa: Vpa, pod: Pod, container: Container) -> Replica:
    own = (pod.name, (container.current.cpu_limit or inf) / 1000, pod.created)
    if not has_start_up(vpa.target.kind):
        return Replica(*own)
    if pod.boosted:
        return Replica(*own, inf, inf)
    started = container.started or pod.started
    ready_at = max(started, pod.ready_changed) if pod.ready else inf
    return Replica(*own, ready_at, started + LONGEST_START_UP_SECONDS)


def _kills(state: VpaState, name: str, found: list[tuple[Pod, Container]]) -> Iterator[tuple[int, int]]:
    """A pod that has been raised since no longer shows what it was killed with, but the VPA's floor does."""
    floors = [each for each in state.floors if each.container == name and each.killed_at]
    yield from ((each.killed_at, memory_of(each.too_little)) for each in floors)
    answered = max((each.killed_at for each in floors), default=0)
    for pod, each in found:
        if each.oom_killed and each.ended_at > answered:
            record = last_change_of(pod)
            resized_at = max(pod.resizers.resized_at, record.at if record and record.before else 0)
            if each.ended_at > resized_at + APPLY_SECONDS or not each.applied:
                yield each.ended_at, memory_of(each.current)
