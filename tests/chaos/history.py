"""Every version of every pod, in order.

It is watched in etcd, because a watch through the API server has a gap wherever that was killed.
"""

import base64
from collections import defaultdict
from typing import NamedTuple

import aiohttp
import orjson

# Makes what etcd holds readable here.
API_SERVER_FLAGS = ("--storage-media-type=application/json",)
_FIRST_KEY, _PAST_LAST_KEY = b"/registry/pods/", b"/registry/pods0"


class PodChange(NamedTuple):
    revision: int
    old: dict | None
    new: dict | None


class PodHistory:
    def __init__(self, etcd):
        self._etcd = etcd
        self._latest = {}
        self.revision = 0
        self.by_namespace = defaultdict(list)

    async def follow(self):
        keys = {"key": _FIRST_KEY, "range_end": _PAST_LAST_KEY}
        request = {name: base64.b64encode(key).decode() for name, key in keys.items()} | {"start_revision": 1}
        url, no_limit = f"{self._etcd.url}/v3/watch", aiohttp.ClientTimeout()
        async with aiohttp.request("POST", url, json={"create_request": request}, timeout=no_limit) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    result = orjson.loads(line)["result"]
                    assert not result.get("canceled"), f"the history of pods has a gap: {result}"
                    for event in result.get("events", ()):
                        self._note(event)
        raise AssertionError("etcd ended the watch of pods")

    def _note(self, event):
        key = base64.b64decode(event["kv"]["key"]).decode()
        new = None if event.get("type") == "DELETE" else orjson.loads(base64.b64decode(event["kv"]["value"]))
        self.revision = int(event["kv"]["mod_revision"])
        self.by_namespace[key.split("/")[3]].append(PodChange(self.revision, self._latest.pop(key, None), new))
        if new:
            new["metadata"].pop("managedFields", None)
            self._latest[key] = new
