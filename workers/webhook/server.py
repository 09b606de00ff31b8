"""Speaks `admission.k8s.io/v1` over HTTPS. What to answer is up to the handlers."""

import asyncio
import base64
import logging
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson
from aiohttp import web
from opentelemetry import metrics

from podfit.api.base import Json
from podfit.errors import PodfitError

_log = logging.getLogger(__name__)
_API_VERSION = "admission.k8s.io/v1"
_LARGEST_REVIEW = 5 * 2**20
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

_meter = metrics.get_meter("podfit")
_reviews = _meter.create_counter("podfit.webhook.reviews", description="Admission reviews, by resource and outcome")
_duration = _meter.create_histogram(
    "podfit.webhook.duration", "s", "Admission reviews, by resource", explicit_bucket_boundaries_advisory=_SECONDS
)
_CERTIFICATE_POLL_SECONDS = 1


class Answer(NamedTuple):
    outcome: str = "allowed"
    """For the metrics."""
    patch: Sequence[Json] = ()
    refusal: str = ""
    warnings: Sequence[str] = ()


# Takes the `request` of an AdmissionReview.
Handler = Callable[[Json], Awaitable[Answer]]


def reviews_app(handlers: Mapping[str, Handler]) -> web.Application:
    """Serves each handler at `/<its name>`."""
    app = web.Application(client_max_size=_LARGEST_REVIEW)
    app.add_routes(web.post(f"/{name}", partial(_review, name, handler)) for name, handler in handlers.items())
    return app


async def _review(resource: str, handler: Handler, http: web.Request) -> web.Response:
    began, outcome = time.perf_counter(), "malformed"
    try:
        request = await _read(http)
        try:
            answer = await handler(request)
        except Exception:  # No fault of podfit's may keep an object out of the cluster.
            _log.exception("allowing a %s in %s unchanged, as its review failed", resource, request.get("namespace"))
            answer = Answer("error")
        outcome = answer.outcome
        return web.Response(body=_encode(request["uid"], answer), content_type="application/json")
    except ConnectionError:
        outcome = "abandoned"
        raise web.HTTPBadRequest(text="the caller hung up\n") from None
    finally:
        _reviews.add(1, {"resource": resource, "outcome": outcome})
        _duration.record(time.perf_counter() - began, {"resource": resource})


async def _read(http: web.Request) -> Json:
    if (size := http.content_length or 0) > _LARGEST_REVIEW:
        raise web.HTTPRequestEntityTooLarge(_LARGEST_REVIEW, size, text="the review is larger than 5 MiB\n")
    try:
        review = orjson.loads(await http.read())
    except orjson.JSONDecodeError as error:
        raise web.HTTPBadRequest(text=f"the body is not JSON: {error}\n") from error
    if not isinstance(review, dict) or review.get("apiVersion") != _API_VERSION:
        raise web.HTTPBadRequest(text=f"the body is not an AdmissionReview with the apiVersion {_API_VERSION}\n")
    request = review.get("request")
    if not isinstance(request, dict) or not isinstance(request.get("uid"), str):
        raise web.HTTPBadRequest(text="the AdmissionReview has no request.uid\n")
    return request


def _encode(uid: str, answer: Answer) -> bytes:
    response: Json = {"uid": uid, "allowed": not answer.refusal}
    if answer.patch:
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(answer.patch)).decode()}
    if answer.refusal:
        response["status"] = {"code": 422, "reason": "Invalid", "message": answer.refusal}
    if answer.warnings:
        response["warnings"] = answer.warnings
    return orjson.dumps({"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response})


class Certificate:
    """The serving certificate, which follows its files."""

    def __init__(self, cert_file: Path, key_file: Path, min_version: ssl.TLSVersion) -> None:
        self._files = {"--tls-cert-file": cert_file, "--tls-private-key": key_file}
        self._min_version = min_version
        self._content = self._read()
        self._current = self.context = self._load()
        # Each handshake moves to the newest context, so a bad pair of files never touches one in use.
        self.context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current)

    async def follow_files(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(_CERTIFICATE_POLL_SECONDS)
            try:
                if (content := self._read()) != self._content:
                    self._current, self._content, reported = self._load(), content, ""
                    _log.info("reloaded the certificate")
            except PodfitError as error:
                if str(error) != reported:
                    reported = str(error)
                    _log.warning("keeping the former certificate: %s", error)

    def _read(self) -> list[bytes]:
        content = []
        for flag, path in self._files.items():
            try:
                content.append(path.read_bytes())
            except OSError as error:
                raise PodfitError(f"{flag}: cannot read {path}: {error.strerror}") from error
        return content

    def _load(self) -> ssl.SSLContext:
        cert_file, key_file = self._files.values()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = self._min_version
        try:
            # Without a password, an encrypted key would make OpenSSL ask on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            cause = f"{cert_file} and {key_file} are not a PEM certificate and its unencrypted key"
            raise PodfitError(f"{' and '.join(self._files)}: {cause} ({error})") from error
        return context
