"""Reads and writes the sandbox's etcd, past the API server."""

from base64 import b64decode, b64encode

import aiohttp

from benchmarks.rig import Rig
from podfit.api.base import Json

# etcd takes 128 operations and 1.5 MiB in one transaction.
_AT_ONCE = 100


async def read_stored(rig: Rig, prefix: bytes) -> dict[bytes, bytes]:
    found = await _call(rig, "range", {"key": _text(prefix), "range_end": _text(prefix + b"\xff")})
    return {b64decode(each["key"]): b64decode(each["value"]) for each in found["kvs"]}


async def store(rig: Rig, values: dict[bytes, bytes]) -> None:
    puts = [{"requestPut": {"key": _text(key), "value": _text(value)}} for key, value in values.items()]
    for first in range(0, len(puts), _AT_ONCE):
        await _call(rig, "txn", {"success": puts[first : first + _AT_ONCE]})


def replaced(value: bytes, changes: dict[str, str]) -> bytes:
    """Each replacement must be as long as what it replaces, so that a protobuf stays valid."""
    for old, new in changes.items():
        value = value.replace(old.encode(), new.encode())
    return value


def _text(value: bytes) -> str:
    return b64encode(value).decode()


async def _call(rig: Rig, method: str, body: Json) -> Json:
    url = f"{rig.sandbox.etcd.url}/v3/kv/{method}"
    async with aiohttp.request("POST", url, json=body, raise_for_status=True) as response:
        reply: Json = await response.json()
        return reply
