"""The adjustment that fits a pod to a node that it may run on."""

from collections.abc import Iterator, Sequence
from functools import partial

from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Resource, Size, Sizes, format_amount
from podfit.rules.model.compare import differing, mixed, size_moved
from podfit.rules.model.limits import rounded_down
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.model.totals import reserved
from podfit.rules.sizing.given import Amendment, Given
from podfit.rules.sizing.part_way import as_far_as_fits
from podfit.rules.sizing.refusals import invalid_values

_LEAST = Size(1, 1, 2**20, 2**20)


def fit_a_node(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """It only holds back growth, so a node that leaves the cluster shrinks no pod."""
    pod, rooms = given.pod, rooms_for(given.inputs, given.pod)
    if not rooms or any(fits(pod, room, RESOURCES, sizes) for room in rooms):
        return
    # A value that no pod may have is a mistake to report, and no reason to fill a node.
    for resource in RESOURCES:
        parts = [(name, resource) for name in sizes]
        sizes = mixed(sizes, pod.sizes, parts) if invalid_values(pod, mixed(pod.sizes, sizes, parts)) else sizes
    room, fitted = max(((room, _fitted(given, sizes, room)) for room in rooms), key=partial(_merit, pod))
    for name, resource in differing(sizes, fitted):
        size, has = fitted[name].of_resource(resource), pod.current_sizes[name].of_resource(resource)
        # Nodes of one type differ by a little, which is worth no change.
        size = has if pod.node and not size_moved(has, size, given.inputs.tolerance) else size
        yield Amendment(name, resource, size, Reason.NODE_TOO_SMALL, _describe(pod, room, resource))


def node_refusal(inputs: PlanInput, pod: Pod, sizes: Sizes) -> Obstacle | None:
    """Why a new pod of this size would find no node."""
    rooms = rooms_for(inputs, pod)
    if rooms is None or any(fits(pod, room, RESOURCES, sizes) for room in rooms):
        return None
    totals = reserved(pod, sizes)
    needs = " and ".join(f"{format_amount(resource, totals.request(resource))} {resource}" for resource in RESOURCES)
    return Obstacle(Reason.NODE_TOO_SMALL, f"no node that it may run on can hold {needs}; {_remedy(pod)}")


def rooms_for(inputs: PlanInput, pod: Pod) -> list[Size] | None:
    """None if any size will do, or nothing is known."""
    rooms, options = inputs.pod_set.rooms.get(pod.placement.key), inputs.options
    if pod.placement.node:
        return rooms
    if options.largest_node:
        return [*(rooms or ()), options.largest_node]
    return None if options.cluster_adds_larger_nodes else rooms


def fits(pod: Pod, room: Size, resources: Sequence[Resource], sizes: Sizes) -> bool:
    totals = reserved(pod, sizes)
    return all((totals.request(each) or 0) <= (room.request(each) or 0) for each in resources)


def _fitted(given: Given, sizes: Sizes, room: Size) -> Sizes:
    pod = given.pod
    start = pod.current_sizes if pod.node else given.origin
    for resource in RESOURCES:
        holds = partial(fits, pod, room, (resource,))
        fitted = as_far_as_fits(start, sizes, resource, holds)
        # No autoscaler helps a pod that is made for one node, so there even its template gives way.
        if pod.placement.node and not pod.node and not holds(fitted):
            targeted = ((name, each) for name, each in given.targeted() if each == resource)
            smaller = as_far_as_fits(mixed(start, dict.fromkeys(sizes, _LEAST), targeted), sizes, resource, holds)
            fitted = smaller if holds(smaller) else fitted
        sizes = fitted
    return sizes


def _merit(pod: Pod, choice: tuple[Size, Sizes]) -> tuple[bool, int, int]:
    """Too little memory kills, and too little CPU only slows."""
    room, sizes = choice
    totals = reserved(pod, sizes)
    return fits(pod, room, RESOURCES, sizes), totals.memory_request or 0, totals.cpu_request or 0


def _describe(pod: Pod, room: Size, resource: Resource) -> str:
    where = f"its node {pod.placement.node}" if pod.placement.node else "the best node that it may run on"
    most = rounded_down(max(room.request(resource) or 0, 0), resource)
    return f"{where} has {format_amount(resource, most)} of {resource} for one pod; {_remedy(pod)}"


def _remedy(pod: Pod) -> str:
    return "lower maxAllowed" + ("" if pod.placement.node else ", add a larger node, or state one with --largest-node")
