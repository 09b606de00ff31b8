"""What a pod that is made from a workload's template now would get, by the webhook's own rules."""

from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.api.pod import Container, Pod
from podfit.api.records.reading import last_change_of
from podfit.api.selector import parse_selector
from podfit.api.size import RESOURCES, Size, Sizes
from podfit.api.vpa import Mode, Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.rules.admission.new_pod import admit_pod, inputs_of, is_enabled
from podfit.rules.admission.replacements import Replacements
from podfit.rules.model.boosted import without_boost
from podfit.rules.model.context import limit_range_of
from podfit.rules.model.matching import match_workload, winning_vpa
from podfit.rules.model.options import Options
from podfit.rules.sizing.given import origin_of
from podfit.rules.sizing.limit_ranger import as_created


class Preview(NamedTuple):
    template: Sizes
    sizes: Sizes
    why_not: str = ""
    """Why it would keep its template's size, or part of it."""
    boosted: Sizes | None = None
    """Of the containers that start with more CPU."""


def preview_new_pod(vpa: Vpa, state: ClusterState, options: Options, now: float) -> Preview | None:
    """None where the template is not known."""
    if (pod := _from_template(vpa, state)) is None:
        return None
    inputs, winner = inputs_of(vpa, pod, state, options, now), winning_vpa(pod, state)
    obstacles = {
        f"the mode is {vpa.mode_name}": vpa.mode is Mode.OFF,
        "the VPA cannot be read": bool(vpa.problem) or not inputs.controls.state_is_read,
        "podfit is paused": inputs.controls.paused or inputs.surroundings.paused,
        f"its workload lacks the annotation {keys.VPA_ENABLE}": not vpa.standard and not is_enabled(vpa, state),
        "this VPA does not size them": winner is None or winner.title != vpa.title,
    }
    why = next((why for why, applies in obstacles.items() if applies), "")
    if why and not (vpa.asks_for_boost and winner and winner.title == vpa.title):
        return Preview(pod.sizes, pod.sizes, why)
    admission = admit_pod(pod, state, options, None, Replacements(), now)
    sizes = pod.sizes | admission.sizes
    boosted = {name: size for name, size in (admission.boosted or {}).items() if size != sizes[name]}
    return Preview(pod.sizes, sizes, why or admission.declined.removeprefix(f"{vpa.title}: "), boosted or None)


def pod_from_template(workload: Workload, state: ClusterState) -> Pod:
    """As the webhook would be shown it, with what others have added to the pods that there are."""
    namespace, pods = workload.namespace, list(state.pods_under(workload.namespace, workload.ref))
    pod = state.template_holder(workload).template_pod or Pod("", "", "", "", 0, None, {}, {}, ())
    if newest := max(pods, key=lambda each: (each.live, each.created), default=None):
        origin = origin_of(without_boost(newest), last_change_of(newest))
        seen = {each.name: _as_it_came(each, origin.get(each.name, each.spec)) for each in newest.containers}
        own = [_with_additions(each, seen.pop(each.name, each), live=newest.live) for each in pod.containers]
        placement = pod.placement._replace(overhead=newest.placement.overhead)
        pod = pod._replace(
            containers=(*seen.values(), *own), placement=placement if newest.placement.node else newest.placement
        )
    limit_range = limit_range_of(namespace, state)
    return (as_created(pod, limit_range) if limit_range.items else pod)._replace(
        namespace=namespace, owner=workload.ref
    )


def _as_it_came(container: Container, size: Size) -> Container:
    rounding = container.memory_rounding if size == container.spec else (0, 0)
    return Container(
        container.name,
        size,
        role=container.role,
        restarts_for=container.restarts_for,
        other=container.other,
        heap=container.heap,
        memory_rounding=rounding,
    )


def _with_additions(own: Container, seen: Container, *, live: bool) -> Container:
    """A limit counts only from a live pod, because a run that is over may be of a former template."""
    spec, rounding = own.spec, own.memory_rounding
    for resource in RESOURCES if live else ():
        if (
            spec.limit(resource) is None
            and (limit := seen.spec.limit(resource))
            and limit >= (spec.request(resource) or 0)
        ):
            spec = spec.taking(resource, seen.spec).overlaid(spec)
    theirs = (mine is None and has is not None for mine, has in zip(own.spec[2:], spec[2:], strict=True))
    request, limit = (b if added else a for a, b, added in zip(rounding, seen.memory_rounding, theirs, strict=True))
    return own._replace(spec=spec, memory_rounding=(request, limit), heap=own.heap or seen.heap)


def _from_template(vpa: Vpa, state: ClusterState) -> Pod | None:
    match, workload = match_workload(vpa, state), state.workload(vpa.namespace, vpa.target)
    if match.problem or workload is None or not state.template_holder(workload).template:
        return None
    required = (each for each in parse_selector(match.selector) if each.operator in ("In", "Exists"))
    labels = {each.key: each.values[0] if each.values else "" for each in required}
    return pod_from_template(workload, state)._replace(labels=labels)
