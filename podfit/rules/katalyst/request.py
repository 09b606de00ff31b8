"""The annotation method: asks for a resize as Katalyst does, for a cluster that acts on its annotations."""

import json

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.pod import Container, Pod, Resizers
from podfit.api.quantity import Quantity
from podfit.api.records.reading import last_change_of
from podfit.api.size import FIELDS, RESOURCES, SIDES, Size, Sizes, amount, format_amount
from podfit.api.vpa import Vpa
from podfit.rules.katalyst import go_json
from podfit.rules.model.compare import restarted_by
from podfit.rules.model.plan import Action
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.decision import Decision
from podfit.rules.pod.eviction import disruption_obstacle
from podfit.rules.pod.unchanged import why_unchanged
from podfit.rules.rollout.assignment import Assignment, Purpose
from podfit.rules.sizing.refusals import qos_change

# By container, side and resource.
Request = dict[str, dict[str, dict[str, Quantity]]]


def as_requested(vpa: Vpa, pod: Pod) -> Pod:
    """The pod as `pods/resize` would show it, so that the same rules apply: the request as its spec, and its spec,
    which is all that tells what runs, as its status.
    """
    request, record = _stored(pod), last_change_of(pod)
    resized_at, edited_at, edited = pod.resizers
    containers, by_hand = [], []
    for each in pod.containers:
        # Nothing acts on a request for a sidecar, so one that another writer left there is no sign of its size.
        requested = _size(request.get(each.name, {}) if each.role == "app" else {})
        asked = each.spec.overlaid(requested)
        # Whatever acts on the annotation resizes pods too. A person's raise is one beyond the request, and after it.
        for resource in (resource for name, resource in edited if name == each.name):
            named = any(requested.of_resource(resource))
            beyond = any(asked.of_resource(resource).lower_than(each.spec)) and edited_at > (record.at if record else 0)
            if beyond or not named:
                asked = asked.taking(resource, each.spec)
                by_hand.append((each.name, resource))
        restarts = each.role == "app" and bool(each.restarts_for or vpa.rule_for(each.name).restart)
        containers.append(each._replace(spec=asked, actual=each.spec, restarts_for=RESOURCES if restarts else ()))
    resizers = Resizers(resized_at, edited_at if by_hand else 0, tuple(by_hand))
    return pod._replace(containers=tuple(containers), resizers=resizers, resize=None)


def decide_request(assignment: Assignment) -> Decision:
    """For a pod that has been through `as_requested`."""
    pod, vpa, move = assignment.pod, assignment.given.inputs.vpa, assignment.move
    size = move.size if move else pod.sizes
    request = _request_for(assignment, size)
    pending = [each for each in pod.containers if each.role == "app" and _differs(each, request)]
    restart = {
        each.name: "Restart" for each in pod.containers if each.role == "app" and vpa.rule_for(each.name).restart
    }
    wanted = {
        keys.RESIZE_RESOURCES: _encode(request),
        keys.RESIZE_POLICY: go_json.encode(go_json.sorted_keys(restart)) if restart else None,
    }
    changes = {key: value for key, value in wanted.items() if pod.annotations.get(key) != value}
    if not changes or not request or (keys.RESIZE_RESOURCES not in pod.annotations and not pending):
        if pending:
            return Decision(assignment, Reason.REQUESTED, "the cluster has not acted on the annotation yet")
        return why_unchanged(assignment)
    if obstacle := qos_change(pod, size):
        return Decision(assignment, *obstacle)
    purpose, restarting = move.purpose if move else Purpose.TARGET, restarted_by(pod, size)
    restarting |= {each.name for each in pending if each.restarts_for and (each.running or pod.applied)}
    asked = Decision(
        assignment, purpose.value, move.why if move else "", Action.ANNOTATE, size, restarting, request=changes
    )
    return (asked.disruptive and disruption_obstacle(assignment, purpose)) or asked


def _request_for(assignment: Assignment, sizes: Sizes) -> Request:
    """The targets as the VPA spells them, but for the values that the pod is to have otherwise."""
    pod, held = assignment.pod, assignment.sizing.held()
    spelt = _stored(pod) | _targets(assignment.given.inputs.vpa, pod)
    request: Request = {}
    for each in (each for each in pod.containers if each.role == "app"):
        sides = {side: dict(values) for side, values in spelt.get(each.name, {}).items()}
        floored = {floor.resource for floor in assignment.floors if floor.container == each.name}
        for (resource, side), value, has in zip(FIELDS, sizes[each.name], each.actual or each.spec, strict=True):
            asked = amount(resource, sides.get(side, {}).get(resource))
            added = value != has and (resource in floored or (each.name, resource) in held)
            if value is None:
                sides.get(side, {}).pop(resource, None)
            elif value != asked and (asked is not None or added):
                sides.setdefault(side, {})[resource] = Quantity.parse(format_amount(resource, value))
        if sides or each.name in spelt:
            request[each.name] = sides
    return request


def _stored(pod: Pod) -> Request:
    return _parse(pod.annotations.get(keys.RESIZE_RESOURCES, "null")) or {}


def _size(sides: dict[str, dict[str, Quantity]]) -> Size:
    return Size.of(*(sides.get(side) for side in SIDES))


def _targets(vpa: Vpa, pod: Pod) -> Request:
    """From the stored status rather than from the goals, because the annotation keeps each spelling."""
    entries: list[Json] = list(vpa.status.get("containerResources") or ()) if vpa.targets else []
    if pod.name in vpa.pod_targets:
        own = [each for each in vpa.status["podResources"] if each["podName"] == pod.name]
        entries += own[-1].get("containerRecommendations") or ()
    return {
        entry["containerName"]: _sides({side: (entry.get(side) or {}).get("target") for side in SIDES})
        for entry in entries
    }


def _parse(text: str) -> Request | None:
    try:
        return {name: _sides(sides or {}) for name, sides in (json.loads(text) or {}).items()}
    except (ValueError, AttributeError, RecursionError):
        return None


def _sides(resources: Json) -> dict[str, dict[str, Quantity]]:
    return {
        side: {name: Quantity.parse(value) for name, value in resources[side].items()}
        for side in SIDES
        if resources.get(side)
    }


def _encode(request: Request) -> str:
    texts = {
        container: {side: {name: str(value) for name, value in values.items()} for side, values in sides.items()}
        for container, sides in request.items()
    }
    return go_json.encode(go_json.sorted_keys(texts))


def _differs(container: Container, request: Request) -> bool:
    sides, runs = request.get(container.name, {}), container.actual or container.spec
    has = {(side, name): Quantity.parse(value) for side, name, value in container.other}
    return runs.overlaid(_size(sides)) != runs or any(
        has.get((side, name)) != value
        for side, values in sides.items()
        for name, value in values.items()
        if name not in RESOURCES
    )
