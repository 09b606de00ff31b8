"""How payloads are stored in Temporal: readable JSON, compressed only when it is large."""

import zlib
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import PydanticJSONPlainPayloadConverter
from temporalio.converter import (
    BinaryNullPayloadConverter,
    CompositePayloadConverter,
    DataConverter,
    EncodingPayloadConverter,
    JSONProtoPayloadConverter,
)

_COMPRESS_FROM_BYTES = 32 * 1024

# The SDK makes a converter for each workflow run. With a JSON converter of its own, each run would
# build pydantic's schemas again, which costs more than the rest of a pass.
_JSON = PydanticJSONPlainPayloadConverter()


class _CompressedJson(EncodingPayloadConverter):
    """Replicas are nearly alike, so the pages of a large workload shrink to a fraction."""

    @property
    def encoding(self) -> str:
        return "binary/json-zlib"

    def to_payload(self, value: Any) -> Payload | None:
        plain = _JSON.to_payload(value)
        if plain is None or len(plain.data) < _COMPRESS_FROM_BYTES:
            return plain
        return Payload(metadata={"encoding": self.encoding.encode()}, data=zlib.compress(plain.data, 1))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return _JSON.from_payload(Payload(data=zlib.decompress(payload.data)), type_hint)


class _Converter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), JSONProtoPayloadConverter(), _CompressedJson(), _JSON)


DATA_CONVERTER = DataConverter(payload_converter_class=_Converter)
