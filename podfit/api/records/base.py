"""What both records share. Times are seconds since the epoch."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, PlainValidator

from podfit.api.base import ApiModel
from podfit.api.size import SIDES, Size

VERSION = 2
MOST_CONTAINERS = 100
"""Of one VPA's pods. It bounds both records."""

# Anyone who can edit the object can edit these, and a flag can put an end as far off as it likes.
Whole = Annotated[int, Field(ge=0), AfterValidator(lambda value: min(value, 2**35))]
Moment = Annotated[float, Field(ge=0, lt=2**36, allow_inf_nan=False)]


def _read_size(value: object) -> Size:
    if isinstance(value, Size):
        return value
    try:
        return Size.of(*(value.get(side) for side in SIDES))  # type: ignore[attr-defined]
    except (AttributeError, TypeError) as error:
        raise ValueError("it is not a container's resources") from error


StoredSize = Annotated[Size, PlainValidator(_read_size), PlainSerializer(Size.to_resources)]
StoredSizes = dict[str, StoredSize]


class Part(ApiModel):
    def but(self, **changes: object) -> Self:
        same = all(getattr(self, name) == value for name, value in changes.items())
        return self if same else self.model_copy(update=changes)


class Record(Part):
    v: Literal[2] = 2

    def encode(self) -> str:
        fields = self.model_dump_json(exclude_defaults=True)[1:-1]
        return f'{{"v":{self.v}{"," if fields else ""}{fields}}}'


class _Versioned(BaseModel):
    v: int = 1


def version_of(text: str) -> int:
    """Raises ValidationError for a record that is garbled."""
    return _Versioned.model_validate_json(text).v
