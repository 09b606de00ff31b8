"""The adjustment for `--max-growth`, which ends a leak long before it fills its node."""

from collections.abc import Iterator

from podfit.api.size import UNSET, Sizes, format_amount
from podfit.rules.model.compare import memory_of
from podfit.rules.model.limits import covering, rounded_down
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given


def bound_the_growth(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """A recommender follows a leak as the raises do. Another's target is trusted until a kill has needed a raise."""
    vpa = given.inputs.vpa
    raised = {each.container for each in given.state.floors if not each.proven}
    for name in (name for name, resource in given.targeted() if resource == "memory"):
        size, most = sizes[name], most_memory(given, name)
        if not (most and given.template[name].memory_limit and (vpa.generated or vpa.peaks or name in raised)):
            continue
        # It stops growth, and takes nothing away.
        most = max(most, memory_of(given.pod.sizes[name]))
        if (size.memory_limit or 0) > most:
            leaking = covering(given.peak(name), "memory") > most
            bounded = size.with_resource("memory", size.memory_request and min(size.memory_request, most), most)
            yield Amendment(name, "memory", bounded, Reason.LEAKING if leaking else None, describe_bound(given, name))


def most_memory(given: Given, name: str) -> int | None:
    """None where `maxAllowed` is the bound instead."""
    rule, declared = given.inputs.vpa.rule_for(name), memory_of(given.template[name])
    if rule.maximum.memory_request or not declared:
        return None
    most = rounded_down(int(declared * given.inputs.options.max_growth), "memory")
    # What the pods have come to by other means, a new one must get too.
    return max(most, declared, rule.minimum.memory_request or 0, memory_of(given.state.proven.get(name, UNSET)))


def describe_bound(given: Given, name: str) -> str:
    most, declared = (format_amount("memory", e) for e in (most_memory(given, name), memory_of(given.template[name])))
    return (
        f"--max-growth stops container {name} at {most}, from its template's {declared}; "
        "if that is no leak, raise the template or set maxAllowed"
    )
