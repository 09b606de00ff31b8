"""Runs podfit as its users do: as a process, through its command line."""

import asyncio
import os
import subprocess
import sys

import aiohttp

from podfit.local.process import LOOPBACK, free_port, retry_if_port_taken

COMMAND = (sys.executable, "-m", "cli")
RELEASED = (sys.executable, "-m", "workers.cli")


def environment(*layers):
    """The developer's own cluster and Temporal must never leak in. A value of None unsets a variable."""
    own = ("PODFIT_", "TEMPORAL_", "KUBERNETES_", "OTEL_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    env |= {"KUBECONFIG": os.devnull, "TEMPORAL_CONFIG_FILE": os.devnull}
    env |= {"PYTHONUNBUFFERED": "1", "NO_COLOR": "1", "COLUMNS": "200"}
    for layer in layers:
        env |= layer or {}
    return {name: str(value) for name, value in env.items() if value is not None}


async def run_cli(*args, stdin=None, env=None, timeout=120, cwd=None):
    """Returns a `CompletedProcess` with text output. In a thread, since the node shares this event loop."""
    data = stdin.encode() if isinstance(stdin, str) else stdin or b""
    command = [*COMMAND, *map(str, args)]
    done = await asyncio.to_thread(
        subprocess.run, command, input=data, env=environment(env), capture_output=True, timeout=timeout, cwd=cwd
    )
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())


class Podfit:
    """One serving process: `run`, `worker`, `bridge` or `webhook`."""

    def __init__(self, workspace, args, env, source=None):
        # `python -m` looks in its working directory first.
        self._command = ("sh", "-c", 'cd "$0" && exec "$@"', source, *RELEASED) if source else COMMAND
        self._workspace = workspace
        self._env = env
        self.args = [str(arg) for arg in args]
        self.processes = []

    @property
    def process(self):
        return self.processes[-1]

    @property
    def log(self):
        """Standard output and error, of earlier starts too."""
        return "".join(process.log() for process in self.processes)

    async def start(self, *, wait=True):
        async def launch():
            self.address = f"{LOOPBACK}:{free_port()}"
            command = [*self._command, *self.args, "--http-address", self.address]
            self.processes.append(self._workspace.spawn(f"podfit-{self.args[0]}", command, self._env))
            if wait:
                await self.wait_ready()

        await retry_if_port_taken(launch)
        return self

    async def wait_ready(self):
        await self.process.wait_until(self.is_ready)

    async def is_ready(self):
        try:
            return (await self.get("/readyz"))[0] == 200
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def get(self, path):
        """The status and the text of a page such as `/metrics`."""
        timeout = aiohttp.ClientTimeout(total=10)
        async with aiohttp.request("GET", f"http://{self.address}{path}", timeout=timeout) as response:
            return response.status, await response.text()

    async def terminate(self):
        """SIGTERM. Returns the exit status, which is -9 if it had to be killed after all."""
        return await self.process.stop(grace=60)

    async def kill(self):
        await self.process.kill()

    async def wait(self, timeout=60):
        return await asyncio.wait_for(self.process.wait(), timeout)


class PodfitFactory:
    """Starts processes that serve one test's namespace under one test's cluster name."""

    def __init__(self, workspace, ns):
        self._workspace = workspace
        self._ns = ns
        self.cluster_name = ns.name
        self.started = []

    async def __call__(
        self, command="run", *flags, env=None, kubeconfig=None, ns=None, scoped=True, wait=True, source=None
    ):
        """`ns` picks another namespace and its sandbox. With `scoped=False` all namespaces are served.

        `source` is a directory with another version of podfit's code.
        """
        ns = ns or self._ns
        defaults = {"--cluster-name": self.cluster_name}
        if scoped:
            defaults["--vpa-object-namespace"] = ns.name
        given = {str(flag).partition("=")[0] for flag in flags}
        added = [word for flag, value in defaults.items() if flag not in given for word in (flag, value)]
        identity = {"KUBECONFIG": kubeconfig or ns.sandbox.kubeconfig_for("podfit")}
        podfit = Podfit(self._workspace, [command, *flags, *added], environment(ns.sandbox.env, identity, env), source)
        self.started.append(podfit)
        return await podfit.start(wait=wait)
