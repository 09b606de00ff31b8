"""The control plane's programs: etcd, the API server, the controller manager and the scheduler."""

import os
import platform
import secrets
import ssl
from collections.abc import Sequence
from pathlib import Path

import aiohttp

from podfit.api.base import Json
from podfit.api.kinds import Kind
from podfit.kube.client import KubeClient
from podfit.local import programs
from podfit.local.process import LOOPBACK, Server, Workspace, free_port, retry_if_port_taken
from sandbox.credentials import Credentials


class Etcd(Server):
    """A single member that trades durability for speed."""

    url: str

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._name = secrets.token_hex(8)

    async def start(self) -> None:
        await retry_if_port_taken(self._launch)

    async def compact(self) -> None:
        """Drops all history, so that older resource versions and continue tokens expire."""
        # A write first: compacting twice at one revision is an error. The key is `podfit` in base64.
        written = await self._call("kv/put", {"key": "cG9kZml0"})
        await self._call("kv/compaction", {"revision": written["header"]["revision"], "physical": True})

    async def _launch(self) -> None:
        self.url, peer = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        command = [
            str(await programs.find("etcd")),
            f"--name={self._name}",
            f"--data-dir={self._workspace.directory / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster={self._name}={peer}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=100",
            "--election-timeout=500",
            f"--quota-backend-bytes={8 * 2**30}",
        ]
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        if platform.machine() in ("arm64", "aarch64"):
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 refuses to start there without it.
        self.process = self._workspace.spawn("etcd", command, env)
        await self.process.wait_until(self._answers)

    async def _answers(self) -> bool:
        """By name, because another sandbox's etcd may have won the port."""
        members = (await self._call("cluster/member/list", {})).get("members", ())
        return any(member.get("name") == self._name for member in members)

    async def _call(self, method: str, body: Json) -> Json:
        url, timeout = f"{self.url}/v3/{method}", aiohttp.ClientTimeout(total=10)
        async with aiohttp.request("POST", url, json=body, timeout=timeout, raise_for_status=True) as response:
            reply: Json = await response.json()
            return reply


class ApiServer(Server):
    """Restartable on the same port at any version."""

    def __init__(
        self, workspace: Workspace, credentials: Credentials, etcd: Etcd, version: str, flags: Sequence[str]
    ) -> None:
        self._workspace = workspace
        self._credentials = credentials
        self._etcd = etcd
        self._flags = flags
        self._tls = ssl.create_default_context(cafile=credentials.ca_file)
        self.version = version
        self.port = 0

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    async def start(self) -> None:
        if not self.running:
            await (self._launch() if self.port else retry_if_port_taken(self._launch_on_new_port))

    async def restart(self) -> None:
        await self.kill()
        await self.start()

    async def _launch_on_new_port(self) -> None:
        self.port = free_port()
        await self._launch()

    async def _launch(self) -> None:
        credentials = self._credentials
        command = [
            str(await programs.find("kube-apiserver", self.version)),
            f"--etcd-servers={self._etcd.url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={credentials.cert_file}",
            f"--tls-private-key-file={credentials.key_file}",
            f"--token-auth-file={credentials.token_file}",
            f"--service-account-key-file={credentials.service_account_key_file}",
            f"--service-account-signing-key-file={credentials.service_account_key_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            # No node lifecycle controller runs to lift the not-ready taint.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            # With it, a watch from no resource version fails on an etcd older than 3.4.31.
            "--feature-gates=WatchList=false",
            # Otherwise open watches hold up a graceful stop for a minute.
            "--shutdown-watch-termination-grace-period=1s",
            "--shutdown-send-retry-after",
            *self._flags,
        ]
        self.process = self._workspace.spawn("kube-apiserver", command)
        await self.process.wait_until(self._is_ready)

    async def _is_ready(self) -> bool:
        headers = {"Authorization": f"Bearer {self._credentials.tokens['admin']}"}
        url, timeout = f"{self.url}/readyz", aiohttp.ClientTimeout(total=5)
        async with aiohttp.request("GET", url, headers=headers, timeout=timeout, ssl=self._tls) as response:
            return response.status == 200


SERVICE_ACCOUNT = Kind("", "v1", "serviceaccounts", "ServiceAccount")

_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "replicaset",
    "replicationcontroller",
    "resourcequota",
    "serviceaccount",
    "statefulset",
)
_CLIENT_FLAGS = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=2000", "--kube-api-burst=4000")
# An HPA acts within a second, counts a new pod's usage at once, and scales down as readily as up.
_HPA_FLAGS = (
    "--horizontal-pod-autoscaler-sync-period=500ms",
    "--horizontal-pod-autoscaler-cpu-initialization-period=0s",
    "--horizontal-pod-autoscaler-initial-readiness-delay=0s",
    "--horizontal-pod-autoscaler-downscale-stabilization=0s",
)


class ControllerManager(Server):
    """With only the controllers that make, count and remove pods."""

    def __init__(self, workspace: Workspace, kubeconfig: Path, kube: KubeClient, *, hpa: bool = False) -> None:
        self._workspace = workspace
        self._kubeconfig = kubeconfig
        self._kube = kube
        self._hpa = hpa

    async def start(self, version: str) -> None:
        controllers = (*_CONTROLLERS, "horizontalpodautoscaling") if self._hpa else _CONTROLLERS
        command = [
            str(await programs.find("kube-controller-manager", version)),
            f"--kubeconfig={self._kubeconfig}",
            f"--controllers={','.join(controllers)}",
            *_CLIENT_FLAGS,
            # The API server has streaming lists off, so each would be refused first.
            "--feature-gates=WatchListClient=false",
            *(_HPA_FLAGS if self._hpa else ()),
        ]
        self.process = self._workspace.spawn("kube-controller-manager", command)
        await self.process.wait_until(self._is_working)

    async def _is_working(self) -> bool:
        """It serves no port, so the sign of life is the account that it gives each namespace."""
        return await self._kube.find(SERVICE_ACCOUNT, "default", "default") is not None


class Scheduler(Server):
    """For tests in which it matters where a pod may run."""

    def __init__(self, workspace: Workspace, kubeconfig: Path) -> None:
        self._workspace = workspace
        self._kubeconfig = kubeconfig

    async def start(self, version: str) -> None:
        command = [
            str(await programs.find("kube-scheduler", version)),
            f"--kubeconfig={self._kubeconfig}",
            *_CLIENT_FLAGS,
        ]
        self.process = self._workspace.spawn("kube-scheduler", command)
        await self.process.wait_until(self._has_started)

    async def _has_started(self) -> bool:
        """It serves no port, and writes nothing until there is a pod."""
        return self.process is not None and "Starting Kubernetes Scheduler" in self.process.log()
