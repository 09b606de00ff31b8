"""Temporal's development server and its web UI, on a SQLite file."""

import fcntl
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Self

import aiohttp
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from podfit.errors import PodfitError
from podfit.local import programs
from podfit.local.process import LOOPBACK, Server, Workspace, free_port, is_free, retry_if_port_taken


def own_database() -> Path:
    """Where `podfit run` keeps the data of a Temporal that it starts itself."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "podfit/temporal.db"


class TemporalServer(Server):
    """An async context manager. With no `database` its state is temporary, and is not synced to disk.

    `port` and `ui_port` are preferences: a free port replaces one that is taken.
    """

    def __init__(
        self,
        database: Path | None = None,
        *,
        port: int = 0,
        ui_port: int = 0,
        dynamic_config: Mapping[str, object] | None = None,
    ) -> None:
        self._persistent_database = database
        self._dynamic_config = dynamic_config or {}
        self._cleanup = ExitStack()
        self.port = port
        self.ui_port = ui_port

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def ui_url(self) -> str:
        return f"http://{LOOPBACK}:{self.ui_port}"

    async def __aenter__(self) -> Self:
        with ExitStack() as cleanup:
            if self._persistent_database:
                _claim(self._persistent_database, cleanup)
            self._workspace = cleanup.enter_context(Workspace())
            self.database = self._persistent_database or self._workspace.directory / "temporal.db"
            await retry_if_port_taken(self._launch_on_free_ports)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._cleanup:
            if self._persistent_database:
                await self.stop()

    async def start(self) -> None:
        """Starts it again on the same ports, after `stop` or `kill`."""
        if not self.running:
            await retry_if_port_taken(self._launch)  # It picks its internal ports itself.

    async def wipe(self) -> None:
        """Kills it, deletes its database and starts it again."""
        await self.kill()
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{self.database}{suffix}").unlink(missing_ok=True)
        await self.start()

    async def _launch_on_free_ports(self) -> None:
        self.port, self.ui_port = (p if p and is_free(p) else free_port() for p in (self.port, self.ui_port))
        await self._launch()

    async def _launch(self) -> None:
        command = [
            str(await programs.find("temporal")),
            "server",
            "start-dev",
            f"--ip={LOOPBACK}",
            f"--port={self.port}",
            f"--ui-port={self.ui_port}",
            f"--db-filename={self.database}",
            "--sqlite-pragma=journal_mode=WAL",
            f"--sqlite-pragma=synchronous={'FULL' if self._persistent_database else 'OFF'}",
            "--log-level=warn",
            *(f"--dynamic-config-value={k}={json.dumps(v)}" for k, v in self._dynamic_config.items()),
        ]
        # The user's TEMPORAL_* variables describe another server.
        env = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        self.process = self._workspace.spawn("temporal", command, env)
        await self.process.wait_until(self._is_ready)

    async def _is_ready(self) -> bool:
        try:
            # The UI comes up last.
            async with aiohttp.request("GET", self.ui_url, timeout=aiohttp.ClientTimeout(total=5)):
                pass
            client = await Client.connect(self.address)
            await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace), timeout=timedelta(seconds=5)
            )
        except (RuntimeError, RPCError):
            return False
        return True


def _claim(database: Path, cleanup: ExitStack) -> None:
    """Two servers on one file would take its shards from each other for ever."""
    try:
        database.parent.mkdir(parents=True, exist_ok=True)
        lock = cleanup.enter_context(Path(f"{database}.lock").open("w"))  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise PodfitError(
            f"another local Temporal is using {database}; stop it, or set TEMPORAL_ADDRESS to share it"
        ) from None
    except OSError as error:
        raise PodfitError(f"cannot keep Temporal's database at {database}: {error.strerror}") from error
