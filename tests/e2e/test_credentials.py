"""Each way to sign in and to reach the API server, judged by who the real one says that podfit is."""

import asyncio
import base64
import contextlib
import os
import ssl
import sys
import time
from datetime import UTC, datetime, timedelta
from subprocess import PIPE

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cli.doctor.command import examine
from podfit.api.kinds import POD, SERVICE
from podfit.kube import config, credentials
from podfit.kube.client import KubeClient
from podfit.kube.errors import AccessError, Forbidden, TransientError
from podfit.local.process import LOOPBACK
from tests.harness import eventually
from tests.harness.kubeconfigs import V1, Plugin, write_kubeconfig
from workers.runtime.settings import Settings


@pytest.fixture
def kubeconfig(sandbox, tmp_path):
    def write(user=None, on=sandbox, **cluster):
        known = {"server": on.api_server.url, "certificate-authority": str(on.credentials.ca_file)}
        cluster = known | {name.replace("_", "-"): value for name, value in cluster.items()}
        return write_kubeconfig(tmp_path, cluster, {"token": on.credentials.tokens["podfit"]} if user is None else user)

    return write


@pytest.fixture
async def connect(kubeconfig):
    async with contextlib.AsyncExitStack() as cleanup:

        async def start(*user, **cluster):
            return await cleanup.enter_async_context(await KubeClient.connect(kubeconfig(*user, **cluster)))

        yield start


async def user_info(kube):
    review = await kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
    return review["status"]["userInfo"]


async def who(kube):
    """The one name that many requests at once are made in."""
    (name,) = {each["username"] for each in await asyncio.gather(*(user_info(kube) for _ in range(5)))}
    return name


async def becomes(kube, name):
    async def check():
        return (await user_info(kube))["username"] == name

    await eventually(check)


def encoded(content):
    return base64.b64encode(content).decode()


async def test_impersonation_holds_on_every_path(sandbox, connect):
    extra = {"corp.test/team": ["a", "b"]}
    wanted = {"as": "nobody", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra}
    kube = await connect({"token": sandbox.credentials.tokens["admin"], **wanted})
    groups = ["x", "y", "system:authenticated"]
    assert await user_info(kube) == {"username": "nobody", "uid": "7", "groups": groups, "extra": extra}
    with pytest.raises(Forbidden, match='"nobody"'):
        await kube.delete(POD, "default", "any")
    with pytest.raises(Forbidden, match='"nobody"'):
        await anext(kube.watch(POD, "default", {}, silence=5))
    status, body = await kube.fetch(SERVICE.path("default", "any:80", "proxy"))
    assert status == 403 and b"nobody" in body


async def test_a_plugin_is_told_the_cluster_and_runs_again_only_on_expiry(sandbox, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "FILE_SECONDS", 0)
    monkeypatch.setattr(credentials, "PLUGIN_PAUSE_SECONDS", 0)
    tokens, url = sandbox.credentials.tokens, sandbox.api_server.url
    options = {"args": ["ans"], "env": [{"name": "END", "value": "wer"}], "provideClusterInfo": True}
    plugin = Plugin(tmp_path, 'cat "$0.$1$END"', **options, apiVersion=f"{V1}beta1", interactiveMode=None)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": 7}}
    kube = await connect(plugin.user, extensions=[extension])
    expiry = datetime.now(UTC) + timedelta(seconds=1)
    plugin.gives(token=tokens["podfit"], expirationTimestamp=expiry.isoformat())
    assert (await who(kube), len(plugin.runs)) == ("podfit", 1)

    plugin.gives(token=tokens["admin"])
    await becomes(kube, "admin")
    assert time.time() >= expiry.timestamp()
    assert (await who(kube), len(plugin.runs)) == ("admin", 2)
    authority = encoded(sandbox.credentials.ca_file.read_bytes())
    cluster = {"server": url, "certificate-authority-data": authority, "config": {"audience": 7}}
    spec = {"interactive": False, "cluster": cluster}
    assert plugin.runs[0] == {"apiVersion": f"{V1}beta1", "kind": "ExecCredential", "spec": spec}


async def test_rejected_requests_share_one_renewal(sandbox, connect, tmp_path):
    plugin = Plugin(tmp_path, 'cat "$0.answer"; cp "$0.next" "$0.answer"')
    plugin.gives(token=sandbox.credentials.tokens["podfit"])
    (tmp_path / "plugin.answer").rename(tmp_path / "plugin.next")
    plugin.gives(token="revoked")
    assert (await who(await connect(plugin.user)), len(plugin.runs)) == ("podfit", 2)


async def test_a_lasting_401_is_retried_once_and_spares_the_plugin(connect, proxy, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.gives(token="revoked")
    proxy.fail(401)
    kube = await connect(plugin.user, server=proxy.url)
    for attempt in (1, 2, 3):
        with pytest.raises(AccessError, match="rejected the credentials"):
            await user_info(kube)
        assert (len(proxy.requests), len(plugin.runs)) == (2 * attempt, 2)


async def test_the_service_accounts_files_are_followed(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(sandbox.api_server.port))
    tokens, token, authority = sandbox.credentials.tokens, tmp_path / "token", tmp_path / "ca.crt"
    token.write_text("expired")
    authority.write_bytes(self_signed("former authority")[0])
    async with await KubeClient.connect() as kube:
        with pytest.raises(AccessError, match="cannot trust the API server"):
            await user_info(kube)
        authority.write_bytes(sandbox.credentials.ca_file.read_bytes())
        with pytest.raises(AccessError, match="rejected the credentials"):
            await user_info(kube)

        monkeypatch.setattr(credentials, "FILE_SECONDS", 0)
        token.write_text(tokens["podfit"] + "\n")
        assert await who(kube) == "podfit"
        token.write_text(tokens["admin"])
        assert await who(kube) == "admin"
        token.unlink()
        assert await who(kube) == "admin"


def self_signed(name):
    key, context = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    certificate = x509.CertificateBuilder(context, context, key.public_key(), 1, now - day, now + day)
    private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return certificate.sign(key, hashes.SHA256()).public_bytes(pem), private


async def test_client_certificates(own_sandbox, connect, kubeconfig, tmp_path, monkeypatch):
    ann, bob = self_signed("ann"), self_signed("bob")
    (tmp_path / "clients").write_bytes(ann[0] + bob[0])
    bare = {"crds": [], "controller_manager": False, "node": False, "temporal": False}
    own = await own_sandbox(**bare, api_server_flags=[f"--client-ca-file={tmp_path / 'clients'}"])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    monkeypatch.setattr(credentials, "FILE_SECONDS", 0)

    inline = {"client-certificate-data": encoded(ann[0]), "client-key-data": encoded(ann[1])}
    authority = encoded(own.credentials.ca_file.read_bytes())
    kube = await connect(inline, on=own, certificate_authority=None, certificate_authority_data=authority)
    assert await who(kube) == "ann"
    assert "certificate is valid only until" in await doctor(kubeconfig(inline, on=own))

    (tmp_path / "crt").write_bytes(ann[0])
    (tmp_path / "key").write_bytes(ann[1])
    kube = await connect({"client-certificate": "crt", "client-key": "key"}, on=own)
    (tmp_path / "crt").write_bytes(bob[0])
    assert await who(kube) == "ann"
    (tmp_path / "key").write_bytes(bob[1])
    assert await who(kube) == "bob"

    monkeypatch.setattr(credentials, "PLUGIN_PAUSE_SECONDS", 0)
    plugin = Plugin(tmp_path)
    kube = await connect(plugin.user, on=own)
    for name, (certificate, key) in (("ann", ann), ("bob", bob)):
        pair = {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
        plugin.gives(**pair, expirationTimestamp="2020-01-01T00:00:00Z")
        assert await who(kube) == name


@pytest.mark.parametrize("source", ["kubeconfig", "plugin"])
async def test_a_killed_process_leaves_no_key_behind(sandbox, kubeconfig, tmp_path, source):
    certificate, key = self_signed("ann")
    token, plugin = sandbox.credentials.tokens["podfit"], Plugin(tmp_path)
    plugin.gives(token=token, clientCertificateData=certificate.decode(), clientKeyData=key.decode())
    inline = {"token": token, "client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    authority = encoded(sandbox.credentials.ca_file.read_bytes())
    user = plugin.user if source == "plugin" else inline
    path = kubeconfig(user, certificate_authority=None, certificate_authority_data=authority)
    script = f"""
import asyncio
from podfit.kube.client import KubeClient
async def main():
    kube = await KubeClient.connect({path!r})
    print((await kube.fetch("/version"))[0], flush=True)
    await asyncio.sleep(60)
asyncio.run(main())
"""
    (temporary := tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, env=environment, stdout=PIPE)
    try:
        assert await process.stdout.readline() == b"200\n"
    finally:
        process.kill()
        await process.wait()
    assert list(temporary.iterdir()) == []


async def test_a_server_without_tls_gets_no_credentials(connect, tmp_path, monkeypatch):
    async def echo(request):
        return web.json_response({"authorization": request.headers.get("Authorization")})

    (tmp_path / "netrc").write_text(f"machine {LOOPBACK} login me password s3cret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with RawTestServer(echo, host=LOOPBACK) as server:
        kube = await connect({"token": "s3cret"}, server=f"http://{LOOPBACK}:{server.port}")
        assert await kube.request("GET", "/api") == {"authorization": None}


async def test_the_servers_name_is_verified_unless_told_otherwise(connect):
    with pytest.raises(AccessError, match=r"not valid for 'other\.test'.*tls-server-name"):
        await user_info(await connect(tls_server_name="other.test"))
    assert await who(await connect(certificate_authority=None, insecure_skip_tls_verify=True)) == "podfit"


@pytest.fixture
async def gate(sandbox):
    """The address of an HTTP proxy that wants a password, and leads to the sandbox whatever it is asked for."""

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def tunnel(reader, writer):
        if encoded(b"me:s3cret@").encode() not in await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, sandbox.api_server.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(tunnel, LOOPBACK, 0)) as server:
        yield f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"


async def test_proxies(connect, gate, monkeypatch):
    for name, value in (("HTTPS_PROXY", f"me:s3cret%40@{gate}"), ("NO_PROXY", "10.0.0.0/8")):
        monkeypatch.setenv(name, value)
    for server in ("https://api.invalid", "https://[2001:db8::1]:6443"):
        assert await who(await connect(server=server, tls_server_name="localhost")) == "podfit"
    with pytest.raises(TransientError, match=f"through the proxy http://{gate}: 407") as caught:
        await user_info(await connect(proxy_url=f"http://me:s3cret@{gate}"))
    assert "s3cret" not in f"{caught.value} {caught.value.__cause__}"


async def test_a_server_with_a_path(sandbox, connect):
    async def echo(request):
        return web.json_response({"path": request.path_qs})

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(sandbox.credentials.cert_file, sandbox.credentials.key_file)
    runner = web.ServerRunner(web.Server(echo), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
        kube = await connect(server=f"https://{LOOPBACK}:{runner.addresses[0][1]}/k8s/clusters/c-1/")
        assert await kube.request("GET", "/api", query={"a": 1}) == {"path": "/k8s/clusters/c-1/api?a=1"}
    finally:
        await runner.cleanup()


async def doctor(kubeconfig):
    """The findings of the first two checks."""
    lines = []
    async with contextlib.aclosing(examine(Settings(kubeconfig=kubeconfig))) as findings:
        async for check, finding in findings:
            if check not in ("api-server", "credentials"):
                break
            lines.append(" | ".join(finding))
            if finding.level == "fail":
                break
    return "\n".join(lines)


async def test_doctor_names_the_problem_and_the_fix(sandbox, ns, kubeconfig, gate, tmp_path, monkeypatch):
    admin = {"token": sandbox.credentials.tokens["admin"]}
    powerless = {"token": await sandbox.service_account_token(ns.name, "default")}
    cases = [
        (admin | {"as": "ann"}, {}, "ok | the context test impersonates ann"),
        (powerless | {"as": "ann"}, {}, "| allow the verb `impersonate`"),
        ({}, {}, "| sign in: the kubeconfig's context names no user"),
        ({"token": "wrong"}, {}, "(401 Unauthorized) | sign in again"),
        ({"auth-provider": {"name": "azure"}}, {}, "| run `kubelogin convert-kubeconfig`"),
        (admin, {"proxy_url": f"http://{gate}"}, "| check proxy-url or HTTPS_PROXY"),
        (admin, {"certificate_authority": None, "insecure_skip_tls_verify": True}, "is not verified | replace"),
    ]
    for user, cluster, expected in cases:
        assert expected in await doctor(kubeconfig(user, **cluster))

    (tmp_path / "other").mkdir()
    other = write_kubeconfig(tmp_path / "other", {"server": sandbox.api_server.url}, admin)
    monkeypatch.setenv("KUBECONFIG", f"{kubeconfig(admin)}:{other}")
    assert "warn | the files in KUBECONFIG differ on the cluster 'test', and" in await doctor("")
