"""The demo's Deployments and VPAs: how to change them, read them and wait for them."""

import asyncio
import os
import subprocess
import sys
import textwrap
from collections.abc import Awaitable, Callable
from importlib.resources import files
from itertools import count
from typing import TypeVar

import yaml

from cli.shared.output import say
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import EVENT, KATALYST_VPA, POD
from podfit.api.pod import Pod, summarize_pod
from podfit.api.records.reading import read_state
from podfit.api.records.state import Trial
from podfit.api.size import Size
from podfit.errors import PodfitError
from podfit.local.process import Process
from sandbox import Sandbox

T = TypeVar("T")

NAMESPACE, NAME, CONTAINER = "default", "web", "app"
# -P: a folder named `cli` in the user's directory must not be taken for podfit's.
PODFIT = (sys.executable, "-P", "-m", "cli")
_PATIENCE_SECONDS = 90


class DemoCluster:
    def __init__(self, sandbox: Sandbox, podfit: Process) -> None:
        self.sandbox = sandbox
        self.kube = sandbox.kube
        self._podfit = podfit
        self._parts = count(1)
        self.deployment, self.vpa = yaml.safe_load_all(files("cli.demo").joinpath("katalyst-vpa.yaml").read_text())
        self.replicas: int = self.deployment["spec"]["replicas"]

    def begin(self, heading: str) -> None:
        say()
        say(heading, label=f"{next(self._parts)}. ")

    async def output_of(self, *arguments: str) -> str:
        environment = os.environ | self.sandbox.env
        done = await asyncio.to_thread(
            subprocess.run, [*PODFIT, *arguments], env=environment, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise self._failure(f"`podfit {arguments[0]}` said: {done.stderr.strip()}")
        return done.stdout

    async def show(self, *arguments: str) -> None:
        print(textwrap.indent(f"$ podfit {' '.join(arguments)}\n{await self.output_of(*arguments)}", "   "), flush=True)

    async def set_target(self, size: Size) -> None:
        await self.kube.patch(KATALYST_VPA, NAMESPACE, NAME, target_patch(size), "status")

    async def annotate(self, annotations: dict[str, str]) -> None:
        await self.kube.patch(KATALYST_VPA, NAMESPACE, NAME, {"metadata": {"annotations": annotations}})

    async def pods(self, namespace: str = NAMESPACE) -> list[Pod]:
        return [summarize_pod(raw) for raw in await self.kube.list_all(POD, namespace)]

    async def all_running(self, size: Size | None = None) -> list[Pod]:
        """The pods if every replica is ready, and has `size` in both spec and status; else none."""
        pods = await self.pods()
        fitting = [pod for pod in pods if pod.ready and pod.applied and size in (None, pod.containers[0].actual)]
        return pods if len(fitting) == len(pods) == self.replicas else []

    async def trial(self) -> Trial | None:
        metadata = (await self.kube.get(KATALYST_VPA, NAMESPACE, NAME))["metadata"]
        return read_state(metadata.get("annotations", {}).get(keys.STATE, "{}")).trial

    async def event(self, reason: str) -> str:
        events = await self.kube.list_all(EVENT, NAMESPACE)
        return next((str(each["message"]) for each in events if each.get("reason") == reason), "")

    async def wait_for(self, what: str, look: Callable[[], Awaitable[T | None]]) -> T:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not (found := await look()):
                    self.require_podfit()
                    await asyncio.sleep(0.1)
                return found
        except TimeoutError:
            raise self._failure(f"waited {_PATIENCE_SECONDS} s in vain for {what}") from None

    def require_podfit(self) -> None:
        if self._podfit.returncode is not None:
            raise self._failure(f"`podfit run` exited with status {self._podfit.returncode}")

    def _failure(self, cause: str) -> PodfitError:
        tail = "\n".join(self._podfit.log().splitlines()[-15:])
        return PodfitError(f"the demo failed: {cause}. podfit's log ends:\n{tail}")


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise PodfitError(f"the demo failed: {otherwise}")


def target_patch(size: Size) -> Json:
    sides = {side: {"target": values} for side, values in size.to_resources().items()}
    return {"status": {"containerResources": [{"containerName": CONTAINER, **sides}]}}
