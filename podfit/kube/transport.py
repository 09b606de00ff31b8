"""Carries a request to the API server: the proxy, TLS, the credentials and impersonation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

import aiohttp
import orjson

from podfit.kube.config import Target
from podfit.kube.credentials import Credentials, Identity, basic
from podfit.kube.errors import AccessError, TransientError
from podfit.kube.kubeconfig import User
from podfit.kube.proxies import find_proxy


class Transport:
    def __init__(self, target: Target, user_agent: str) -> None:
        self._server, self._server_name = target.server, target.cluster.tls_server_name or None
        self._credentials = Credentials(target)
        self._headers = [("Accept", "application/json"), ("User-Agent", user_agent), *_impersonation(target.user)]
        self._proxy: str | None = None
        self._proxy_headers: dict[str, str] = {}
        if proxy := find_proxy(target.server, target.cluster.proxy_url, os.environ):
            # The password is kept out of the URL, which aiohttp quotes in its errors.
            self._proxy = f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"
            if proxy.username:
                login = basic(unquote(proxy.username), unquote(proxy.password or ""))
                self._proxy_headers["Proxy-Authorization"] = login
            if target.server.startswith("http:"):  # There is no tunnel, so the proxy reads the request itself.
                self._headers += self._proxy_headers.items()
        # Callers bound their own requests. In a full pool, those that hang in a webhook would hold up all others.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def close(self) -> None:
        await self._credentials.close()
        await self._session.close()

    async def send(
        self, method: str, path: str, body: str | None, content_type: str, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        """A request that got a 401 was not carried out, so even a write can be sent again."""

        async def send_as(identity: Identity) -> aiohttp.ClientResponse:
            headers = [*self._headers, ("Content-Type", content_type)]
            if identity.authorization:
                headers.append(("Authorization", identity.authorization))
            return await self._session.request(
                method,
                self._server + path,
                data=body,
                headers=headers,
                timeout=timeout,
                ssl=identity.tls,
                server_hostname=self._server_name,
                proxy=self._proxy,
                proxy_headers=self._proxy_headers,
            )

        identity = await self._credentials.current()
        response = await send_as(identity)
        if response.status == 401:
            response.release()
            self._credentials.renew(identity)
            response = await send_as(await self._credentials.current())
            if response.status == 401:
                self._credentials.renewal_failed()
        return response

    @contextmanager
    def network_errors(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            self._credentials.reread_files()
            cause = getattr(error.certificate_error, "verify_message", "").rstrip(".")
            problem = f"cannot trust the API server at {self._route}: {cause}"
            raise AccessError(problem, "check the cluster's certificate-authority and tls-server-name") from error
        except (aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            cause = str(error) or "it did not answer in time"
            if isinstance(error, aiohttp.ClientConnectorError):
                cause = error.strerror or str(error.os_error) or "it closed the connection"
            raise TransientError(f"cannot reach the API server at {self._route}: {cause}") from error

    @property
    def _route(self) -> str:
        return f"{self._server} through the proxy {self._proxy}" if self._proxy else self._server


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user)] if user.as_user else []
    headers += [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise AccessError("a name that the kubeconfig impersonates is not one line", "mend the user's `as` fields")
    return headers
