"""Carries a request to the API server, with the `kubernetes` package's REST client."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

import aiohttp
import orjson
from kubernetes.aio.client.configuration import Configuration
from multidict import CIMultiDict

from podfit.api.base import Json
from podfit.kube.config import Target
from podfit.kube.credentials import Credentials, Identity
from podfit.kube.errors import AccessError, TransientError
from podfit.kube.proxies import find_proxy


class Transport:
    def __init__(self, target: Target, user_agent: str) -> None:
        configuration = Configuration(
            # Callers bound their own requests. In a full pool, those that hang in a webhook would hold up all others.
            connection_pool_maxsize=0,
            # aiohttp would send what ~/.netrc holds, and knows no address ranges in NO_PROXY.
            client_session_kwargs={"trust_env": False, "cookie_jar": aiohttp.DummyCookieJar()},
        )
        # From Python 3.13, strict verification refuses the authorities of older clusters, which kubectl accepts.
        configuration.disable_strict_ssl_verification = True
        self._server = self._route = target.server
        self._credentials = Credentials(target, configuration)
        self._headers = [("Accept", "application/json"), ("User-Agent", user_agent), *_impersonation(target.user)]
        if proxy := find_proxy(target.server, target.cluster.get("proxy-url", ""), os.environ):
            # The password is kept out of the URL, which aiohttp quotes in its errors.
            configuration.proxy = f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"
            self._route += f" through the proxy {configuration.proxy}"
            if proxy.username:
                login = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
                configuration.proxy_headers = {"Proxy-Authorization": f"Basic {login}"}
                if target.server.startswith("http:"):  # There is no tunnel, so the proxy reads the request itself.
                    self._headers += configuration.proxy_headers.items()

    async def open(self) -> None:
        """Fails for credentials that cannot work, before any request."""
        await self._credentials.load()

    async def close(self) -> None:
        await self._credentials.close()

    async def send(
        self, method: str, path: str, body: object, content_type: str, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        """A request that got a 401 was not carried out, so even a write can be sent again."""

        async def send_as(identity: Identity) -> aiohttp.ClientResponse:
            headers = CIMultiDict([*self._headers, ("Content-Type", content_type)])
            if identity.authorization:
                headers["Authorization"] = identity.authorization
            answer = await identity.rest.request(method, self._server + path, headers, body, _request_timeout=timeout)
            response: aiohttp.ClientResponse = answer.response
            return response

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


def _impersonation(user: Json) -> list[tuple[str, str]]:
    """The package drops these fields, and would act with all of the user's own rights."""
    headers = [("Impersonate-User", user["as"])] if "as" in user else []
    headers += [("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", ())]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise AccessError("a name that the kubeconfig impersonates is not one line", "mend the user's `as` fields")
    return headers
