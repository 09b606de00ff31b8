"""Whether a VPA of either kind may be stored, and what its author should be told."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import ValidationError

from podfit.api import standard_vpa
from podfit.api.base import ApiModel, Json, describe_invalid
from podfit.api.katalyst_vpa import KatalystVpaSpec
from podfit.api.quantity import Quantity
from podfit.api.size import RESOURCES
from podfit.api.translate import translate, unknown_resources
from podfit.api.vpa import Flavor, Mode, Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.model.controls import read_controls
from podfit.rules.model.options import Options

_POLICIES = "spec.resourcePolicy.containerPolicies"


class Validation(NamedTuple):
    refusal: str = ""
    warnings: tuple[str, ...] = ()


def validate_vpa(flavor: Flavor, raw: Json, old: Json | None, state: ClusterState, options: Options) -> Validation:
    """`old` is the stored object, for an update."""
    spec, old_spec = raw.get("spec") or {}, (old or {}).get("spec") or {}
    vpa = translate(flavor, {"metadata": {"name": ""} | raw["metadata"], "spec": spec})
    problem = read_controls(vpa, options).problem
    warnings = [f"{problem}; no running pod is changed meanwhile"] if problem else []
    # An object that was stored before this webhook ran must still take annotations and lose finalizers.
    if old is not None and spec == old_spec:
        return Validation(warnings=tuple(warnings))

    others = [
        each
        for each in state.vpas_targeting(vpa.namespace, vpa.target)
        if (each.flavor, each.name) != (flavor, vpa.name)
    ]
    if flavor is Flavor.STANDARD:
        refusal = "; ".join(standard_faults(spec, old_spec)) or vpa.problem
        warnings += () if refusal else standard_warnings(spec)
    else:
        retargeted = spec.get("targetRef") != old_spec.get("targetRef")
        same_target = [each.name for each in others if retargeted and not each.standard and not each.deleting]
        refusal = katalyst_fault(spec, same_target)
        warnings += [vpa.problem] if vpa.problem else []
    return Validation(refusal, () if refusal else (*warnings, *_overlaps(vpa, others)))


def default_vpa(raw: Json) -> list[Json]:
    """A JSON patch that spells out the mode of a standard VPA that names none."""
    spec = raw.get("spec")
    if not isinstance(spec, dict) or spec.get("updatePolicy") is not None:
        return []
    return [{"op": "add", "path": "/spec/updatePolicy", "value": {"updateMode": Mode.RECREATE.value}}]


def _overlaps(vpa: Vpa, others: list[Vpa]) -> list[str]:
    return [
        f"{other.key} targets {vpa.target} too; the oldest VPA wins each pod"
        for other in others
        if Mode.OFF not in (vpa.mode, other.mode)
    ]


class _CpuBoost(ApiModel):
    type: Literal["Factor", "Quantity"]
    factor: int | None = None
    quantity: Quantity | None = None


class _Boost(ApiModel):
    cpu: _CpuBoost | None = None


class _Unread(ApiModel):
    """The fields that podfit checks only on behalf of other components."""

    startup_boost: _Boost | None = None
    oom_bump_up_ratio: Quantity | None = None
    oom_min_bump_up: Quantity | None = None
    memory_aggregation_interval_seconds: int | None = None
    memory_aggregation_interval_count: int | None = None


def standard_faults(spec: Json, old_spec: Json) -> Iterator[str]:
    """What the standard admission controller refuses, with every feature gate on.

    Fractions of a byte or a millicore are let through, because podfit rounds them up and `1.2Gi` has one.
    """
    try:
        model = standard_vpa.StandardVpaSpec.model_validate(spec)
    except ValidationError as error:
        yield f"spec.{describe_invalid(error)}"
        return
    if update := model.update_policy:
        if update.update_mode is None:
            yield "spec.updatePolicy.updateMode: it is required with an updatePolicy"
        counts = {"minReplicas": update.min_replicas, "evictAfterOOMSeconds": update.evict_after_oom_seconds}
        yield from _below_one("spec.updatePolicy", counts)
    if len(model.recommenders or ()) > 1:
        yield "spec.recommenders: it may name one at most"
    yield from _unread_faults("spec", spec)
    tolerated = {name for _, name in _foreign_resources(old_spec)}
    for path, name in _foreign_resources(spec):
        if name not in tolerated:
            yield f"{path}: {name!r} is neither cpu nor memory"
    for index, raw in enumerate(_policies(spec)):
        yield from _policy_faults(f"{_POLICIES}[{index}]", standard_vpa.ContainerPolicy.model_validate(raw))
        yield from _unread_faults(f"{_POLICIES}[{index}]", raw)


def standard_warnings(spec: Json) -> Iterator[str]:
    """For a spec without faults."""
    if (spec.get("updatePolicy") or {}).get("updateMode") == "Auto":
        yield "spec.updatePolicy.updateMode: Auto is deprecated and acts as Recreate; name the mode that you want"
    for path, name in _foreign_resources(spec):
        yield f"{path}: {name!r} is ignored, and allowed only because the stored object has it"


def _policy_faults(path: str, policy: standard_vpa.ContainerPolicy) -> Iterator[str]:
    if not policy.container_name:
        yield f"{path}.containerName: it is required; '*' stands for all containers"
    if policy.mode == "Off" and policy.controlled_values == "RequestsAndLimits":
        yield f"{path}.controlledValues: it cannot be RequestsAndLimits while the mode is Off"
    lowest, highest = policy.min_allowed or {}, policy.max_allowed or {}
    for resource, value in lowest.items():
        if resource in highest and highest[resource].applicable(resource) < value.applicable(resource):
            yield f"{path}.maxAllowed.{resource}: {highest[resource]} is below the minAllowed of {value}"


def _unread_faults(path: str, raw: Json) -> Iterator[str]:
    try:
        fields = _Unread.model_validate(raw)
    except ValidationError as error:
        yield f"{path}.{describe_invalid(error)}"
        return
    counts = {
        "oomBumpUpRatio": fields.oom_bump_up_ratio and fields.oom_bump_up_ratio.millis / 1000,
        "memoryAggregationIntervalSeconds": fields.memory_aggregation_interval_seconds,
        "memoryAggregationIntervalCount": fields.memory_aggregation_interval_count,
    }
    yield from _below_one(path, counts)
    if fields.oom_min_bump_up and fields.oom_min_bump_up.nanos < 0:
        yield f"{path}.oomMinBumpUp: {fields.oom_min_bump_up} is negative"
    if boost := fields.startup_boost and fields.startup_boost.cpu:
        path = f"{path}.startupBoost.cpu"
        if getattr(boost, boost.type.lower()) is None:
            yield f"{path}.{boost.type.lower()}: it is required with the type {boost.type}"
        elif boost.type == "Factor":
            yield from _below_one(path, {"factor": boost.factor})


def _below_one(path: str, values: Json) -> Iterator[str]:
    return (f"{path}.{name}: {value} is below 1" for name, value in values.items() if value is not None and value < 1)


def _policies(spec: Json) -> list[Json]:
    return (spec.get("resourcePolicy") or {}).get("containerPolicies") or []


def _foreign_resources(spec: Json) -> Iterator[tuple[str, str]]:
    for index, policy in enumerate(_policies(spec)):
        for name in policy.get("controlledResources") or ():
            if name not in RESOURCES:
                yield f"{_POLICIES}[{index}].controlledResources", name


def katalyst_fault(spec: Json, same_target: list[str]) -> str:
    """The first that applies, starting with Katalyst's own words. `same_target` names other Katalyst VPAs."""
    try:
        resource_policy = KatalystVpaSpec.model_validate(spec).resource_policy
    except ValidationError as error:
        if error.errors()[0]["loc"][-1:] == ("containerName",):
            return f"container name in pod policy can't be nil (spec.{describe_invalid(error)})"
        return f"spec.{describe_invalid(error)}"
    if same_target:
        return f"different vpa have same target reference (spec.targetRef is also that of {min(same_target)})"
    policies = (resource_policy.container_policies if resource_policy else None) or []
    for index, policy in enumerate(policies):
        for name in policy.controlled_resources:
            if name not in RESOURCES:
                return f"{name} is not a supported controlled resource ({_POLICIES}[{index}].controlledResources)"
        lowest, highest = policy.min_allowed or {}, policy.max_allowed or {}
        for name in RESOURCES:
            if name in lowest and name in highest and lowest[name].applicable(name) > highest[name].applicable(name):
                values = f"{name} {lowest[name]} > {highest[name]}"
                return f"minAllowed > maxAllowed in container policy ({_POLICIES}[{index}]: {values})"
    return next(unknown_resources(policies), "")
