"""How payloads are stored in Temporal: readable JSON with a format version, compressed only when it is large."""

import zlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    BinaryNullPayloadConverter,
    CompositePayloadConverter,
    DataConverter,
    EncodingPayloadConverter,
    JSONProtoPayloadConverter,
)
from temporalio.exceptions import ApplicationError

from podfit.api.base import describe_invalid

FORMAT_KEY = "podfit-format"
FORMAT = 2
"""Raise it when a field or a default changes its meaning, or when a new field must not be ignored.

Format 1 had no such key, and wrote NamedTuples as arrays. Reading it takes their fields in the order that they had.
"""

UNREADABLE = "UnreadablePayload"
"""The type of the failure when a payload cannot be read."""

_COMPRESS_FROM_BYTES = 32 * 1024
_SCALARS = frozenset({str, int, float, bool, type(None)})
_REQUIRED = object()
# What pydantic calls a name that a NamedTuple lacks, by its version.
_UNKNOWN_NAME = ("extra_forbidden", "unexpected_keyword_argument")


class _Json(EncodingPayloadConverter):
    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        encoding, data = self.encoding, encode(value)
        if len(data) >= _COMPRESS_FROM_BYTES:
            encoding, data = _CompressedJson().encoding, zlib.compress(data, 1)
        return Payload(metadata={"encoding": encoding.encode(), FORMAT_KEY: b"%d" % FORMAT}, data=data)

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        if (written := int(payload.metadata.get(FORMAT_KEY, b"1"))) > FORMAT:
            raise ValueError(f"a newer podfit wrote this payload in format {written}; this one reads up to {FORMAT}")
        return decode(self._text(payload), type_hint)

    def _text(self, payload: Payload) -> bytes:
        return payload.data


class _CompressedJson(_Json):
    """Replicas are nearly alike, so the pages of a large workload shrink to a fraction."""

    @property
    def encoding(self) -> str:
        return "binary/json-zlib"

    def _text(self, payload: Payload) -> bytes:
        return zlib.decompress(payload.data)


class _Converter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), JSONProtoPayloadConverter(), _Json(), _CompressedJson())

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        try:
            return super().from_payloads(payloads, type_hints)
        except Exception as error:
            # Any other error would leave the run open and stuck. This one ends it, and the next signal starts afresh.
            raise ApplicationError(describe_unreadable(error), type=UNREADABLE) from None


def encode(value: object) -> bytes:
    """JSON in which every field has its name: pydantic alone would write a NamedTuple as an array.

    A NamedTuple's defaults are left out, which makes them part of the format.
    """
    # Not orjson: an absurd size is an integer beyond 64 bits.
    return to_json(_named(value))


def decode(data: bytes, type_hint: Any) -> Any:
    """Takes a NamedTuple as an array too. Ignores names that it does not know, so that a release can add fields."""
    adapter = _adapter(type_hint or Any)
    try:
        return adapter.validate_json(data)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)
        if any(each["type"] not in _UNKNOWN_NAME for each in problems):
            raise
    document = from_json(data)
    for problem in problems:
        *path, name = problem["loc"]
        holder = document
        for part in path:
            holder = holder[part]
        del holder[name]
    return adapter.validate_json(to_json(document))


def _named(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if hasattr(value, "_fields"):
        items, defaults = zip(value._fields, value, strict=True), value._field_defaults
        return {name: _named(item) for name, item in items if item != defaults.get(name, _REQUIRED)}
    if is_dataclass(value):
        return {each.metadata.get("alias", each.name): _named(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return [_named(item) for item in value] if isinstance(value, list | tuple | set | frozenset) else value


@cache
def _adapter(type_hint: Any) -> TypeAdapter[Any]:
    """Building one costs more than the rest of a pass."""
    return TypeAdapter(type_hint)


def check_round_trip(request: object) -> None:
    """Raises unless a step could read `request`. A NaN, or nesting at the parser's limit, is read but once."""
    decode(encode(request), type(request))


def describe_unreadable(error: Exception) -> str:
    """One short line, without the payload."""
    if isinstance(error, ValidationError):
        return describe_invalid(error)[:300]
    return (error.message if isinstance(error, ApplicationError) else str(error))[:300]


DATA_CONVERTER = DataConverter(payload_converter_class=_Converter)
