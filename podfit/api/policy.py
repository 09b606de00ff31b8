"""SizingPolicy, `podfit.dev/v1alpha1`. The schema refuses what a pattern can; the rules find the rest."""

import json
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from podfit.api import annotations as keys
from podfit.api.base import ApiModel, Condition, Json, Timestamp, object_at
from podfit.api.constraints import says_paused
from podfit.api.quantity import PATTERN, Quantity
from podfit.api.standard_vpa import StartupBoost
from podfit.api.times import parse_time

_LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$"
_LABEL_KEY = r"^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"
_STAGE = r" *([1-9][0-9]{0,5}|([1-9][0-9]?|100) *%) *"


def _rules(*rules: tuple[str, str]) -> Json:
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


def _form(pattern: str, example: str) -> Any:
    """For text that an annotation takes too. Its parser has the last word."""
    return Field(None, max_length=100, json_schema_extra=_rules((f"self.matches(r'^({pattern})$')", example)))


class _Typed(ApiModel):
    """People type these, and a misspelt selector would select everything."""

    model_config = ConfigDict(extra="forbid")


_LabelValue = Annotated[str, Field(pattern=_LABEL_VALUE)]
# Kubernetes 1.32 takes no CEL rule on an amount, because it reckons with one of 3 MB.
_NOT_NEGATIVE: Json = {"maxLength": 64, "minimum": 0, "pattern": PATTERN.replace("^[+-]?", r"^\+?")}
_Amount = Annotated[Quantity | None, Field(json_schema_extra=_NOT_NEGATIVE)]


class Expression(_Typed):
    model_config = ConfigDict(
        json_schema_extra=_rules(
            (
                "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                "In and NotIn need values, and Exists and DoesNotExist take none",
            )
        )
    )

    key: str = Field(pattern=_LABEL_KEY)
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[_LabelValue] | None = Field(None, max_length=200)


class LabelSelector(_Typed):
    match_labels: dict[str, _LabelValue] | None = Field(None, max_length=20)
    match_expressions: list[Expression] | None = Field(None, max_length=20)


class Amounts(_Typed):
    cpu: _Amount = None
    memory: _Amount = None


class PolicyForContainer(_Typed):
    container_name: str = Field(pattern=r"^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$", max_length=63)
    """`*` is for each container that has no entry of its own."""
    mode: Literal["Auto", "Off"] | None = None
    min_allowed: Amounts | None = None
    max_allowed: Amounts | None = None
    controlled_resources: list[Literal["cpu", "memory"]] | None = Field(None, max_length=2)
    controlled_values: Literal["RequestsAndLimits", "RequestsOnly"] | None = None
    startup_boost: StartupBoost | None = None
    oom_bump_up_ratio: _Amount = None
    oom_min_bump_up: _Amount = None


class RolloutSettings(_Typed):
    stages: str | None = _form(f"none|{_STAGE}(,{_STAGE})*", "write pod counts or percentages, such as '1,25%,100%'")
    soak: str | None = _form(r"0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+", "write a duration, such as 5m or 1h30m")
    max_step: str | None = _form(r"none|[0-9]{1,4}(\.[0-9]{1,3})? *%", "write a percentage, such as 25%, or none")
    window: str | None = _form(
        r"always|((?i:mon|tue|wed|thu|fri|sat|sun|[-,])+ +)?[0-2]?[0-9]:[0-5][0-9]-[0-2]?[0-9]:[0-5][0-9] +[\w/+-]+",
        "write hours and a time zone, such as 'Mon-Fri 09:00-17:00 Europe/Berlin'",
    )
    gates: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$")]] | None = Field(None, max_length=8)
    """Names from --gates-file."""


Lockable = Literal["mode", "risk", "limits", "hpa", "stages", "soak", "maxStep", "window", "gates", "rollout"]


class SizingPolicySpec(_Typed):
    priority: int = 0
    """Of the policies that select a workload the highest wins, whole. A tie goes to the first by name."""
    namespace_selector: LabelSelector | None = None
    workload_selector: LabelSelector | None = None
    """For the labels of the workload itself, not those of its pods."""
    kinds: list[Annotated[str, Field(pattern="^[A-Z][A-Za-z0-9]{0,62}$")]] | None = Field(
        None, min_length=1, max_length=20
    )
    """By default all, except Jobs that run once."""
    mode: Literal["Recommend", "Apply", "Ignore"] = "Recommend"
    risk: Literal["Careful", "Balanced", "Lean"] | None = None
    limits: Literal["Auto", "Keep", "Proportional"] | None = None
    hpa: Literal["Hold", "Warn", "Convert"] | None = None
    container_policies: list[PolicyForContainer] | None = Field(
        None,
        max_length=50,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["containerName"]},
    )
    """As in a standard VPA."""
    rollout: RolloutSettings | None = None
    """How each workload's pods are changed."""
    locked: list[Lockable] | None = Field(None, max_length=10)
    """What the label or an annotation on a namespace or a workload may not override."""


class Saved(ApiModel):
    cpu: str
    memory: str


class SizingPolicyStatus(ApiModel):
    observed_generation: int | None = None
    conditions: list[Condition] | None = None
    matched: int | None = None
    """The workloads that it selects, with the shadowed ones."""
    on_target: int | None = None
    held: int | None = None
    """Those that something keeps off their target."""
    shadowed: int | None = None
    """Those that another policy wins."""
    saved: Saved | None = None
    """How much less its workloads request than their templates. Renewed only when that has moved by a tenth."""
    rollout: str | None = None
    """How many workloads have had their turn, out of all that a change is for."""
    way_back: bool | None = None
    """Whether an earlier revision has come through, to which an undo would return."""
    counted_at: Timestamp | None = None
    scope: str | None = None
    """Set where the podfit that reports here sees only a part of the cluster."""


class SizingPolicy(ApiModel):
    """Says how podfit sizes the workloads that it selects."""

    spec: SizingPolicySpec
    status: SizingPolicyStatus | None = None


class Policy(NamedTuple):
    """What podfit keeps of one. Any object can be read this far, so that a bad one never looks deleted."""

    version: str
    status: Json
    name: str
    spec: str
    """As JSON with sorted keys."""
    uid: str = ""
    generation: int = 0
    created: int = 0
    paused: bool = False
    undone: bool = False
    """`podfit undo` names the generation, so the next edit ends it."""
    resumed: str = ""
    """A new value lifts a stop."""


def what_is_asked(policy: Policy | None) -> tuple[object, ...] | None:
    """All but what a write of the status changes."""
    return policy and policy[Policy._fields.index("name") :]


def summarize_policy(raw: Json) -> Policy:
    metadata = raw["metadata"]
    annotations, generation = metadata.get("annotations") or {}, metadata.get("generation", 0)
    return Policy(
        version=metadata.get("resourceVersion", ""),
        status=object_at(raw, "status"),
        name=metadata["name"],
        spec=json.dumps(raw.get("spec"), sort_keys=True, separators=(",", ":"), default=str),
        uid=metadata.get("uid", ""),
        generation=generation,
        created=parse_time(metadata.get("creationTimestamp")),
        paused=says_paused(annotations),
        undone=annotations.get(keys.UNDONE) == str(generation),
        resumed=annotations.get(keys.SYNC_REQUESTED, ""),
    )
