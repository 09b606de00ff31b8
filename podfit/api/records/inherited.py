"""`podfit.dev/inherited`: what a VPA takes from a policy, its workload and its namespace.

`translate` lays the VPA's own fields over it, so the planner, the webhook and the recommender read no policy.
"""

from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import Field, ValidationError

from podfit.api import annotations as keys
from podfit.api.base import describe_invalid
from podfit.api.records.base import Part, Whole
from podfit.api.size import RESOURCES
from podfit.api.standard_vpa import ContainerPolicy, UpdateMode


class Choice(StrEnum):
    RECOMMEND = "recommend"
    APPLY = "apply"
    OFF = "off"


# YAML reads an unquoted `off` as false, and some tools then quote that.
_SPELLINGS = {str(each): each for each in Choice} | {"false": Choice.OFF, "ignore": Choice.OFF}


def read_choice(label: str) -> Choice | None:
    return _SPELLINGS.get(label.lower())


class Setting(NamedTuple):
    value: str
    source: str
    """Such as `namespace shop`."""


class FromPolicy(Part):
    """One revision of a policy, in the words of the label and the annotations."""

    name: str
    revision: str = ""
    settings: dict[str, str] = Field(default_factory=dict)
    container_policies: list[ContainerPolicy] = Field(default_factory=list)
    locked: list[str] = Field(default_factory=list)

    @property
    def title(self) -> str:
        return f"sizingpolicy/{self.name}"


class Inherited(Part):
    v: Literal[1] = 1
    policy: FromPolicy | None = None
    turn_at: Whole = 0
    """When the policy's rollout gave it this revision."""
    waits: bool = False
    """Its turn has yet to come, and until then it only recommends."""
    overrides: dict[str, Setting] = Field(default_factory=dict)
    """The label and the annotations of its workload and its namespace, locked or not."""
    defaults: dict[str, str] = Field(default_factory=dict)
    """For a VPA that a person wrote, what a generated one would have."""

    @property
    def settings(self) -> dict[str, Setting]:
        """By the key of the label or the annotation."""
        found = {key: Setting(value=value, source="podfit's default") for key, value in self.defaults.items()}
        if policy := self.policy:
            found |= {key: Setting(value=value, source=policy.title) for key, value in policy.settings.items()}
        found |= {key: each for key, each in self.overrides.items() if not (policy and key in policy.locked)}
        if self.waits and policy and keys.MODE in found and read_choice(found[keys.MODE].value) is Choice.APPLY:
            found[keys.MODE] = Setting(value=Choice.RECOMMEND, source=f"{policy.title}, until its turn")
        return found

    @property
    def overruled(self) -> list[str]:
        """About the overrides that would have made a difference, but for a lock."""
        policy = self.policy
        return [
            f"{key}={each.value[:40]} on {each.source} has no effect, because {policy.title} locks that"
            for key, each in self.overrides.items()
            if policy and key in policy.locked and each.value.lower() != policy.settings.get(key, "").lower()
            if key != keys.MODE or read_choice(each.value) != read_choice(policy.settings[key])
        ]

    @property
    def choice(self) -> Choice | None:
        """None for a label that is misspelt."""
        mode = self.settings.get(keys.MODE)
        return read_choice(mode.value) if mode else Choice.OFF

    @property
    def update_mode(self) -> UpdateMode | None:
        """For a person's VPA that states none. The label `recommend` alone does not stop one that acts."""
        if self.choice is Choice.APPLY:
            return "InPlace"
        return "Off" if self.policy else None

    @property
    def container_policies(self) -> list[ContainerPolicy]:
        return self.policy.container_policies if self.policy else []

    def encode(self) -> str:
        fields = self.model_dump_json(exclude_defaults=True)[1:-1]
        return f'{{"v":{self.v}{"," if fields else ""}{fields}}}'


NOTHING = Inherited()


@lru_cache(maxsize=4096)
def read_inherited(text: str) -> Inherited:
    try:
        return Inherited.model_validate_json(text) if text else NOTHING
    except ValidationError as error:
        cause = describe_invalid(error)
        raise ValueError(f"annotation {keys.INHERITED}: this podfit cannot read it ({cause})") from error


def overlaid(inherited: list[ContainerPolicy], own: dict[str, ContainerPolicy]) -> dict[str, ContainerPolicy]:
    """By name. For each container, the fields that the VPA's entry states over those of the policy's."""
    if not inherited:
        return own
    under, blank = {each.container_name: each for each in inherited}, ContainerPolicy()
    return {
        name: _overlaid(under.get(name) or under.get("*", blank), own.get(name) or own.get("*", blank))
        for name in under | own
    }


def _overlaid(under: ContainerPolicy, own: ContainerPolicy) -> ContainerPolicy:
    stated = {name: value for name, value in own if value is not None}
    least, most = ((under.min_allowed or {}) | (own.min_allowed or {}), dict(under.max_allowed or {}))
    # A maximum beats a minimum, but not one that the VPA states.
    for resource in (each for each in RESOURCES if each in most and each in (own.min_allowed or {})):
        most[resource] = max(most[resource], least[resource])
    return under.model_copy(update=stated | {"min_allowed": least, "max_allowed": most | (own.max_allowed or {})})
