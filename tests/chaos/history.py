"""Every version of every object of one kind, in order.

It is watched in etcd, because a watch through the API server has a gap wherever that was killed.
"""

import base64
import time
from collections import defaultdict
from typing import NamedTuple

import aiohttp
import orjson

# Makes what etcd holds readable here.
API_SERVER_FLAGS = ("--storage-media-type=application/json",)


class Change(NamedTuple):
    revision: int
    at: float
    """When it was heard of, by `time.time`."""
    old: dict | None
    new: dict | None


class History:
    def __init__(self, etcd, kind):
        self._etcd = etcd
        self._folder = "/".join(filter(None, ("/registry", kind.group, kind.plural)))
        self._latest = {}
        self.revision = 0
        self.by_namespace = defaultdict(list)

    async def follow(self):
        keys = {"key": f"{self._folder}/", "range_end": f"{self._folder}0"}
        request = {name: base64.b64encode(key.encode()).decode() for name, key in keys.items()} | {"start_revision": 1}
        url, no_limit = f"{self._etcd.url}/v3/watch", aiohttp.ClientTimeout()
        async with aiohttp.request("POST", url, json={"create_request": request}, timeout=no_limit) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    result = orjson.loads(line)["result"]
                    assert not result.get("canceled"), f"the history of {self._folder} has a gap: {result}"
                    for event in result.get("events", ()):
                        self._note(event)
        raise AssertionError(f"etcd ended the watch of {self._folder}")

    def _note(self, event):
        key = base64.b64decode(event["kv"]["key"]).decode()
        new = None if event.get("type") == "DELETE" else orjson.loads(base64.b64decode(event["kv"]["value"]))
        self.revision = int(event["kv"]["mod_revision"])
        change = Change(self.revision, time.time(), self._latest.pop(key, None), new)
        self.by_namespace[key.split("/")[-2]].append(change)
        if new:
            new["metadata"].pop("managedFields", None)
            self._latest[key] = new
