"""Keeps the credentials current, where the package loads them once.

Files are read again, and an exec plugin is run again when its credential expires.
"""

import asyncio
import logging
import math
import os
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.kube_config import KubeConfigLoader

from podfit.api.base import Json
from podfit.kube.config import Target
from podfit.kube.errors import AccessError
from podfit.kube.exec_plugin import ExecPlugin, Issued

FILE_SECONDS = 60
PLUGIN_PAUSE_SECONDS = 10
"""How long a plugin is left alone after it has failed, or has given something expired or rejected."""

# The loader gets no other field. It would write a key to a temporary file, and go on anonymously after a plugin fails.
_FOR_LOADER = {"insecure-skip-tls-verify", "tls-server-name", "token", "tokenFile", "username", "password"}
_OUTRANK_PLUGIN = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Identity:
    authorization: str
    rest: RESTClientObject
    certificates: tuple[bytes, bytes, bytes]
    """What `rest` was made with: the authority, the client's certificate and its key."""


class Credentials:
    def __init__(self, target: Target, configuration: Configuration) -> None:
        self._target, self._configuration = target, configuration
        self._plugin = None
        if "exec" in target.user and not target.user.keys() & _OUTRANK_PLUGIN:
            self._plugin = ExecPlugin(target.user["exec"], target.cluster)
        self._issued = Issued.model_validate({})
        self._issued_until = 0.0 if self._plugin else math.inf
        self._run: asyncio.Task[None] | None = None
        self._paused_until = self._read_until = 0.0
        self._identity: Identity | None = None
        self._clients: list[RESTClientObject] = []

    async def current(self) -> Identity:
        if self._plugin and time.time() >= self._issued_until:
            if not self._run or (self._run.done() and time.monotonic() >= self._paused_until):
                self._run = asyncio.create_task(self._run_plugin(self._plugin))
            # All requests share one run and its failure, and one that is cancelled leaves it to the others.
            await asyncio.shield(self._run)
        if self._identity and time.monotonic() < self._read_until:
            return self._identity
        try:
            return await self.load()
        except AccessError as error:  # Such as a new certificate whose key is not written yet.
            if not self._identity:
                raise
            _log.warning("keeping the credentials that were read before: %s", error.problem)
            return self._identity

    async def load(self, issued: Issued | None = None) -> Identity:
        self._read_until = time.monotonic() + FILE_SECONDS
        target, issued, before = self._target, issued or self._issued, self._identity
        authorization = await self._authorization(issued)
        certificate = (issued.client_certificate_data or "").encode() or _pem(target.user, "client-certificate")
        key = (issued.client_key_data or "").encode() or (certificate and _pem(target.user, "client-key"))
        certificates = _pem(target.cluster, "certificate-authority"), certificate, key
        if not before or certificates != before.certificates:
            self._clients.append(_rest_client(self._configuration, *certificates))
        if (identity := Identity(authorization, self._clients[-1], certificates)) != before:
            self._identity = identity
        if len(self._clients) > 2:  # The last but one may still carry requests.
            await self._clients.pop(0).close()
        return self._identity or identity

    def reread_files(self) -> None:
        self._read_until = 0

    def renew(self, rejected: Identity) -> None:
        """Many requests that were rejected together lead to one renewal."""
        if rejected is self._identity:
            self.reread_files()
            if self._plugin and time.monotonic() >= self._paused_until:
                self._issued_until = 0

    def renewal_failed(self) -> None:
        if time.monotonic() >= self._paused_until:
            self._paused_until = time.monotonic() + PLUGIN_PAUSE_SECONDS

    async def close(self) -> None:
        if self._run:
            self._run.cancel()
            await asyncio.gather(self._run, return_exceptions=True)
        for client in self._clients:
            await client.close()

    async def _run_plugin(self, plugin: ExecPlugin) -> None:
        try:
            issued = await plugin.run(_pem(self._target.cluster, "certificate-authority"))
            await self.load(issued)
        except AccessError:
            self.renewal_failed()
            raise
        expires = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
        if expires <= time.time():  # The clocks may differ, so the API server is the judge.
            expires = time.time() + PLUGIN_PAUSE_SECONDS
        self._issued, self._issued_until, self._run = issued, expires, None

    async def _authorization(self, issued: Issued) -> str:
        target = self._target
        cluster, user = (
            {key: each[key] for key in each.keys() & _FOR_LOADER} for each in (target.cluster, target.user)
        )
        if issued.token:
            user["token"] = issued.token
        try:
            if _content(user.get("tokenFile", ""), "token file"):
                user.pop("token", None)  # kubectl prefers the file, and the loader the token.
        except AccessError:
            if "token" not in user:
                raise
        if "username" in user:
            user.setdefault("password", "")
        kubeconfig = {
            "clusters": [{"name": "only", "cluster": cluster | {"server": target.server}}],
            "users": [{"name": "only", "user": user}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        }
        try:
            await KubeConfigLoader(kubeconfig, "only").load_and_set(self._configuration)
        except (OSError, ValueError):
            raise AccessError("cannot read the token file as text", "get the credentials again") from None
        authorization = " ".join(self._configuration.api_key.pop("BearerToken", "").strip().split(maxsplit=1))
        if not (authorization.isascii() and authorization.isprintable()):
            raise AccessError("the token is not one line of ASCII", "copy it again")
        return authorization


def _rest_client(configuration: Configuration, authority: bytes, certificate: bytes, key: bytes) -> RESTClientObject:
    # With no text left, the system's authorities would be trusted instead.
    configuration.ca_cert_data = (authority.decode("ascii", "ignore") or "?") if authority else None
    try:
        rest = RESTClientObject(configuration)
    except (ssl.SSLError, ValueError) as error:
        raise AccessError("the certificate authority is not in PEM", "get the kubeconfig again") from error
    rest.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if certificate:
        try:
            with _piped(certificate) as certificate_path, _piped(key) as key_path:
                # With no password given, OpenSSL would ask for one on the terminal.
                rest.ssl_context.load_cert_chain(certificate_path, key_path, password="")
        except OSError as error:  # Not always an SSLError: OpenSSL's attempt to seek in the pipe can mask that.
            problem = "the client certificate and its key are not a pair in unencrypted PEM"
            raise AccessError(problem, "get the credentials again") from error
    return rest


@contextmanager
def _piped(content: bytes) -> Iterator[str]:
    """`ssl` loads a key only from a path. That of a pipe needs no writable directory, and leaves nothing on disk."""
    reading, writing = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(content)

    # In a thread, since a long chain may not fit into the pipe.
    threading.Thread(target=feed, daemon=True).start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)


def _pem(entry: Json, field: str) -> bytes:
    return entry.get(f"{field}-data") or _content(entry.get(field, ""), field)


def _content(path: str, what: str) -> bytes:
    if not path:
        return b""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        # What is too long for a path is the secret itself, in the wrong field.
        name = path if len(path) < 200 else "that the kubeconfig names"
        fix = "mend its path, which is relative to the kubeconfig"
        raise AccessError(f"cannot read the {what} {name}: {error.strerror}", fix) from None
    if not content.strip():
        raise AccessError(f"the {what} {path} is empty", "get the credentials again")
    return content
