"""The webhook as a server: bad requests, its certificate, its Lease and its stop."""

import asyncio
import io
import json
import shutil
import ssl
from functools import partial

import aiohttp
import pytest

from podfit.api.constraints import WEBHOOK_LEASE
from podfit.api.kinds import LEASE
from podfit.local.process import LOOPBACK
from sandbox.credentials import Credentials
from tests.harness import consistently, eventually


def review(**request):
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1"} | request}


async def test_it_outlasts_bad_requests_and_new_certificates_and_drains_on_the_way_out(ns, webhook, tmp_path):
    cert, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    shutil.copy(ns.sandbox.credentials.cert_file, cert)
    shutil.copy(ns.sandbox.credentials.key_file, key)
    flags = ("--tls-cert-file", cert, "--tls-private-key", key, "--min-tls-version", "tls1_3")
    as_in_a_pod = {"KUBERNETES_SERVICE_HOST": LOOPBACK}
    hook = await webhook(*flags, "--bind-address", LOOPBACK, env=as_in_a_pod, register=False)

    for body, status, text in (
        (b"{", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"[]", 400, "not an AdmissionReview"),
        (review() | {"apiVersion": "admission.k8s.io/v1beta1"}, 400, "admission.k8s.io/v1"),
        (review(uid=None), 400, "request.uid"),
        (io.BytesIO(b" " * (5 * 2**20 + 1)), 413, "5 MiB"),
    ):
        answer = await hook.post("pod", body)
        assert answer[0] == status and text in answer[1], answer
    odd = {"metadata": {}, "spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": "many"}}}]}}
    for pod in (odd, "pod", None):
        request = review(operation="CREATE", kind={"kind": "Pod"}, namespace=ns.name, object=pod)
        assert json.loads((await hook.post("pod", request))[1])["response"] == {"uid": "1", "allowed": True}
    page = (await hook.process.get("/metrics"))[1].splitlines()
    counted = [line for line in page if line.startswith("podfit_webhook_reviews_total") and 'resource="pod"' in line]
    assert any('outcome="malformed"' in line and float(line.split()[-1]) == 6 for line in counted), counted

    (tmp_path / "next").mkdir()
    renewed = Credentials(tmp_path / "next")
    shutil.copy(renewed.cert_file, cert)
    await eventually(lambda: "keeping the former certificate" in hook.process.log)
    assert (await hook.post("pod", review()))[0] == 200
    shutil.copy(renewed.key_file, key)
    await eventually(lambda: "reloaded the certificate" in hook.process.log)
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        await hook.post("pod", review())
    outdated = ssl.create_default_context(cafile=renewed.ca_file)
    outdated.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        await asyncio.open_connection(LOOPBACK, hook.port, ssl=outdated)

    async def unready():
        return await hook.process.get("/readyz") == (503, "stopping\n")

    stopped = asyncio.create_task(hook.process.terminate())
    await eventually(unready)
    assert (await hook.post("pod", review(), ca_file=renewed.ca_file))[0] == 200
    assert await stopped == 0


async def test_a_caller_that_hangs_up_in_mid_review_is_only_counted(ns, webhook):
    hook = await webhook(register=False)
    trust = ssl.create_default_context(cafile=ns.sandbox.credentials.ca_file)
    reader, writer = await asyncio.open_connection(LOOPBACK, hook.port, ssl=trust)
    writer.write(b"POST /pod HTTP/1.1\r\nHost: podfit\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n")
    assert b"100 Continue" in await reader.readline()
    writer.transport.abort()

    async def counted():
        assert 'outcome="abandoned"' in (await hook.process.get("/metrics"))[1]

    await eventually(counted)
    assert "Traceback" not in hook.process.log


async def test_the_lease_is_renewed_only_while_the_caches_are_filled_and_fresh(ns, webhook, proxy):
    gate = proxy.gate(path="/pods")
    hook = await webhook("--watch-timeout", "1s", kubeconfig=proxy.kubeconfig, register=False, wait=False)
    await gate.reached()
    assert (await ns.list(LEASE), await hook.process.is_ready()) == ([], False)
    gate.release()
    await eventually(partial(ns.get, LEASE, WEBHOOK_LEASE))

    outage = proxy.fail(500, path="/pods")
    await eventually(lambda: "the cache of pods is stale" in hook.process.log)
    last = await ns.get(LEASE, WEBHOOK_LEASE)

    async def renewed():
        return await ns.get(LEASE, WEBHOOK_LEASE) != last

    async def left_to_expire():
        return not await renewed()

    await consistently(left_to_expire, 1.5)
    outage.release()
    await eventually(renewed)


async def test_a_missing_certificate_is_named(cli, tmp_path):
    done = await cli("webhook", "--tls-cert-file", tmp_path / "none.pem", "--http-address", f"{LOOPBACK}:0")
    assert done.returncode == 1
    assert f"--tls-cert-file: cannot read {tmp_path / 'none.pem'}: No such file or directory" in done.stderr
