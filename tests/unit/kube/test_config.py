"""What is refused, and why. No request is sent."""

import traceback

import pytest
from kubernetes.aio.client import Configuration

from podfit.kube import config, exec_plugin
from podfit.kube.client import KubeClient
from podfit.kube.config import find_target
from podfit.kube.credentials import Credentials
from podfit.kube.errors import AccessError
from tests.harness import eventually
from tests.harness.kubeconfigs import V1, Plugin, write_kubeconfig

CLUSTER = {"server": "https://api.test", "insecure-skip-tls-verify": True}
VERIFIED = {"insecure-skip-tls-verify": False}
SECRET = "s3cret"


def credentials_of(directory, user):
    return Credentials(find_target(write_kubeconfig(directory, CLUSTER, user), None), Configuration())


def tells_no_secret(error):
    return SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    ("cluster", "user", "expected"),
    [
        ({"server": ""}, {}, "has no server"),
        ({"server": f"https://me:{SECRET}@api.test"}, {}, "not a plain URL"),
        ({"server": "https://fd00::1:6443"}, {}, "not a plain URL"),
        ({"proxy-url": f"socks5://me:{SECRET}@gate"}, {}, "SOCKS proxy.*use an HTTP proxy"),
        ({"certificate-authority": "ca"}, {}, "both a certificate authority and insecure"),
        (VERIFIED | {"certificate-authority": "ca"}, {}, "cannot read the certificate-authority /.*/ca: No such"),
        (VERIFIED | {"certificate-authority-data": "YQ=="}, {}, "authority is not in PEM"),
        ({}, {"client-key-data": f"{SECRET}!"}, r"users\[0\].user.client-key-data is not base64"),
        ({}, {"client-certificate-data": "YQ=="}, "has no key"),
        ({}, {"client-certificate-data": "YWFh" * 25_000, "client-key-data": "YQ=="}, "not a pair"),
        ({}, {"token": [SECRET]}, "token is not text"),
        ({}, {"token": f"{SECRET}\nmore"}, "not one line"),
        ({}, {"tokenFile": "gone"}, "cannot read the token file"),
        ({}, {"token": SECRET, "username": "me"}, "both a token and a username"),
        ({}, {"as-groups": ["viewers"]}, "for no user"),
        ({}, {"as": "ann", "as-groups": "viewers"}, r"users\[0\].user.as-groups is wrong"),
        ({}, {"exec": {"command": "aws", "args": SECRET}}, "exec.args is wrong"),
        (VERIFIED | {"certificate-authority-data": "/w=="}, {}, "authority is not in PEM"),
        ({}, {"as": "two\nlines"}, "not one line"),
        ({}, {"auth-provider": {"name": "gcp"}}, "auth-provider 'gcp'; install gke-gcloud-auth-plugin"),
        ({}, {"auth-provider": {"name": "oidc", "config": {"id-token": SECRET}}}, "use an exec plugin"),
        ({}, {"exec": {"command": "aws", "apiVersion": f"{V1}alpha1"}}, "v1alpha1'; update the plugin"),
        ({}, {"exec": {"command": "aws", "apiVersion": V1}}, "no valid interactiveMode"),
        ({}, {"exec": {"command": "aws", "apiVersion": V1, "interactiveMode": "Always"}}, "no terminal"),
    ],
)
async def test_a_kubeconfig_that_cannot_work(tmp_path, cluster, user, expected):
    with pytest.raises(AccessError, match=expected) as caught:
        await KubeClient.connect(write_kubeconfig(tmp_path, CLUSTER | cluster, user))
    assert tells_no_secret(caught.value)


@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        (f"echo {SECRET}; exit 3", {"args": [SECRET]}, "ended with status 3"),
        (f"echo {SECRET}", {}, "printed no ExecCredential"),
        (f"""echo '{{"apiVersion": "{V1}", "status": {{"clientKeyData": "{SECRET}"}}}}'""", {}, "gave neither"),
        (f"""echo '{{"apiVersion": "v0", "status": {{"token": "{SECRET}"}}}}'""", {}, "not answer with the apiVersion"),
        ("", {"command": "./gone", "installHint": "Ask\nthe team."}, "gone: No such file or directory; Ask the team."),
    ],
)
async def test_a_plugin_that_fails_is_not_run_again_at_once(tmp_path, script, options, expected):
    plugin = Plugin(tmp_path, script, **options)
    credentials = credentials_of(tmp_path, plugin.user)
    for _ in range(3):
        with pytest.raises(AccessError, match=expected) as caught:
            await credentials.current()
    assert len(plugin.runs) == bool(script) and tells_no_secret(caught.value)


@pytest.mark.parametrize("expiry", ["null", "2999-01-01T00:00:00Z", "2999-01-01T01:00:00.123456789+01:00"])
async def test_a_plugin_may_answer_in_yaml(tmp_path, expiry):
    plugin = Plugin(tmp_path, f"echo 'apiVersion: {V1}\nstatus:\n  token: given\n  expirationTimestamp: {expiry}'")
    credentials = credentials_of(tmp_path, plugin.user)
    assert (await credentials.current()).authorization == "Bearer given"


async def test_a_plugin_that_hangs_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(exec_plugin, "UNATTENDED_SECONDS", 0.5)
    plugin = Plugin(tmp_path, 'sleep 60 & echo $! > "$0.child"; wait')
    with pytest.raises(AccessError, match=r"did not answer in 0\.5 s"):
        await credentials_of(tmp_path, plugin.user).current()
    child = tmp_path.joinpath("/proc", (tmp_path / "plugin.child").read_text().strip(), "cwd")
    await eventually(lambda: not child.exists(), 5)


async def test_a_token_outranks_a_plugin_and_none_is_sent_in_the_clear(tmp_path):
    user = Plugin(tmp_path, "exit 1").user | {"token": "own", "as": "nobody"}
    for server, authorization in (("https://api.test", "Bearer own"), ("api.test:80", "")):
        target = find_target(write_kubeconfig(tmp_path, CLUSTER | {"server": server}, user), None)
        identity = await Credentials(target, Configuration()).current()
        assert (identity.authorization, target.user["as"]) == (authorization, "nobody")


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"token": "own", "tokenFile": "file"}, "Bearer filed"),
        ({"token": "own", "tokenFile": "gone"}, "Bearer own"),
        ({"token": "", "tokenFile": "file"}, "Bearer filed"),
        ({"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        ({"username": "me"}, "Basic bWU6"),
    ],
)
async def test_which_credential_is_sent(tmp_path, user, expected):
    (tmp_path / "file").write_text(" filed\n")
    assert (await credentials_of(tmp_path, user).current()).authorization == expected


def test_in_a_pod_a_kubeconfig_comes_before_the_service_account(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    pod = {"HOME": str(tmp_path), "KUBERNETES_SERVICE_HOST": "fd00::1", "KUBERNETES_SERVICE_PORT": "443"}
    for name, value in (pod | {"KUBECONFIG": "", "POD_NAMESPACE": ""}).items():
        monkeypatch.setenv(name, value)

    def found():
        target = find_target(None, None)
        return target.server, target.namespace

    with pytest.raises(AccessError, match="automountServiceAccountToken"):
        found()
    (tmp_path / "token").write_text("token")
    (tmp_path / "ca.crt").write_text("authority")
    (tmp_path / "namespace").write_text("own\n")
    assert found() == ("https://[fd00::1]:443", "own")
    with pytest.raises(AccessError, match="no kubeconfig at"):
        find_target(None, "named")

    (tmp_path / ".kube").mkdir()
    write_kubeconfig(tmp_path / ".kube", CLUSTER, {})
    assert found() == ("https://api.test", "own")
    write_kubeconfig(tmp_path / ".kube", CLUSTER, {}, namespace="default")
    assert found() == ("https://api.test", "default")
