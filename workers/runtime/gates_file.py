"""Reads `--gates-file`."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from string import Template
from typing import Annotated, Self

import yaml
from pydantic import (
    ConfigDict,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from podfit.api.base import ApiModel, describe_invalid
from podfit.errors import PodfitError
from podfit.rules.model.gates import NAME, Gate

_MOST_BYTES = 256 * 1024
_DEEPEST = 8
_PLACEHOLDERS = ("namespace", "workload", "pods", "window")
# A string, a comment, or else a character that is neither ASCII nor a letter, which MetricsQL allows in names.
_QUOTED_OR_ODD = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`[^`]*`?|#.*|([^\w\x00-\x7f])""")


class _Gate(ApiModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    max: float | None = None
    tolerance: float = Gate._field_defaults["tolerance"]
    ignore_below: float = 0

    @field_validator("query")
    @classmethod
    def _has_no_typography(cls, query: str) -> str:
        """A query that was copied from a page or a chat has what looks like a space, a quote or a minus."""

        def plain(found: re.Match[str]) -> str:
            if not (odd := found[1]):
                return found[0]
            if odd.isspace() or unicodedata.category(odd) == "Cf":
                return " " * odd.isspace()
            name = unicodedata.name(odd, "unnamed").lower()
            raise ValueError(f"it has {odd} (U+{ord(odd):04X}, {name}) outside a string; type it in ASCII")

        return _QUOTED_OR_ODD.sub(plain, query)

    @field_validator("query")
    @classmethod
    def _has_known_placeholders(cls, query: str) -> str:
        if unknown := next((each for each in Template(query).get_identifiers() if each not in _PLACEHOLDERS), None):
            raise ValueError(f"${unknown} is not one of ${', $'.join(_PLACEHOLDERS)}; write $$ for a dollar sign")
        return query

    @field_validator("tolerance", mode="before")
    @classmethod
    def _is_a_percentage(cls, value: object) -> float:
        if not isinstance(value, str) or not (found := re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]+)?)\s*%\s*", value)):
            raise ValueError("write a percentage, such as 20%")
        return float(found[1]) / 100

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.max is None and "pods" not in Template(self.query).get_identifiers():
            raise ValueError("it needs a max, since without $pods its query cannot compare pods")
        return self


def read_gates_file(path: Path) -> tuple[Gate, ...]:
    try:
        with path.open("rb") as file:
            return parse_gates(file.read(_MOST_BYTES + 1), path)
    except OSError as error:
        raise PodfitError(f"--gates-file {path}: {error.strerror}") from error


def parse_gates(content: bytes, path: Path) -> tuple[Gate, ...]:
    try:
        if len(content) > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES // 1024} KiB")
        _refuse_excess(content)
        _refuse_repeats(yaml.compose(content, yaml.SafeLoader))
        gates = TypeAdapter(dict[str, _Gate]).validate_python(yaml.safe_load(content) or {})
        if odd := next((name for name in gates if not re.fullmatch(NAME, name)), None):
            raise ValueError(f"{odd[:70]!r} is not a name of letters, digits, dashes, underscores and dots")
    except ValidationError as error:
        raise PodfitError(f"--gates-file {path}: {describe_invalid(error)}") from error
    except (ValueError, yaml.YAMLError) as error:
        raise PodfitError(f"--gates-file {path}: {' '.join(str(error).split())}") from error
    return tuple(Gate(name, each.query, each.max, each.tolerance, each.ignore_below) for name, each in gates.items())


def _refuse_excess(content: bytes) -> None:
    """Aliases of aliases can multiply a small file without bound."""
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("it has a YAML alias; write each gate out")
        if depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} levels deep")


def _refuse_repeats(document: yaml.Node | None) -> None:
    """YAML would keep the last of two keys in silence."""
    gates = document.value if isinstance(document, yaml.MappingNode) else []
    for pairs in (gates, *(fields.value for _, fields in gates if isinstance(fields, yaml.MappingNode))):
        names = Counter(key.value for key, _ in pairs if isinstance(key, yaml.ScalarNode))
        if repeated := next((name for name, count in names.items() if count > 1), None):
            raise ValueError(f"it has {repeated[:70]} twice")
