"""How payloads are stored in Temporal: readable JSON, compressed only when it is large."""

import dataclasses
import zlib
from collections.abc import Sequence

from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import PayloadCodec

_ENCODING = b"binary/zlib"
_COMPRESS_FROM_BYTES = 32 * 1024


class _CompressLarge(PayloadCodec):
    """Replicas are nearly alike, so the pages of a large workload shrink to a fraction."""

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload(metadata={"encoding": _ENCODING}, data=zlib.compress(payload.SerializeToString(), 1))
            if len(payload.data) >= _COMPRESS_FROM_BYTES
            else payload
            for payload in payloads
        ]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload.FromString(zlib.decompress(payload.data))
            if payload.metadata.get("encoding") == _ENCODING
            else payload
            for payload in payloads
        ]


DATA_CONVERTER = dataclasses.replace(pydantic_data_converter, payload_codec=_CompressLarge())
