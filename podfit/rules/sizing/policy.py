"""The adjustment for a VPA's container policies."""

from collections.abc import Iterator

from podfit.api.size import Resource, Size, Sizes
from podfit.rules.sizing.given import Amendment, Given


def obey_the_policy(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    for name, resource in given.targeted():
        rule, size = given.rule_for(name), sizes[name]
        least, most = rule.minimum.request(resource), rule.maximum.request(resource)
        if not (least or most or rule.requests_only):
            continue
        if not given.inputs.vpa.standard:
            # As in Katalyst, the range holds for a limit that the target names too.
            named = size.only(given.targets[name].size)
            bounded = Size(*(None if value is None else _within(value, least, most) for value in named))
            yield Amendment(name, resource, size.overlaid(bounded))
        else:
            request = allowed_request(given, name, resource, size.request(resource) or 0)
            yield Amendment(name, resource, given.requesting(name, resource, request))


def allowed_request(given: Given, name: str, resource: Resource, request: int) -> int:
    """For a standard VPA."""
    rule = given.rule_for(name)
    request = _within(request, rule.minimum.request(resource), rule.maximum.request(resource))
    return _within(request, None, _largest_request(given, name, resource)) if rule.requests_only else request


def _largest_request(given: Given, name: str, resource: Resource) -> int | None:
    """Under a limit that stays as it is."""
    container = next(each for each in given.defaulted_pod.containers if each.name == name)
    limit = container.current.limit(resource) or container.spec.limit(resource)
    rounded_up = resource == "memory" and container.memory_rounding[1] and container.spec.memory_request != limit
    return limit - 1 if limit and rounded_up else limit


def _within(value: int, least: int | None, most: int | None) -> int:
    value = max(value, least) if least else value
    return min(value, most) if most else value
