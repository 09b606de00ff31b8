"""A proxy in front of the sandbox's API server that records requests and spoils the chosen ones."""

import asyncio
import ssl
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self, Unpack

import aiohttp
from aiohttp import web
from yarl import URL

from podfit.local.process import LOOPBACK
from sandbox.sandbox import Sandbox
from tests.harness.proxy_rules import Delay, Failure, Gate, LostReply, Match, Request, Rule, Stall

_REQUEST_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")
_RESPONSE_HEADERS = ("Content-Type", "Retry-After")


class FaultProxy:
    """An async context manager. Rules apply in the order added, until one of them answers the request."""

    url: str
    kubeconfig: Path

    def __init__(self, sandbox: Sandbox, user: str = "podfit") -> None:
        self._sandbox = sandbox
        self._user = user
        self._rules: list[Rule] = []
        self._watches: dict[Request, web.BaseRequest] = {}
        self._stalled: set[Request] = set()
        self.requests: list[Request] = []

    async def __aenter__(self) -> Self:
        credentials = self._sandbox.credentials
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(credentials.cert_file, credentials.key_file)
        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=credentials.ca_file))
        async with AsyncExitStack() as cleanup:
            session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
            self._upstream = await cleanup.enter_async_context(session)
            server = web.Server(self._handle, handler_cancellation=True, access_log=None)
            runner = web.ServerRunner(server, shutdown_timeout=0.1)
            await runner.setup()
            cleanup.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, LOOPBACK, 0, ssl_context=serving).start()
            self._cleanup = cleanup.pop_all()
        self.url = f"https://{LOOPBACK}:{runner.addresses[0][1]}"
        self.kubeconfig = credentials.kubeconfig(self.url, credentials.tokens[self._user])
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cut_watches()
        await self._cleanup.aclose()

    def fail(self, code: int, *, message: str = "", retry_after: int | None = None, **match: Unpack[Match]) -> Rule:
        """Answers with a Kubernetes Status instead of forwarding."""
        return self._add(Rule(Failure(code, message, retry_after), **match))

    def lose_reply(self, **match: Unpack[Match]) -> Rule:
        """Forwards, then drops the connection."""
        return self._add(Rule(LostReply(), **match))

    def delay(self, seconds: float, **match: Unpack[Match]) -> Rule:
        return self._add(Rule(Delay(seconds), **match))

    def gate(self, **match: Unpack[Match]) -> Rule:
        """Holds requests until `release()`. One whose client has gone by then is never forwarded."""
        return self._add(Rule(Gate(), **match))

    def stall_new_watches(self, **match: Unpack[Match]) -> Rule:
        return self._add(Rule(Stall(), **match))

    def stall_watches(self, path: str = "") -> int:
        """Makes the open watches silent for good, without closing them. Returns how many there were."""
        watches = [request for request in self._watches if request.has_path(path)]
        self._stalled.update(watches)
        return len(watches)

    def cut_watches(self, path: str = "") -> int:
        connections = [incoming for request, incoming in self._watches.items() if request.has_path(path)]
        for incoming in connections:
            _drop(incoming)
        return len(connections)

    def clear(self) -> None:
        """Releases every rule."""
        for rule in self._rules:
            rule.release()
        self._rules = []

    def seen(self, method: str | None = None, path: str = "") -> list[Request]:
        return [r for r in self.requests if method in (None, r.method) and r.has_path(path)]

    def _add(self, rule: Rule) -> Rule:
        self._rules.append(rule)
        return rule

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        request = Request(incoming.method, incoming.path, dict(incoming.query), await incoming.content.read())
        self.requests.append(request)
        for rule in tuple(self._rules):
            if not rule.claims(request):
                continue
            match rule.fault:
                case Failure(code, _, retry_after) as failure:
                    request.code = code
                    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
                    return web.json_response(failure.status(request), status=code, headers=headers)
                case LostReply():
                    return await self._forward(incoming, request, lose_reply=True)
                case Delay(seconds):
                    await asyncio.sleep(seconds)
                case Gate():
                    await rule.released.wait()
                case Stall():
                    self._stalled.add(request)
        return await self._forward(incoming, request, lose_reply=False)

    async def _forward(self, incoming: web.BaseRequest, request: Request, *, lose_reply: bool) -> web.StreamResponse:
        url = URL(self._sandbox.api_server.url + incoming.raw_path, encoded=True)
        headers = {name: incoming.headers[name] for name in _REQUEST_HEADERS if name in incoming.headers}
        try:
            async with self._upstream.request(request.method, url, headers=headers, data=request.body) as reply:
                request.code = reply.status
                headers = {name: reply.headers[name] for name in _RESPONSE_HEADERS if name in reply.headers}
                if lose_reply:
                    return _drop(incoming)
                if request.is_watch and reply.ok:
                    return await self._relay(incoming, request, reply, web.StreamResponse(headers=headers))
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
        except (aiohttp.ClientError, ConnectionError):
            return _drop(incoming)

    async def _relay(
        self,
        incoming: web.BaseRequest,
        request: Request,
        reply: aiohttp.ClientResponse,
        out: web.StreamResponse,
    ) -> web.StreamResponse:
        self._watches[request] = incoming
        try:
            await out.prepare(incoming)
            async for chunk in reply.content.iter_any():
                if request in self._stalled:
                    break
                await out.write(chunk)
            if request in self._stalled:
                reply.close()
                await asyncio.Event().wait()  # Until the client gives up, which cancels this handler.
            return out
        finally:
            del self._watches[request]
            self._stalled.discard(request)


def _drop(incoming: web.BaseRequest) -> web.Response:
    if incoming.transport:
        incoming.transport.abort()
    return web.Response(status=502)
