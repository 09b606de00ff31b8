"""Serves `metrics.k8s.io` as metrics-server does, behind a real APIService."""

import asyncio
import ssl
from collections.abc import Callable
from typing import Self

import orjson
from aiohttp import web

from podfit.api.base import Json
from podfit.api.kinds import POD_METRICS, SERVICE, Kind, discovery_path
from podfit.api.selector import selects
from podfit.kube.client import KubeClient
from podfit.local.process import LOOPBACK
from sandbox.credentials import Credentials

API_SERVICE = Kind("apiregistration.k8s.io", "v1", "apiservices", "APIService", namespaced=False)
_NAME = f"{POD_METRICS.version}.{POD_METRICS.group}"


class MetricsServer:
    """An async context manager. `measure` gives a namespace's PodMetrics, or for an empty one all."""

    def __init__(self, kube: KubeClient, credentials: Credentials, measure: Callable[[str], list[Json]]) -> None:
        self._kube, self._credentials, self._measure = kube, credentials, measure
        self.failing: set[str] = set()
        """A list of one of these namespaces is answered with 503."""

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.router.add_get(discovery_path(POD_METRICS.api_version), self._discovery)
        app.router.add_get(POD_METRICS.path(), self._list)
        app.router.add_get(POD_METRICS.path("{namespace}"), self._list)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._credentials.cert_file, self._credentials.key_file)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0, ssl_context=tls).start()
        await self._register(self._runner.addresses[0][1])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _register(self, port: int) -> None:
        # Endpoints may not be on loopback, but an ExternalName may.
        service = {"metadata": {"name": "metrics-server"}, "spec": {"type": "ExternalName", "externalName": LOOPBACK}}
        await self._kube.create(SERVICE, "kube-system", service)
        spec = {
            "group": POD_METRICS.group,
            "version": POD_METRICS.version,
            "service": {"namespace": "kube-system", "name": "metrics-server", "port": port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        await self._kube.create(API_SERVICE, "", {"metadata": {"name": _NAME}, "spec": spec})
        async with asyncio.timeout(60):
            while not await self._is_available():  # noqa: ASYNC110 (there is no event to wait for)
                await asyncio.sleep(0.05)

    async def _is_available(self) -> bool:
        status = (await self._kube.get(API_SERVICE, "", _NAME)).get("status", {})
        return any(each["status"] == "True" for each in status.get("conditions", ()))

    async def _discovery(self, _: web.Request) -> web.Response:
        pods = {"name": "pods", "singularName": "", "namespaced": True, "kind": POD_METRICS.name, "verbs": ["list"]}
        listing = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": POD_METRICS.api_version}
        return web.json_response(listing | {"resources": [pods]})

    async def _list(self, request: web.Request) -> web.Response:
        namespace = request.match_info.get("namespace", "")
        if namespace in self.failing:
            return web.json_response({"kind": "Status", "code": 503, "message": "no metrics to serve"}, status=503)
        head = {"kind": f"{POD_METRICS.name}List", "apiVersion": POD_METRICS.api_version, "metadata": {}}
        items = self._measure(namespace)
        if selector := request.query.get("labelSelector"):
            items = [each for each in items if selects(selector, each["metadata"].get("labels", {}))]
        body = orjson.dumps(head | {"items": items})
        return web.Response(body=body, content_type="application/json")
