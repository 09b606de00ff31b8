"""The adjustment for a change that was undone, or rejected as a whole."""

from collections.abc import Iterator

from podfit.api.records.state import Hold
from podfit.api.size import RESOURCES, Resource, Size, Sizes
from podfit.api.times import format_time
from podfit.rules.model.compare import differing, size_moved, without_shrinking
from podfit.rules.model.limits import covering
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given


def keep_the_held_size(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    hold = given.state.hold
    if hold is None:
        return
    reason = Reason.UNDONE if hold.undone else Reason.ROLLED_BACK
    detail, (held, tried) = describe_hold(hold, given.inputs.vpa.name), _sizes_for(given, hold)
    for name, has in given.pod.sizes.items():
        was = held.get(name, has)
        # A resource that neither the change nor the target touches stays as each pod has it.
        touched = differing({name: was}, {name: tried.get(name, was)}) + differing({name: has}, {name: sizes[name]})
        for resource in RESOURCES:
            size = has.overlaid(was) if (name, resource) in touched else has
            if not _may_shrink(given, name, resource, was, tried.get(name, was)):
                size = without_shrinking(has, size)
            elif hold.undone and not given.new:
                size = without_shrinking(size, _before_its_growth(given, name))
            elif given.new and given.inputs.vpa.standard and _is_under_its_peak(given, name, resource, size):
                size = without_shrinking(size, given.requesting(name, resource, size.request(resource) or 0))
            yield Amendment(name, resource, size, reason, detail, hold.until)


def _may_shrink(given: Given, name: str, resource: Resource, was: Size, tried: Size) -> bool:
    """A running pod gives back only what the change itself gave it, and no limit that its known peak needs."""
    if given.new:
        return True
    has, was, tried = (each.of_resource(resource) for each in (given.pod.sizes[name], was, tried))
    beyond = size_moved(tried, without_shrinking(tried, has), given.inputs.tolerance)
    return any(was.lower_than(tried)) and not (beyond or _is_under_its_peak(given, name, resource, was))


def _is_under_its_peak(given: Given, name: str, resource: Resource, size: Size) -> bool:
    return 0 < (size.limit(resource) or 0) < covering(given.peak(name), resource)


def _before_its_growth(given: Given, name: str) -> Size:
    """What it had before podfit added to it. An undo takes no more than that away."""
    has, record = given.pod.sizes[name], given.record
    if record.to.get(name) != has if record else given.pod.resizers.edited:
        return has
    earlier = record.before if record and record.before else given.template
    return has.overlaid(earlier.get(name, has).lower_than(has))


def describe_hold(hold: Hold, vpa_name: str) -> str:
    if hold.undone:
        return f"its last change is undone until {format_time(hold.until)}; `podfit undo {vpa_name} --lift` lifts that"
    return (
        f"{hold.cause}, so the pods have their former size back. The target is rejected until it moves, "
        f"until {format_time(hold.until)}, or until `podfit sync {vpa_name} --force`"
    )


def _sizes_for(given: Given, hold: Hold) -> tuple[Sizes, Sizes]:
    """The size to hold, and the one that was tried. A pod with a target of its own has both in its record."""
    pod, record = given.pod, given.record
    if not given.has_own_target or given.new:
        return hold.sizes, hold.tried
    # Only a pod that has gone back already has a record whose way back is its own size.
    if record and (record.at > hold.at or record.to == record.proven) and record.at >= hold.started:
        return record.to, record.before or record.to
    if record and given.way_back != pod.current_sizes:
        return given.way_back, record.to
    return (
        (record.before or record.way_back, record.to)
        if record and record.at >= hold.started
        else (pod.sizes, pod.sizes)
    )
