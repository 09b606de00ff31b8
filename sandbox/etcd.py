"""A single etcd that trades durability for speed."""

import os
import platform
import secrets

import aiohttp

from podfit.api.base import Json
from podfit.local import programs
from podfit.local.process import LOOPBACK, Server, Workspace, free_port, retry_if_port_taken


class Etcd(Server):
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
        try:
            members = (await self._call("cluster/member/list", {})).get("members", ())
        except (aiohttp.ClientError, TimeoutError):
            return False
        return any(member.get("name") == self._name for member in members)

    async def _call(self, method: str, body: Json) -> Json:
        url, timeout = f"{self.url}/v3/{method}", aiohttp.ClientTimeout(total=10)
        async with aiohttp.request("POST", url, json=body, timeout=timeout, raise_for_status=True) as response:
            reply: Json = await response.json()
            return reply
