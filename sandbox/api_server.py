"""kube-apiserver, restartable on the same port at any version."""

import ssl
from collections.abc import Sequence

import aiohttp

from podfit.local import programs
from podfit.local.process import LOOPBACK, Server, Workspace, free_port, retry_if_port_taken
from sandbox.credentials import Credentials
from sandbox.etcd import Etcd


class ApiServer(Server):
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
        try:
            async with (
                aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(total=5)) as session,
                session.get(f"{self.url}/readyz", ssl=self._tls) as response,
            ):
                return response.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False
