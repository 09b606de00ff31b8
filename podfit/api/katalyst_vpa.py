"""KatalystVerticalPodAutoscaler, `v1alpha1`, and the signs that one was stored without its container policies."""

import json
from enum import Enum, auto
from typing import Literal

from podfit.api.base import ApiModel, Condition, Json, ResourceList, TargetRef, object_at

POLICIES_LOST = "PoliciesLost"
"""The reason in the condition of a VPA that is held for it."""

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# These write no policy. They come to manage an emptied one because their write fills in its defaults.
_BYSTANDERS = ("podfit", "katalyst", "kubectl-annotate", "kubectl-label")


class UpdatePolicy(ApiModel):
    pod_updating_strategy: Literal["Off", "Recreate", "Inplace", "BestEffortInplace"] = "Off"
    """Inplace and BestEffortInplace resize running pods. Off only reports. Recreate is refused."""
    pod_matching_strategy: Literal[
        "All",
        "ForFreshPod",
        "ForHistoricalPod",
        "PodMatchingStrategyForFreshPod",
        "PodMatchingStrategyForHistoricalPod",
    ] = "All"
    """Which pods to resize: all, those at most as old as this VPA, or those older."""
    pod_apply_strategy: Literal["Group", "Pod"] = "Group"
    """Pod applies only the per-pod targets."""


class AlgorithmPolicy(ApiModel):
    recommender: str | None = None
    """A recommender that podfit runs, such as podfit or Usage. Any other name leaves the job to another writer."""
    granularity: Literal["Default", "Pod"] = "Default"
    extensions: Json | None = None


class ContainerPolicy(ApiModel):
    container_name: str
    min_allowed: ResourceList | None = None
    max_allowed: ResourceList | None = None
    controlled_resources: list[str] = ["cpu"]  # noqa: RUF012 (pydantic copies defaults)
    """The resources taken from a recommendation."""
    controlled_values: Literal["RequestsAndLimits", "RequestsOnly", "LimitsOnly"] = "RequestsAndLimits"
    resource_resize_policy: str = "None"
    """Restart makes a resize restart the container."""


class ResourcePolicy(ApiModel):
    algorithm_policy: AlgorithmPolicy | None = None
    container_policies: list[ContainerPolicy] | None = None


class KatalystVpaSpec(ApiModel):
    target_ref: TargetRef
    update_policy: UpdatePolicy | None = None
    resource_policy: ResourcePolicy | None = None


class Side(ApiModel):
    """The requests or the limits of a container."""

    current: ResourceList | None = None
    """What the pods have; when they differ, the smallest that is off target."""
    target: ResourceList | None = None
    """What the pods should have."""
    uncapped_target: ResourceList | None = None
    lower_bound: ResourceList | None = None
    upper_bound: ResourceList | None = None


class ContainerResources(ApiModel):
    container_name: str | None = None
    requests: Side | None = None
    limits: Side | None = None


class PodResources(ApiModel):
    pod_name: str | None = None
    container_recommendations: list[ContainerResources] | None = None


class KatalystVpaStatus(ApiModel):
    container_resources: list[ContainerResources] | None = None
    pod_resources: list[PodResources] | None = None
    """Targets for single pods. They replace the container-level ones."""
    conditions: list[Condition] | None = None


class KatalystVpa(ApiModel):
    """Keeps the pods of one workload at the targets in its status."""

    spec: KatalystVpaSpec
    status: KatalystVpaStatus | None = None


class Loss(Enum):
    CERTAIN = auto()
    POSSIBLE = auto()
    """The policy may never have had more than its name, or have been emptied on purpose."""


def policy_loss(vpa: KatalystVpa, raw: Json) -> Loss | None:
    """Katalyst's published CRD stores only the name of each container policy. `vpa` is the reading of `raw`."""
    policies = _policies(vpa)
    if not policies or not all(map(_says_nothing, policies)):
        return None
    # The API server gives the defaults to whatever it stores as v1alpha1, so the next write removes this sign.
    stripped = all(each.model_fields_set == {"container_name"} for each in policies)
    managers = _managers(raw, "f:spec", "f:resourcePolicy", "f:containerPolicies")
    authors = {(name, operation) for name, operation in managers if not name.startswith(_BYSTANDERS)}
    unwritten = bool(managers) and not authors
    applied = _last_applied(raw)
    if applied is None:
        return Loss.POSSIBLE if stripped or unwritten else None
    if all(map(_says_nothing, _policies(applied))):
        return None
    appliers = _managers(raw, "f:metadata", "f:annotations", f"f:{_LAST_APPLIED}")
    # Writing that reason removed the first sign, so the reason stands in for it.
    held = any(each.reason == POLICIES_LOST for each in (vpa.status.conditions if vpa.status else None) or ())
    return Loss.CERTAIN if stripped or unwritten or held or authors & appliers else Loss.POSSIBLE


def _policies(vpa: KatalystVpa) -> list[ContainerPolicy]:
    return (vpa.spec.resource_policy.container_policies if vpa.spec.resource_policy else None) or []


def _says_nothing(policy: ContainerPolicy) -> bool:
    empty = ContainerPolicy(container_name=policy.container_name)
    return all((value or None) == getattr(empty, field) for field, value in policy)


def _last_applied(raw: Json) -> KatalystVpa | None:
    try:
        return KatalystVpa.model_validate({"spec": json.loads(raw["metadata"]["annotations"][_LAST_APPLIED])["spec"]})
    except (LookupError, TypeError, ValueError, RecursionError):
        return None


def _managers(raw: Json, *path: str) -> set[tuple[str, str]]:
    """With the operation, because a tool that turns to server-side apply leaves its annotation out of date."""
    entries = raw["metadata"].get("managedFields") or ()
    found = (each for each in entries if object_at(each, "fieldsV1", *path[:-1]).get(path[-1]) is not None)
    return {(str(each.get("manager")), str(each.get("operation"))) for each in found}
