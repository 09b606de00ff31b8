"""Requests to the API server, with bodies kept as raw JSON so that unknown fields survive."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from typing import Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from opentelemetry import trace

from podfit.api.base import Json
from podfit.api.kinds import Kind
from podfit.kube.config import Target, find_target
from podfit.kube.decoding import decode
from podfit.kube.errors import NotFound, from_status
from podfit.kube.throttle import Throttle

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
PAGE_SIZE = 500

Body = Json | list[Json]
Query = Mapping[str, str | int | None]

# A consistent list makes an older etcd decode every pod of the namespace. One from the API server's cache
# is cheap, but may be a moment old and is not paged, so it is only for about this many objects.
FROM_CACHE: Query = {"resourceVersion": "0", "limit": None}
FEW_PODS = 100

_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_log = logging.getLogger(__name__)
_tracer = trace.get_tracer("podfit")


class KubeClient:
    """In a dry run each write is logged and dropped, and answers with an empty object."""

    def __init__(self, target: Target, throttle: Throttle, *, dry_run: bool, user_agent: str) -> None:
        # Imported late, so that a command that needs no cluster does not load the `kubernetes` package.
        from podfit.kube.transport import Transport

        self._transport = Transport(target, user_agent)
        self.throttle = throttle
        self.dry_run = dry_run
        self.target = target
        self.server = target.server
        self.default_namespace = target.namespace
        self.title = f"Cluster {target.context or self.server}"

    @classmethod
    async def connect(
        cls,
        kubeconfig: str | None = None,
        *,
        context: str | None = None,
        qps: float = 0,
        burst: int = 0,
        dry_run: bool = False,
        user_agent: str = "podfit",
    ) -> KubeClient:
        """The API server takes `user_agent` as the field manager of each write."""
        client = cls(find_target(kubeconfig, context), Throttle(qps, burst), dry_run=dry_run, user_agent=user_agent)
        await client._transport.open()
        return client

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def get(self, kind: Kind, namespace: str, name: str, subresource: str = "") -> Json:
        return await self.request("GET", kind.path(namespace, _segment(name), subresource))

    async def find(self, kind: Kind, namespace: str, name: str, subresource: str = "") -> Json | None:
        try:
            return await self.get(kind, namespace, name, subresource)
        except NotFound:
            return None

    async def pages(self, kind: Kind, namespace: str = "", query: Query | None = None) -> AsyncIterator[Json]:
        query = {"limit": PAGE_SIZE, **(query or {})}
        yield (page := await self.request("GET", kind.path(namespace), query=query))
        while token := page["metadata"].get("continue"):
            yield (page := await self.request("GET", kind.path(namespace), query={**query, "continue": token}))

    async def list_all(self, kind: Kind, namespace: str = "", selector: str | None = None) -> list[Json]:
        pages = self.pages(kind, namespace, {"labelSelector": selector})
        return [item async for page in pages for item in page.get("items") or ()]

    async def create(self, kind: Kind, namespace: str, body: Json) -> Json:
        typed = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        return await self.write("POST", kind.path(namespace), typed)

    async def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        body: Body,
        subresource: str = "",
        patch_type: str = MERGE,
    ) -> Json:
        return await self.write("PATCH", kind.path(namespace, _segment(name), subresource), body, patch_type)

    async def delete(self, kind: Kind, namespace: str, name: str, options: Json | None = None) -> None:
        await self.write("DELETE", kind.path(namespace, _segment(name)), options or {})

    async def write(self, method: str, path: str, body: Body, content_type: str = "application/json") -> Json:
        if self.dry_run:
            _log.info("dry run: would %s %s %s", method, path, orjson.dumps(body).decode())
            return {"metadata": {}}
        return await self.request(method, path, body=body, content_type=content_type)

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Body | None = None,
        content_type: str = "application/json",
    ) -> Json:
        """Sends a request even in a dry run. Anything that changes the cluster goes through `write`."""
        await self.throttle.wait()
        with _span(method, path) as span, self._transport.network_errors():
            response = await self._transport.send(method, _address(path, query), body, content_type, _REQUEST_TIMEOUT)
            span.set_attribute("http.response.status_code", response.status)
            return await _decode(response)

    async def fetch(self, path: str) -> tuple[int, bytes]:
        """The status and the body of whatever the API server passes on."""
        with self._transport.network_errors():
            response = await self._transport.send("GET", path, None, "application/json", _REQUEST_TIMEOUT)
            return response.status, await response.read()

    async def watch(self, kind: Kind, namespace: str, query: Query, *, silence: float) -> AsyncIterator[Json]:
        """Yields events until the server ends the watch, and fails after `silence` seconds with no byte."""
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=silence)
        with self._transport.network_errors():
            address = _address(kind.path(namespace), {**query, "watch": "true", "allowWatchBookmarks": "true"})
            response = await self._transport.send("GET", address, None, "application/json", timeout)
            try:
                if response.status != 200:
                    await _decode(response)
                rest = b""
                async for chunk in response.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for event in map(decode, filter(None, lines)):
                        if event["type"] == "ERROR":
                            raise from_status(event["object"].get("code", 500), event["object"])
                        yield event
            finally:
                response.close()


def _address(path: str, query: Query | None) -> str:
    parameters = urlencode({key: value for key, value in (query or {}).items() if value})
    return f"{path}?{parameters}" if parameters else path


@contextmanager
def _span(method: str, path: str) -> Iterator[trace.Span]:
    """Requests outside any trace, such as list calls and Lease renewals, would each start a useless one."""
    if not trace.get_current_span().is_recording():
        yield trace.INVALID_SPAN
        return
    attributes = {"http.request.method": method, "url.path": path}
    with _tracer.start_as_current_span(method, kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
        yield span


def _segment(name: str) -> str:
    """Names come from users' objects, and must not reach another path."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise NotFound(f"{name!r} is not an object name", code=404)
    return quote(name, safe="")


async def _decode(response: aiohttp.ClientResponse) -> Json:
    content = await response.read()
    if response.status < 300:
        return decode(content)
    try:
        status = orjson.loads(content)
    except orjson.JSONDecodeError:
        status = None
    if not isinstance(status, dict):
        status = {"message": content[:200].decode(errors="replace")}
    error = from_status(response.status, status)
    if (seconds := response.headers.get("Retry-After", "")).isdigit():
        error.details.setdefault("retryAfterSeconds", int(seconds))
    raise error
