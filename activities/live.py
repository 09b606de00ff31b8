"""Reads from the API server into a ClusterState that lasts for one step, so the bridge's rules run on it."""

import re

from podfit.api.base import Json
from podfit.api.kinds import POD, Kind
from podfit.api.meta import is_object_name
from podfit.api.pod import Pod
from podfit.cache.cluster import ClusterState
from podfit.kube.client import FROM_CACHE, MERGE, KubeClient
from podfit.kube.errors import Refused
from podfit.kube.informers import Informers


class LiveView:
    def __init__(self, kube: KubeClient, informers: Informers) -> None:
        self._kube = kube
        self._informers = informers
        self.state = ClusterState()
        for kind in filter(informers.serves, informers.state.workloads):
            self.state.add_workload_kind(kind)

    async def read(self, kind: Kind, namespace: str, name: str) -> Json | None:
        raw = await self._kube.find(kind, namespace, name) if is_object_name(name) else None
        if raw:
            self.state.store(kind).add(raw)
        return raw

    async def read_pods(self, namespace: str, *, labels: str = "", fields: str = "", few: bool) -> list[Pod]:
        """If a list of a `few` lags, the bridge sees that the work is undone."""
        scope = self._informers.scope
        query = {"labelSelector": ",".join(filter(None, (labels, scope.label_selector))), "fieldSelector": fields}
        return [
            self.state.pods.add(raw)
            async for page in self._kube.pages(POD, namespace, {**query, **FROM_CACHE} if few else query)
            for raw in page.get("items") or ()
            if scope.covers(raw["metadata"]["namespace"])
        ]

    def borrow(self, kind: Kind, namespace: str, name: str) -> bool:
        """Takes an object from the worker's watches, unless it is here already. False if neither has it."""
        store = self.state.store(kind)
        if store.get(namespace, name) is None:
            store.put((namespace, name), self._informers.state.store(kind).get(namespace, name))
        return store.get(namespace, name) is not None

    async def patch(self, kind: Kind, namespace: str, name: str, body: Json, subresource: str = "") -> None:
        """Guarded by the version that is here, which the answer then replaces."""
        store = self.state.store(kind)
        stored = store.get(namespace, name)
        assert stored is not None, "a patch is planned from a stored object"
        metadata = body.get("metadata", {}) | {"resourceVersion": stored.version}
        # An older CRD would drop a field in silence, and a list entry that lost its key is added again and again.
        path = kind.path(namespace, name, subresource) + "?fieldValidation=Strict"
        try:
            self._keep(kind, await self._kube.write("PATCH", path, body | {"metadata": metadata}, MERGE))
        except Refused as error:
            # The server's own message quotes the whole object first.
            if dropped := re.search(r'strict decoding error: unknown field "([^"]+)"', str(error)):
                remedy = "update it with `podfit crds | kubectl apply -f -`"
                raise Refused(f"the CRD {kind.full_name} has no field {dropped[1]}; {remedy}") from error
            raise

    async def create(self, kind: Kind, namespace: str, body: Json) -> None:
        self._keep(kind, await self._kube.create(kind, namespace, body))

    def _keep(self, kind: Kind, answer: Json) -> None:
        if not self._kube.dry_run:
            self.state.store(kind).add(answer)
