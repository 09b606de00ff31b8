"""Whether a standard VPA's recommendation is worth changing a running pod for."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import groupby
from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.api.pod import Container, Pod
from podfit.api.records.last_change import LastChange
from podfit.api.size import RESOURCES, Resource, Sizes, format_amount
from podfit.api.vpa import Goal
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.totals import pod_totals
from podfit.rules.rollout.tracking import Tracked
from podfit.rules.sizing.adjustments import Sizing

_NAMES = re.compile(r"([a-z0-9-]+(, [a-z0-9-]+)*)?")


class Worth(NamedTuple):
    why: str = ""
    """Empty when it is not."""
    at: float | None = None
    """When age alone will make it so."""


class Request(NamedTuple):
    container: Container
    resource: Resource
    now: int | None
    target: int
    lower: int | None = None
    upper: int | None = None


def requests_of(tracked: Tracked, sizing: Sizing, sizes: Sizes, *, by_eviction: bool) -> list[Request]:
    """What a change to `sizes` would do. An eviction does nothing for a container that comes after the webhook."""
    pod = tracked.pod
    containers = (each for each in pod.resizable if not (by_eviction and was_injected(each, pod, tracked.record)))
    held = sizing.held().keys()
    return [request for each in containers for request in _requests(each, sizing.goals.get(each.name), held, sizes)]


def was_injected(container: Container, pod: Pod, record: LastChange | None) -> bool:
    if container.role == "sidecar":
        return bool(record and record.origin and container.name not in record.origin)
    listed = pod.annotations.get(keys.OBSERVED_CONTAINERS)
    return listed is not None and bool(_NAMES.fullmatch(listed)) and container.name not in listed.split(", ")


def out_of_range(requests: list[Request]) -> str:
    for container, resource, now, target, lower, upper in requests:
        request = f"{container.name}'s {resource} request"
        if now is None and target:
            return f"{request} is missing"
        if now is not None and lower is not None and now < lower:
            return f"{request} is below {format_amount(resource, lower)}"
        if now is not None and upper is not None and now > upper:
            return f"{request} is above {format_amount(resource, upper)}"
    return ""


def difference(requests: list[Request]) -> float:
    """The pod's, or a single container's if that is larger: totals can hide a small, starving one."""

    def of(group: Iterable[Request]) -> float:
        now, target = dict.fromkeys(RESOURCES, 0), dict.fromkeys(RESOURCES, 0)
        for each in group:
            now[each.resource] += each.now or 0
            target[each.resource] += each.target
        return sum(abs(now[resource] - target[resource]) / max(now[resource], 1) for resource in RESOURCES)

    return max([of(requests), *(of(own) for _, own in groupby(requests, lambda each: each.container.name))])


def grows(requests: list[Request]) -> bool:
    return any(each.target > (each.now or 0) for each in requests)


def would_find_room(tracked: Tracked, sizes: Sizes) -> bool:
    """Whether podfit has made it too large to be scheduled, and these sizes ask for less of what is lacking."""
    pod, record = tracked.pod, tracked.record
    if not pod.no_room_for or record is None:
        return False
    has, wanted = pod_totals(pod, {}), pod_totals(pod, sizes)
    return any((wanted.request(each) or 0) < (has.request(each) or 0) for each in pod.no_room_for)


def judge(inputs: PlanInput, tracked: Tracked, requests: list[Request]) -> Worth:
    pod, record, options = tracked.pod, tracked.record, inputs.options
    if why := out_of_range(requests):
        return Worth(why)
    change = difference(requests)
    if not change:
        return Worth()
    record = _if_it_went_through(pod, record)
    quick = inputs.vpa.quick_oom_seconds or options.evict_after_oom_threshold
    answered = max(record.oom if record else 0, inputs.now - options.floor_lifetime)
    for container, *_ in requests if grows(requests) else ():
        if container.oom_killed and container.ran_for < quick and container.ended_at > answered:
            return Worth(f"{container.name} was OOM-killed after {container.ran_for}s")
    if change < options.pod_update_threshold or not pod.started:
        return Worth()
    at = ripe_at(inputs, pod, record)
    return Worth(f"its requests are {change:.0%} off target") if inputs.now >= at else Worth(at=at)


def ripe_at(inputs: PlanInput, pod: Pod, record: LastChange | None) -> float:
    """When it is old enough to be changed though its requests are within the bounds."""
    record = _if_it_went_through(pod, record)
    # The API server's clock dates a pod's creation, and only its start can lie in the future.
    changed_at = max(pod.created if pod.started > inputs.now else pod.started, record.at if record else 0)
    return changed_at + inputs.options.in_recommendation_bounds_eviction_lifetime_threshold


def _if_it_went_through(pod: Pod, record: LastChange | None) -> LastChange | None:
    """A change that did not has answered no kill, and has not reset the pod's age."""
    return record if record and not record.failed and pod.sizes != record.before else None


def _requests(container: Container, goal: Goal | None, held: Set[tuple[str, str]], sizes: Sizes) -> Iterator[Request]:
    name = container.name
    for resource in RESOURCES:
        if goal is None or (target := goal.size.request(resource)) is None:
            continue
        now, to = container.current.request(resource), sizes[name].request(resource) or 0
        # The bounds speak of the target, so of a size that is kept off it only if that is on the way there.
        on_the_way = min(now or 0, target) <= to <= max(now or 0, target)
        if to == (now or 0) or ((name, resource) in held and not on_the_way):
            yield Request(container, resource, now, to)
        else:
            yield Request(container, resource, now, target, goal.lower.request(resource), goal.upper.request(resource))
