"""What the object models share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from podfit.api.quantity import Quantity

Json = dict[str, Any]
ResourceList = dict[str, Quantity]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class ApiModel(BaseModel):
    """A typed reading of an object. Writes are patches, so fields not modelled here are left alone."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_alias=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class TargetRef(ApiModel):
    """A workload in the same namespace."""

    kind: str
    name: str
    api_version: str | None = None

    @property
    def group(self) -> str | None:
        """None when the reference leaves the API group open."""
        return group_of(self.api_version) if self.api_version else None


class Condition(ApiModel):
    type: str
    status: str
    reason: str | None = None
    message: str | None = None
    last_transition_time: Timestamp | None = None


def object_at(raw: Any, *path: str) -> Json:
    """Empty unless there is one. A custom kind, or a CRD that validates nothing, can hold anything."""
    for name in path:
        raw = raw.get(name) if isinstance(raw, dict) else None
    return raw if isinstance(raw, dict) else {}


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def describe_invalid(error: ValidationError) -> str:
    """The first bad field and what is wrong with it, in one line."""
    first = error.errors()[0]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    cause = first["msg"].removeprefix("Value error, ")
    return f"{path.lstrip('.')}: {cause}" if path else cause
