"""Credentials, tenants and rate limits, against a gateway such as the managed products have."""

import asyncio
import hashlib
import hmac
import logging
import os
import shutil
import ssl
import time
from base64 import b64encode
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from activities.vpa.read_gates import ReadGates
from cli.doctor.recommender import examine_prometheus
from podfit.api.meta import Ref
from podfit.local.process import LOOPBACK
from podfit.rules.model.gates import Probe
from podfit.usage.answer import Unreachable
from podfit.usage.prometheus import PrometheusClient
from sandbox.credentials import Credentials
from workers.runtime.settings.prometheus import PrometheusSettings

ANSWER = {"status": "success", "data": {"result": [{"metric": {}, "values": [[0, "7"]]}]}}


@asynccontextmanager
async def gateway(refusal=lambda *_: None, tls=None):
    """It serves under a path, and answers 7 unless `refusal` gives a response for the request and its body."""
    found = SimpleNamespace(asked=[])

    async def query(request):
        found.asked.append(time.monotonic())
        refused = refusal(request, await request.read())
        return web.json_response(ANSWER) if refused is None else refused

    app = web.Application()
    app.router.add_post("/prometheus/api/v1/query_range", query)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
    found.url = f"http{'s' * bool(tls)}://{LOOPBACK}:{runner.addresses[0][1]}/prometheus/"
    try:
        yield found
    finally:
        await runner.cleanup()


def options_for(**flags):
    return PrometheusSettings(**{f"prometheus_{name}": value for name, value in flags.items()}).prometheus_options()


async def ask(client):
    return (await asyncio.to_thread(client.query_range, "up", 0, 0, 1)).series[0].values[0]


async def diagnosis(client):
    (finding,) = await asyncio.to_thread(examine_prometheus, client, 0, needed=True)
    return f"{finding.level}: {finding.message}; {finding.fix}"


async def test_a_tenant_and_a_rotated_password_get_in_and_doctor_names_what_is_missing(tmp_path):
    def refusal(request, _):
        if not request.headers.get("X-Scope-OrgID") == request.headers.get("THANOS-TENANT") == "shop":
            return web.Response(status=401, text="no org id\n")
        if (given := request.headers["Authorization"]) != f"Basic {b64encode('42:né w'.encode()).decode()}":
            return web.Response(status=401, text=f"{given} (hunter2) is wrong")
        return None

    (password := tmp_path / "password").write_text("hunter2\n")
    async with gateway(refusal) as server:
        said = await diagnosis(PrometheusClient(options_for(url=server.url)))
        assert said.startswith("fail") and "401: no org id" in said and "--prometheus-tenant" in said
        said = await diagnosis(PrometheusClient(options_for(url=server.url.removesuffix("prometheus/"))))
        assert "answered 404" in said and "/prometheus for Mimir" in said

        client = PrometheusClient(options_for(url=server.url, tenant="shop", username="42", password_file=password))
        assert "401: Basic *** (***) is wrong" in await diagnosis(client)
        password.write_text("né w\n")
        assert await ask(client) == 7


def write_client_certificate(credentials, path):
    """Self-signed, with its key in the same file."""
    key = serialization.load_pem_private_key(credentials.key_file.read_bytes(), None)
    model = x509.load_pem_x509_certificate(credentials.cert_file.read_bytes())
    times = model.not_valid_before_utc, model.not_valid_after_utc
    made = x509.CertificateBuilder(model.subject, model.subject, key.public_key(), x509.random_serial_number(), *times)
    pem = made.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    path.write_bytes(pem + credentials.key_file.read_bytes())


async def test_a_client_certificate_is_read_again_when_it_is_renewed(tmp_path):
    credentials, mounted, renewed = Credentials(tmp_path), tmp_path / "mounted.pem", tmp_path / "renewed.pem"
    shutil.copy(credentials.cert_file, mounted)
    write_client_certificate(credentials, renewed)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=renewed)
    tls.load_cert_chain(credentials.cert_file, credentials.key_file)
    tls.verify_mode = ssl.CERT_REQUIRED
    async with gateway(tls=tls) as server:
        files = {"ca_file": credentials.ca_file, "cert_file": mounted, "key_file": credentials.key_file}
        client = PrometheusClient(options_for(url=server.url, **files))
        assert "--prometheus-cert-file" in await diagnosis(client) and not server.asked
        renewed.replace(mounted)
        assert await ask(client) == 7


def signature_of(request, body, secret):
    """Version 4, worked out apart from the library that podfit signs with."""
    names = request.headers["Authorization"].partition("SignedHeaders=")[2].partition(",")[0]
    lines = [f"{name}:{request.headers[name]}" for name in names.split(";")]
    canonical = "\n".join(["POST", request.path, "", *lines, "", names, hashlib.sha256(body).hexdigest()])
    at, key = request.headers["X-Amz-Date"], f"AWS4{secret}".encode()
    scope = [at[:8], "eu-west-1", "aps", "aws4_request"]
    signed = "\n".join(["AWS4-HMAC-SHA256", at, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
    for part in (*scope, signed):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


async def test_queries_are_signed_with_the_keys_of_the_moment_and_no_log_shows_them(tmp_path, monkeypatch, caplog):
    def refusal(request, body):
        if request.headers["Authorization"].endswith(f"Signature={signature_of(request, body, 'new-secret')}"):
            return None
        return web.json_response({"message": f"signed {request.headers['X-Amz-Security-Token']}"}, status=403)

    def issue(age):
        fields = f"aws_access_key_id=id\naws_secret_access_key={age}-secret\naws_session_token={age}-secret-token"
        (tmp_path / "keys").write_text(f"[default]\n{fields}")

    for name in [each for each in os.environ if each.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name, file in {"AWS_SHARED_CREDENTIALS_FILE": "keys", "AWS_CONFIG_FILE": "no", "BOTO_CONFIG": "no"}.items():
        monkeypatch.setenv(name, str(tmp_path / file))
    caplog.set_level(logging.DEBUG)
    async with gateway(refusal) as server:
        client = PrometheusClient(options_for(url=server.url, sigv4_region="eu-west-1"))
        assert "no AWS credentials" in await diagnosis(client) and not server.asked
        issue("old")
        assert "403: signed ***" in await diagnosis(client)
        issue("new")
        assert await ask(client) == 7
    assert "-secret" not in caplog.text


def limiting(*pauses):
    replies = (web.Response(status=429, headers={"Retry-After": each}) for each in pauses)
    return lambda *_: next(replies, None)


async def test_a_429_is_waited_out():
    async with gateway(limiting("1")) as server:
        assert await ask(PrometheusClient(options_for(url=server.url))) == 7
    assert server.asked[1] - server.asked[0] >= 1


async def test_a_429_that_lasts_is_given_up():
    async with gateway(limiting(*"0" * 9)) as server:
        with pytest.raises(Unreachable, match="answered 429"):
            await ask(PrometheusClient(options_for(url=server.url)))
    assert len(server.asked) == 4


async def test_gates_send_nothing_more_in_a_long_pause():
    probe = Probe("shop", Ref("apps/v1", "StatefulSet", "db"), (), ("app",), ("db-0",), (), 0, 60)
    async with gateway(limiting("600")) as server:
        gates = ReadGates((), options_for(url=server.url))
        readings = [*await gates(probe), *await gates(probe)]
    assert ["429" in each.problem for each in readings] == [True, True] and len(server.asked) == 1
