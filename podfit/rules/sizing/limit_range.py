"""Adjustments for a namespace's LimitRanges. A Katalyst target is exact, so it is only checked against them."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import floor

from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Resource, Sizes
from podfit.rules.model.compare import differing, mixed
from podfit.rules.model.totals import pod_totals
from podfit.rules.sizing.given import Amendment, Given
from podfit.rules.sizing.limit_ranger import Bound, breaches, limit_range_refusal, smallest_request, with_defaults
from podfit.rules.sizing.policy import allowed_request
from podfit.rules.sizing.refusals import invalid_values

# By container, of one resource.
_Requests = dict[str, int]


def fit_the_pod(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """Scales the recommended requests together until the pod is inside a Pod LimitRange."""
    for resource in RESOURCES if given.inputs.vpa.standard and any(given.limit_range.pod) else ():
        names = [name for name, each in given.targeted() if each == resource]
        start = {name: _settled(given, name, resource, sizes[name].request(resource) or 0) for name in names}
        requests = _scaled_up(given, resource, start)
        for part in _parts(given.pod):
            requests = _scaled_down(given, resource, requests, part)
        for name, request in requests.items() if requests != start else ():
            yield Amendment(name, resource, given.requesting(name, resource, request))


def fit_each_container(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    for name, resource in given.targeted() if given.inputs.vpa.standard and any(given.limit_range.container) else ():
        request = _fitting_request(given, name, resource, sizes[name].request(resource) or 0)
        yield Amendment(name, resource, given.requesting(name, resource, request))


def keep_the_pod_ratio(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """Containers that each keep their own ratio shift the pod's, so their limits give way together."""
    for resource in RESOURCES if given.inputs.vpa.standard else ():
        if resource in given.limit_range.pod.max_ratio:
            names = [
                name for name, each in given.targeted() if each == resource and _limit_gives_way(given, name, resource)
            ]
            lowered = _with_lower_limits(given, resource, sizes, names)
            yield from (Amendment(name, resource, lowered[name]) for name in names)


def keep_the_ratio_over_floors(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """A limit that a floor has set cannot give way, so the request follows it up."""
    for each in given.state.floors if given.limit_range.items else ():
        if each.pod in ("", given.pod.name) and each.container in sizes:
            sizes = _with_higher_request(given, each.resource, sizes, each.container)
            yield Amendment(each.container, each.resource, sizes[each.container])


def drop_what_would_be_refused(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """A resource that no pod may have stays as it is, so that the other can go on."""
    pod, has = given.pod, given.pod.sizes
    changes = differing(has, sizes)
    for resource in sorted({resource for _, resource in changes}):
        parts = [(name, each) for name, each in changes if each == resource]
        alone = mixed(has, sizes, parts)
        if refusal := invalid_values(pod, alone) or limit_range_refusal(pod, alone, given.limit_range, (resource,)):
            yield from (Amendment(name, resource, has[name], *refusal) for name, _ in parts)


def _limit_gives_way(given: Given, name: str, resource: Resource) -> bool:
    return bool(given.ratio(name, resource)) and not given.keeps_limit(name, resource)


def _fitting_request(given: Given, name: str, resource: Resource, request: int) -> int:
    limits, ratio = given.limit_range.container, given.ratio(name, resource)
    if maximum := limits.maximum.get(resource):
        request = min(request, floor(maximum / ratio) if ratio and _limit_gives_way(given, name, resource) else maximum)
    if max_ratio := limits.max_ratio.get(resource):
        fixed_limit = 0 if ratio else given.pod.sizes[name].limit(resource) or limits.default.get(resource, 0)
        request = max(request, smallest_request(fixed_limit, max_ratio))
    return max(request, limits.minimum.get(resource, 0))


def _settled(given: Given, name: str, resource: Resource, request: int) -> int:
    """What the later adjustments will make of it. One container's bound then moves the others further."""
    return allowed_request(given, name, resource, _fitting_request(given, name, resource, request))


def _sizes_for(given: Given, resource: Resource, requests: _Requests) -> Sizes:
    return {
        name: given.requesting(name, resource, _settled(given, name, resource, request))
        for name, request in requests.items()
    }


def _broken(given: Given, resource: Resource, sizes: Sizes, pod: Pod) -> set[Bound]:
    return {each.bound for each in breaches(pod, sizes, given.limit_range, resource) if not each.container}


def _scaled_up(given: Given, resource: Resource, requests: _Requests) -> _Requests:
    """To the minimum, and to the ratio where lower limits would not be enough."""
    shares = {name: max(request, 1) for name, request in requests.items()}
    total, scaling = sum(shares.values()), [name for name in requests if _limit_gives_way(given, name, resource)]

    def scaled(level: int) -> _Requests:
        return {name: -(-share * level // total) for name, share in shares.items()}

    def is_enough(candidate: _Requests) -> bool:
        sizes = _sizes_for(given, resource, candidate)
        return Bound.MINIMUM not in _broken(given, resource, sizes, given.pod) and Bound.RATIO not in _broken(
            given, resource, sizes | _with_headroom(resource, sizes, scaling, Fraction(0)), given.pod
        )

    if not requests or is_enough(requests):
        return requests
    limit = pod_totals(given.defaulted_pod, {}).limit(resource) or 0
    highest = total * (max(given.limit_range.pod.minimum.get(resource, 0), limit) // min(shares.values()) + 1)
    level = _nearest(total, highest, lambda level: is_enough(scaled(level)))
    return requests if level is None else scaled(level)


def _parts(pod: Pod) -> Iterator[Pod]:
    """Each init container with the sidecars before it, so that no other container pays for their excess; then all."""
    for index, container in enumerate(pod.containers):
        if container.role == "init" and (before := [each for each in pod.containers[:index] if each.role == "sidecar"]):
            yield pod._replace(containers=(*before, container))
    yield pod


def _scaled_down(given: Given, resource: Resource, requests: _Requests, part: Pod) -> _Requests:
    def fits(candidate: _Requests) -> bool:
        return Bound.MAXIMUM not in _broken(given, resource, _sizes_for(given, resource, candidate), part)

    maximum = given.limit_range.pod.maximum.get(resource)
    if not requests or maximum is None or fits(requests):
        return requests
    sizes = with_defaults(part, _sizes_for(given, resource, requests), given.limit_range)
    # Only beside a container without a limit can the requests be too much, rather than the limits that scale.
    unlimited = any(size.limit(resource) is None for size in sizes.values())
    everyone = unlimited and (pod_totals(part, sizes).request(resource) or 0) > maximum
    shares = {
        name: requests[name] for name in sizes if requests.get(name) and (everyone or given.ratio(name, resource))
    }
    total = sum(shares.values())

    def scaled(level: int) -> _Requests:
        # Never to zero, which would leave the limit as it is.
        return requests | {name: max(share * level // total, 1) for name, share in shares.items()}

    level = _nearest(total, 0, lambda level: fits(scaled(level)))
    return requests if level is None else scaled(level)


def _with_headroom(resource: Resource, sizes: Sizes, names: list[str], share: Fraction) -> Sizes:
    """With this share of what each limit has over its request."""
    amounts = ((name, sizes[name].request(resource), sizes[name].limit(resource)) for name in names)
    return {
        name: sizes[name].with_resource(resource, request, request + floor((limit - request) * share))
        for name, request, limit in amounts
        if request and limit
    }


def _with_lower_limits(given: Given, resource: Resource, sizes: Sizes, names: list[str]) -> Sizes:
    steps = sum(sizes[name].limit(resource) or 0 for name in names) or 1

    def lowered(level: int) -> Sizes:
        return sizes | _with_headroom(resource, sizes, names, Fraction(level, steps))

    level = _nearest(steps, 0, lambda level: Bound.RATIO not in _broken(given, resource, lowered(level), given.pod))
    return sizes if level is None else lowered(level)


def _with_higher_request(given: Given, resource: Resource, sizes: Sizes, name: str) -> Sizes:
    request, limit = sizes[name].request(resource), sizes[name].limit(resource)

    def raised(level: int) -> Sizes:
        return sizes | {name: sizes[name].with_resource(resource, level, limit)}

    def fits(level: int) -> bool:
        found = breaches(given.pod, raised(level), given.limit_range, resource)
        return not any(each.bound is Bound.RATIO and each.container in ("", name) for each in found)

    level = _nearest(request, limit, fits) if request and limit and request < limit else None
    return sizes if level is None else raised(level)


def _nearest(wanted: int, furthest: int, fits: Callable[[int], bool]) -> int | None:
    """The first value that fits on the way from `wanted` to `furthest`, by bisection."""
    if fits(wanted):
        return wanted
    if not fits(furthest):
        return None
    while abs(wanted - furthest) > 1:
        middle = (wanted + furthest) // 2
        wanted, furthest = (wanted, middle) if fits(middle) else (middle, furthest)
    return furthest
