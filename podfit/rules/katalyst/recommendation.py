"""Keeps a Katalyst VPA and its recommendation in step, by four writes, in the order to make them.

Each `*_write` gives a body, or None if nothing is due. Each judges from what is stored, so apply one
write to the state before asking for the next.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from podfit.api import annotations as keys
from podfit.api.base import Json, ResourceList, describe_invalid, object_at
from podfit.api.katalyst_vpa import (
    ContainerPolicy,
    ContainerResources,
    KatalystVpa,
    KatalystVpaSpec,
    KatalystVpaStatus,
    PodResources,
    Side,
)
from podfit.api.kinds import KATALYST_VPA
from podfit.api.profile_summaries import StoredRecommendation
from podfit.api.recommendation import (
    Advice,
    ContainerRecommendation,
    PodRecommendation,
    Recommendation,
    RecommendationSpec,
    RecommendedResources,
)
from podfit.api.translate import has_lost_policies
from podfit.api.vpa import Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.status import with_condition

PROVIDED = "RecommendationProvided"
DELIVERED = "RecommendationUpdatedToVPA"

_Entry = TypeVar("_Entry")


def is_due(vpa: Vpa, state: ClusterState, advice: Advice | None) -> bool:
    return not vpa.deleting and bool(
        proposal_write(vpa, state, advice)
        or targets_write(vpa, state, advice, 0)
        or name_write(vpa, state)
        or report_write(vpa, state, 0)
    )


def proposal_write(vpa: Vpa, state: ClusterState, advice: Advice | None) -> Json | None:
    """The recommendation with the advice in it: a merge patch, or a new object if the VPA has none."""
    if not advice or advice.spec is None or not _is_for(advice, vpa) or _name_is_taken(vpa, state):
        return None
    notes = {keys.RECOMMENDED_AT: f"{advice.at:.3f}"}
    stored = recommendation_of(vpa, state)
    if stored is None:
        owner = {"apiVersion": KATALYST_VPA.api_version, "kind": KATALYST_VPA.name, "name": vpa.name}
        metadata = {"name": vpa.name, "annotations": notes, "ownerReferences": [owner | {"uid": vpa.uid}]}
        return {"metadata": metadata, "spec": advice.spec.to_json()}
    if _is_newer(stored, advice) or _holds(stored.spec, advice.spec):
        return None
    return {"metadata": {"annotations": notes}, "spec": _replacing(advice.spec)}


def targets_write(vpa: Vpa, state: ClusterState, advice: Advice | None, now: float) -> Json | None:
    """A merge patch of the VPA's status: its targets, and whether its recommender has any to give."""
    # Targets that no policy had cropped would be acted on as soon as the policies are back.
    if has_lost_policies(vpa):
        return None
    stored, status = recommendation_of(vpa, state), {}
    # The annotation is the only sign that the targets came from a recommendation that has since gone.
    if stored or keys.RECOMMENDATION_NAME in vpa.annotations:
        cropped = _cropped(stored.spec if stored else {}, vpa)
        if isinstance(cropped, KatalystVpaStatus) and not _holds(_targets_of(vpa), cropped):
            status = _replacing(cropped, "conditions")
    if advice and _is_for(advice, vpa):
        conditions = vpa.status.get("conditions") or []
        if (wanted := _with_advice(conditions, vpa, state, advice, now)) != conditions:
            status["conditions"] = wanted
    return {"status": status} if status else None


def name_write(vpa: Vpa, state: ClusterState) -> Json | None:
    """A merge patch of the VPA's annotation that names its recommendation."""
    stored = recommendation_of(vpa, state)
    name = stored.name if stored else None
    if name == vpa.annotations.get(keys.RECOMMENDATION_NAME):
        return None
    return {"metadata": {"annotations": {keys.RECOMMENDATION_NAME: name}}}


def report_write(vpa: Vpa, state: ClusterState, now: float, refusal: str = "") -> Json | None:
    """A merge patch of the recommendation's status. `refusal` is why the targets could not be written."""
    stored = recommendation_of(vpa, state)
    if stored is None:
        return None
    cropped, status = _cropped(stored.spec, vpa), {}
    if isinstance(cropped, str):
        verdict = (False, "Illegal", cropped)
    elif not _holds(_targets_of(vpa), cropped):
        verdict = (False, "Updated", refusal or "the VPA's status did not keep the targets; run `podfit doctor`")
    else:
        verdict = (True, "Updated", "")
        if not _holds(stored.status, taken := report_back(cropped)):
            status = _replacing(taken)
    conditions = stored.status.get("conditions") or []
    if (wanted := with_condition(conditions, DELIVERED, *verdict, now)) != conditions:
        status["conditions"] = wanted
    return {"status": status} if status else None


def _with_advice(conditions: list[Json], vpa: Vpa, state: ClusterState, advice: Advice, now: float) -> list[Json]:
    if not advice.reason:
        return [each for each in conditions if each["type"] != PROVIDED]
    if advice.spec is not None and _name_is_taken(vpa, state):
        return with_condition(conditions, PROVIDED, False, *name_taken(vpa), now)
    return with_condition(conditions, PROVIDED, advice.spec is not None, advice.reason, advice.message, now)


def _cropped(recommended: Json, vpa: Vpa) -> KatalystVpaStatus | str:
    """The VPA's lists as they should be, or the field that cannot be read."""
    if has_lost_policies(vpa):
        return f"VPA {vpa.name}: {vpa.problem}"
    try:
        spec = Recommendation.model_validate({"spec": recommended}).spec or RecommendationSpec()
    except ValidationError as error:
        return describe_invalid(error)
    try:
        model = KatalystVpa.model_validate({"spec": vpa.spec})
    except ValidationError as error:
        return f"VPA {vpa.name}: {describe_invalid(error)}"
    with suppress(ValidationError):  # A status that cannot be read is simply replaced.
        model = model.model_copy(update={"status": KatalystVpaStatus.model_validate(vpa.status)})
    return crop(spec, model)


def _is_for(advice: Advice, vpa: Vpa) -> bool:
    return (advice.vpa_uid, advice.recommender) == (vpa.uid, recommender_of(vpa))


def _name_is_taken(vpa: Vpa, state: ClusterState) -> bool:
    return not recommendation_of(vpa, state) and bool(state.recommendations.get(vpa.namespace, vpa.name))


def _is_newer(stored: StoredRecommendation, advice: Advice) -> bool:
    try:
        return float(stored.recommended_at) > round(advice.at, 3)
    except ValueError:
        return False


def _targets_of(vpa: Vpa) -> Json:
    return {name: value for name, value in vpa.status.items() if name != "conditions"}


def _replacing(model: RecommendationSpec | KatalystVpaStatus, *kept: str) -> Json:
    """With a null for each list that is unset, which is how a merge patch removes it."""
    return {name: None for name in model.model_dump() if name not in kept} | model.to_json()


def _holds(stored: Json, wanted: BaseModel) -> bool:
    try:
        return _meaning(type(wanted).model_validate(stored)) == _meaning(wanted)
    except ValidationError:
        return False


def _meaning(value: object) -> object:
    """For comparing: quantities go by value, and empty is the same as missing."""
    if isinstance(value, BaseModel | dict):
        fields = ((name, _meaning(item)) for name, item in dict(value).items())
        return {name: item for name, item in fields if item is not None} or None
    return [_meaning(item) for item in value] or None if isinstance(value, list) else value


def recommender_of(vpa: Vpa) -> str:
    return str(object_at(vpa.spec, "resourcePolicy", "algorithmPolicy").get("recommender") or "")


def recommendation_of(vpa: Vpa, state: ClusterState) -> StoredRecommendation | None:
    """Of those that the VPA owns: the one that its annotation names, or its namesake, or the oldest."""
    named = vpa.annotations.get(keys.RECOMMENDATION_NAME)
    owned = state.recommendations.by("owner", vpa.namespace, vpa.uid) if vpa.uid else []
    return min(
        owned, key=lambda each: (each.name != named, each.name != vpa.name, each.created, each.name), default=None
    )


def stored_spec(vpa: Vpa, state: ClusterState) -> RecommendationSpec:
    """Empty if the VPA has no recommendation, or one that cannot be read."""
    stored = recommendation_of(vpa, state)
    try:
        return RecommendationSpec.model_validate(stored.spec if stored else {})
    except ValidationError:
        return RecommendationSpec()


def name_taken(vpa: Vpa) -> tuple[str, str]:
    """A condition's reason and message."""
    return "NameTaken", f"the recommendation named {vpa.name} is not owned by this VPA alone; delete it"


def container_policies(spec: KatalystVpaSpec) -> dict[str, ContainerPolicy]:
    policy = spec.resource_policy
    return {entry.container_name: entry for entry in (policy.container_policies if policy else None) or ()}


def crop(recommended: RecommendationSpec, vpa: KatalystVpa) -> KatalystVpaStatus:
    """The VPA's two lists, rebuilt from the recommendation alone. Only `current` is carried over."""
    policies, status = container_policies(vpa.spec), vpa.status or KatalystVpaStatus()
    old_pods = {entry.pod_name: entry.container_recommendations for entry in status.pod_resources or ()}
    pods = [
        PodResources(
            pod_name=name,
            container_recommendations=_containers(pod.container_recommendations, old_pods.get(name), policies),
        )
        for name, pod in _by_name(recommended.pod_recommendations, lambda pod: pod.pod_name)
    ]
    containers = _containers(recommended.container_recommendations, status.container_resources, policies)
    return KatalystVpaStatus(container_resources=containers, pod_resources=pods or None)


def report_back(status: KatalystVpaStatus) -> RecommendationSpec:
    """A VPA's targets, in the shape of a recommendation's status."""
    pods = [
        PodRecommendation(pod_name=name, container_recommendations=_targets(pod.container_recommendations))
        for name, pod in _by_name(status.pod_resources, lambda pod: pod.pod_name)
    ]
    containers = _targets(status.container_resources)
    return RecommendationSpec(container_recommendations=containers, pod_recommendations=pods or None)


def _containers(
    recommended: list[ContainerRecommendation] | None,
    old_entries: list[ContainerResources] | None,
    policies: dict[str, ContainerPolicy],
) -> list[ContainerResources] | None:
    old_by_name = {entry.container_name: entry for entry in old_entries or ()}
    entries = []
    for name, container in _by_name(recommended, lambda container: container.container_name):
        policy, old = policies.get(name) or policies.get("*"), old_by_name.get(name) or ContainerResources()
        controlled = policy.controlled_values if policy else None
        requests = None if controlled == "LimitsOnly" else _side(container.requests, old.requests, policy)
        limits = None if controlled == "RequestsOnly" else _side(container.limits, old.limits, policy)
        entries.append(ContainerResources(container_name=name, requests=requests, limits=limits))
    return entries or None


def _side(recommended: RecommendedResources | None, old: Side | None, policy: ContainerPolicy | None) -> Side | None:
    if recommended is None:
        return None
    uncapped = recommended.resources or {}
    return Side(
        current=(old.current if old else None) or None,
        target=(_within(uncapped, policy) if policy else uncapped) or None,
        uncapped_target=uncapped or None,
        lower_bound=(policy.min_allowed if policy else None) or None,
        upper_bound=(policy.max_allowed if policy else None) or None,
    )


def _within(resources: ResourceList, policy: ContainerPolicy) -> ResourceList:
    lower, upper = (
        {name: size.applicable(name) for name, size in (bound or {}).items()}
        for bound in (policy.min_allowed, policy.max_allowed)
    )
    controlled = {name: size for name, size in resources.items() if name in policy.controlled_resources}
    raised = {name: max(size, lower.get(name, size)) for name, size in controlled.items()}
    return {name: min(size, upper.get(name, size)) for name, size in raised.items()}


def _targets(entries: list[ContainerResources] | None) -> list[ContainerRecommendation] | None:
    def target(side: Side | None) -> RecommendedResources | None:
        return RecommendedResources(resources=side.target or None) if side else None

    return [
        ContainerRecommendation(container_name=name, requests=target(entry.requests), limits=target(entry.limits))
        for name, entry in _by_name(entries, lambda entry: entry.container_name)
    ] or None


def _by_name(entries: Iterable[_Entry] | None, name_of: Callable[[_Entry], str | None]) -> list[tuple[str, _Entry]]:
    """In descending order, as Katalyst stores them. The first of a name wins; nameless ones are skipped."""
    first: dict[str, _Entry] = {}
    for entry in entries or ():
        if name := name_of(entry):
            first.setdefault(name, entry)
    return [(name, first[name]) for name in sorted(first, reverse=True)]
