"""From the recommendation to a size for each live pod."""

from collections.abc import Hashable
from operator import attrgetter

from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Reason
from podfit.rules.rollout.assignment import Assignment, assign, given_for
from podfit.rules.rollout.replica_groups import by_group
from podfit.rules.rollout.review import Review
from podfit.rules.rollout.tracking import Tracked
from podfit.rules.rollout.worth import ripe_at
from podfit.rules.sizing.adjustments import Sizing, size_pod
from podfit.rules.sizing.given import Given
from podfit.rules.sizing.nodes import rooms_for

_of_container = attrgetter(
    "name", "spec", "current", "role", "running", "heap", "restarts_for", "boost", "other", "memory_rounding"
)


def size_pods(inputs: PlanInput, reviewed: Review) -> list[Assignment]:
    # Sizing costs the most, and is the same for groups that differ only in their restarts, or a DaemonSet's in node.
    sizings: dict[Hashable, Sizing] = {}

    def size(tracked: Tracked) -> Assignment:
        given = given_for(inputs, reviewed.state, tracked)
        key = _what_sizing_sees(tracked, given)
        if key not in sizings or (given.pod.placement.node and _names_its_node(sizings[key])):
            sizings[key] = size_pod(given)
        return assign(tracked, given, sizings[key])

    live = [each for each in reviewed.pods if each.pod.live]
    # A group that is too young to be changed must be looked at again when its oldest pod is not.
    sized = by_group(size, sorted(live, key=lambda each: ripe_at(inputs, each.pod, each.record)))
    return [sized[each.group]._replace(tracked=each) for each in live]


def _names_its_node(sizing: Sizing) -> bool:
    return any(each.reason is Reason.NODE_TOO_SMALL for each in sizing.trail)


def _what_sizing_sees(tracked: Tracked, given: Given) -> Hashable:
    pod, record = given.pod, given.record
    has_own_floor = any(each.pod == pod.name for each in given.state.floors)
    if given.has_own_target or has_own_floor or tracked.edited or pod.resizers.edited:
        return pod.name
    # Each pod that the webhook has sized has a record of its own, but most say no more than where it began.
    eventful = record and (record.eventful or record.to != pod.sizes)
    return (
        tuple(map(_of_container, pod.containers)),
        (tuple(rooms_for(given.inputs, pod) or ()), pod.placement.overhead, bool(pod.placement.node)),
        (bool(pod.node), pod.phase, pod.ready, pod.pod_level, pod.pod_level_resources),
        (id(record), bool(pod.resizers.resized_at)) if eventful else None,
        tuple(given.origin.items()),
        tuple(given.way_back.items()),
        # An undo takes from each pod only what its own last change gave it.
        tuple(record.before.items()) if record and given.state.hold else None,
    )
