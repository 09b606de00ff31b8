"""The fields of built-in kinds that the rules read. In a cluster the API server checks and types them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from podfit.api.base import ApiModel, Json, ResourceList, TargetRef
from podfit.api.meta import is_object_name
from podfit.api.quantity import Quantity
from podfit.api.times import parse_time


def _time(text: str) -> str:
    try:
        parse_time(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time such as 2025-01-31T09:30:00Z") from None
    return text


def _name(text: str) -> str:
    if text and not is_object_name(text):
        raise ValueError(f"{text[:60]!r} is not a name of lower-case letters, digits, dashes and dots")
    return text


def _not_negative(quantity: Quantity) -> Quantity:
    if quantity.nanos < 0:
        raise ValueError(f"{quantity} is negative")
    return quantity


_Time = Annotated[str, AfterValidator(_time)]
_Amounts = dict[str, Annotated[Quantity, AfterValidator(_not_negative)]]
_Name = Annotated[str, Field(min_length=1), AfterValidator(_name)]
_Count = Annotated[int, Field(ge=0)]


class Schema(ApiModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class _Owner(Schema):
    kind: str
    name: str
    api_version: str = ""
    uid: str = ""
    controller: bool = False


class _TemplateMetadata(Schema):
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _Metadata(_TemplateMetadata):
    name: _Name
    namespace: Annotated[str, AfterValidator(_name)] = ""
    uid: str = ""
    generation: int | None = None
    creation_timestamp: _Time | None = None
    owner_references: list[_Owner] = Field(default_factory=list)


class AnyObject(Schema):
    metadata: _Metadata


class _Resources(Schema):
    model_config = ConfigDict(extra="forbid")

    requests: _Amounts = Field(default_factory=dict)
    limits: _Amounts = Field(default_factory=dict)
    claims: list[Json] | None = None


class _ResizePolicy(Schema):
    resource_name: str
    restart_policy: Literal["NotRequired", "RestartContainer"] = "NotRequired"


class _Variable(Schema):
    name: str
    value_from: dict[str, Json] | None = None


class _Container(Schema):
    name: _Name
    image: str = ""
    command: list[object] | None = None
    args: list[object] | None = None
    env: list[_Variable] | None = None
    resources: _Resources = Field(default_factory=_Resources)
    resize_policy: list[_ResizePolicy] | None = None


class _Toleration(Schema):
    key: str = ""
    value: str = ""
    effect: str = ""


class _Taint(_Toleration):
    key: str
    effect: str


class _Requirement(Schema):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[str] | None = None


class _NodeTerm(Schema):
    match_expressions: list[_Requirement] | None = None
    match_fields: list[_Requirement] | None = None


class _NodeSelector(Schema):
    node_selector_terms: list[_NodeTerm]


class _NodeAffinity(Schema):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None


class _Affinity(Schema):
    node_affinity: _NodeAffinity | None = None


class _PodSpec(Schema):
    node_selector: dict[str, str] | None = None
    affinity: _Affinity | None = None
    tolerations: list[_Toleration] | None = None
    overhead: _Amounts | None = None
    containers: list[_Container] = Field(min_length=1)
    init_containers: list[_Container] = Field(default_factory=list)
    node_name: str = ""
    priority_class_name: str = ""
    os: dict[str, str] | None = None


class _Ending(Schema):
    started_at: _Time | None = None
    finished_at: _Time | None = None


class _State(Schema):
    terminated: _Ending | None = None


class _ContainerStatus(Schema):
    name: str
    restart_count: _Count = 0
    resources: _Resources | None = None
    state: _State | None = None
    last_state: _State | None = None


class _Condition(Schema):
    type: str
    reason: str = ""
    message: str = ""
    observed_generation: int | None = None
    last_transition_time: _Time | None = None


class _PodStatus(Schema):
    phase: str | None = None
    start_time: _Time | None = None
    conditions: list[_Condition] | None = None
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None


class PodSchema(AnyObject):
    spec: _PodSpec
    status: _PodStatus | None = None


class _Template(Schema):
    metadata: _TemplateMetadata = Field(default_factory=_TemplateMetadata)
    spec: _PodSpec


class _WorkloadSpec(Schema):
    replicas: _Count = 1
    parallelism: _Count = 1
    template: _Template


class _WorkloadStatus(Schema):
    desired_number_scheduled: _Count | None = None
    ready_replicas: _Count | None = None


class WorkloadSchema(AnyObject):
    spec: _WorkloadSpec
    status: _WorkloadStatus = Field(default_factory=_WorkloadStatus)


class _JobTemplate(Schema):
    spec: _WorkloadSpec


class _CronJobSpec(Schema):
    job_template: _JobTemplate


class CronJobSchema(AnyObject):
    spec: _CronJobSpec


class _Limits(Schema):
    type: str
    min: ResourceList | None = None
    max: ResourceList | None = None
    default: ResourceList | None = None
    default_request: ResourceList | None = None
    max_limit_request_ratio: ResourceList | None = None


class _Scope(Schema):
    scope_name: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] | None = None


class _ScopeSelector(Schema):
    match_expressions: list[_Scope] | None = None


class _Capacity(Schema):
    limits: list[_Limits] | None = None
    hard: ResourceList | None = None
    scopes: list[str] | None = None
    scope_selector: _ScopeSelector | None = None
    used: ResourceList | None = None
    allocatable: ResourceList | None = None
    taints: list[_Taint] | None = None


class CapacitySchema(AnyObject):
    """A LimitRange, a ResourceQuota or a Node."""

    spec: _Capacity | None = None
    status: _Capacity | None = None


class _HpaSpec(Schema):
    scale_target_ref: TargetRef
    metrics: list[dict[str, str | Json]] | None = None


class HpaSchema(AnyObject):
    spec: _HpaSpec
