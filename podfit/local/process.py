"""Child processes that log to files and never outlive their parent."""

import asyncio
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import aiohttp

from podfit.errors import PodfitError

LOOPBACK = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a server's port while it restarts.
_PORTS = range(15000, 32000)
_PORT_ATTEMPTS = 5
_POLL_SECONDS = 0.05
_ports_given: set[int] = set()


class StartError(PodfitError):
    """A server did not come up. The message ends with the last lines of its log."""


class PortTaken(StartError):
    pass


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)
        if port not in _ports_given and is_free(port):
            _ports_given.add(port)
            return port


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


async def retry_if_port_taken(start: Callable[[], Awaitable[None]]) -> None:
    """A port can be taken between choosing it and binding it. `start` must choose anew on each call."""
    for _ in range(_PORT_ATTEMPTS - 1):
        try:
            return await start()
        except PortTaken:
            continue
    return await start()


class Process:
    """Polls a plain `Popen`, because uvloop's subprocesses cannot join a process group."""

    def __init__(self, name: str, popen: subprocess.Popen[bytes], log_file: Path) -> None:
        self.name = name
        self.pid = popen.pid
        self.log_file = log_file
        self._popen = popen

    @property
    def returncode(self) -> int | None:
        return self._popen.poll()

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    async def wait_until(self, ready: Callable[[], Awaitable[bool]], timeout: float = 120) -> None:
        """Raises `StartError`, with the process ended, if it exits or is not ready in time."""
        deadline = time.monotonic() + timeout
        while self.returncode is None and time.monotonic() < deadline:
            with suppress(aiohttp.ClientError, TimeoutError):  # It does not listen yet.
                if await ready():
                    return
            await asyncio.sleep(2 * _POLL_SECONDS)
        code = self.returncode
        await self.kill()
        outcome = f"was not ready after {timeout:.0f} s" if code is None else f"exited with status {code}"
        log = self.log()
        tail = "\n".join(line[:400] for line in log.splitlines()[-15:])
        family = PortTaken if "address already in use" in log.lower() else StartError
        raise family(f"{self.name} {outcome}; its log ends:\n{tail}")

    async def wait(self) -> int:
        while (code := self.returncode) is None:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        return code

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    async def kill(self) -> int:
        self._popen.kill()
        return await self.wait()

    async def stop(self, grace: float = 10) -> int:
        """SIGTERM, and SIGKILL after `grace` seconds."""
        self._popen.terminate()
        try:
            return await asyncio.wait_for(self.wait(), grace)
        except TimeoutError:
            return await self.kill()


class Workspace:
    """A private temporary directory and a group of processes. Both go, however this process ends."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="podfit-"))
        self._children: list[subprocess.Popen[bytes]] = []
        # A group of its own also keeps Ctrl-C from reaching the servers before their clients have stopped.
        self._guardian = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("guardian.py"), self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def spawn(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Process:
        log_file = self.directory / f"{name}-{len(self._children)}.log"
        with log_file.open("wb") as log:
            try:
                popen = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=env,
                    process_group=self._guardian.pid,
                )
            except OSError as error:
                raise StartError(f"cannot start {name}: {error}") from error
        self._children.append(popen)
        return Process(name, popen, log_file)

    def close(self) -> None:
        """Does not await, so that no cancellation can leave it half done."""
        for child in reversed(self._children):
            child.kill()
            child.wait()
        shutil.rmtree(self.directory, ignore_errors=True)
        self._guardian.kill()
        self._guardian.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Server:
    """What the sandbox's servers share: at most one process at a time, which tests end and start again."""

    process: Process | None = None

    async def stop(self) -> None:
        if self.process:
            await self.process.stop()

    async def kill(self) -> None:
        if self.process:
            await self.process.kill()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.returncode is None
