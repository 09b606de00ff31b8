"""The node's copy of every pod, kept by list and watch."""

import asyncio
from collections.abc import Callable

from podfit.api.base import Json
from podfit.api.kinds import POD
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError

Key = tuple[str, str]
"""A namespace and a name."""

_RETRY_SECONDS = 0.25
_WATCH_SECONDS = 300


class PodCache:
    """Independent of the bridge's cache on purpose: a fault there must not also blind the node."""

    def __init__(self, kube: KubeClient, on_change: Callable[[Key], None]) -> None:
        self._kube = kube
        self._on_change = on_change
        self.pods: dict[Key, Json] = {}

    async def follow(self) -> None:
        while True:
            try:
                version = await self._list()
                while True:
                    version = await self._watch(version)
            except KubeError:
                await asyncio.sleep(_RETRY_SECONDS)

    def refresh(self, pod: Json) -> None:
        """Takes the reply to a write, which may arrive after the pod's deletion."""
        if _key(pod) in self.pods:
            self._store(pod)

    async def _list(self) -> str:
        gone = set(self.pods)
        async for page in self._kube.pages(POD):
            for pod in page["items"]:
                gone.discard(_key(pod))
                self._store(pod)
        for key in gone:
            self._remove(key)
        return str(page["metadata"]["resourceVersion"])

    async def _watch(self, version: str) -> str:
        query = {"resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
        async for event in self._kube.watch(POD, "", query, silence=_WATCH_SECONDS + 10):
            pod = event["object"]
            version = pod["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._remove(_key(pod))
            elif event["type"] != "BOOKMARK":
                self._store(pod)
        return version

    def _store(self, pod: Json) -> None:
        key = _key(pod)
        if key not in self.pods or _revision(pod) > _revision(self.pods[key]):
            pod["metadata"].pop("managedFields", None)
            self.pods[key] = pod
            self._on_change(key)

    def _remove(self, key: Key) -> None:
        self.pods.pop(key, None)
        self._on_change(key)


def _key(pod: Json) -> Key:
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


def _revision(pod: Json) -> int:
    """Resource versions are opaque in general, but the sandbox's are etcd revisions."""
    return int(pod["metadata"]["resourceVersion"])
