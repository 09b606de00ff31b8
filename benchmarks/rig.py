"""What every benchmark stands on: a fresh sandbox, podfit's processes, and ways to watch them."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA, POD, STANDARD_VPA
from podfit.local.process import Workspace
from sandbox import Sandbox
from tests.harness import Histories, Namespace, Podfit, eventually, objects
from tests.harness.crds import all_crds
from tests.harness.runner import PodfitFactory

T = TypeVar("T")

REQUESTS_AT_ONCE = 32
PATIENCE = 1200


@dataclass
class Rig:
    sandbox: Sandbox
    ns: Namespace
    workspace: Workspace
    temporal: Histories
    factory: PodfitFactory

    async def beside(self, namespace: str) -> "Rig":
        """The same sandbox, with another namespace."""
        return replace(self, ns=await Namespace.fresh(self.sandbox, namespace))

    async def podfit(self, command: str, *flags: object, **options: Any) -> Podfit:
        """With the client's rate limit off, unless a flag says otherwise."""
        process: Podfit = await self.factory(command, "--kube-api-qps", "0", *flags, wait=False, **options)
        await eventually(process.is_ready, PATIENCE, interval=0.05)
        return process

    async def deployments(self, names: Iterable[str], replicas: int, **options: Any) -> None:
        await each(names, lambda name: self.ns.deployment(name, replicas=replicas, wait=False, **options))

        async def all_ready() -> None:
            deployments = await self.sandbox.kube.request("GET", f"/apis/apps/v1/namespaces/{self.ns.name}/deployments")
            assert all(d["status"].get("readyReplicas") == d["spec"]["replicas"] for d in deployments["items"])

        await eventually(all_ready, PATIENCE, interval=2)

    async def set_cpu(self, vpa: str, cpu: str) -> None:
        """A Katalyst VPA's target, in one request."""
        status = {"containerResources": [objects.katalyst_target(requests={"cpu": cpu})]}
        await self.ns.patch(KATALYST_VPA, vpa, {"status": status}, "status")

    async def recommend_cpu(self, vpa: str, cpu: str, **bounds: Json) -> None:
        """A standard VPA's."""
        status = {"recommendation": {"containerRecommendations": [objects.recommendation({"cpu": cpu}, **bounds)]}}
        await self.ns.patch(STANDARD_VPA, vpa, {"status": status}, "status")

    async def settle(self) -> None:
        """Until the node has applied every resize and no workflow is open."""
        self.sandbox.node.resume()
        quiet_since = time.monotonic()

        async def quiet() -> None:
            nonlocal quiet_since
            await self.sandbox.node.idle()
            if (await self.temporal.client.count_workflows("ExecutionStatus = 'Running'")).count:
                quiet_since = time.monotonic()
            assert time.monotonic() - quiet_since > 2

        await eventually(quiet, PATIENCE, interval=0.5)

    async def time_until_patched(
        self, change: Callable[[], Awaitable[object]], cpu: str, pods: int, selector: str = ""
    ) -> float:
        """From the start of `change` until a watch has shown this request in the spec of that many pods."""
        kube, seen = self.sandbox.kube, set()
        listing = await kube.request("GET", POD.path(self.ns.name), query={"limit": 1})
        query = {"resourceVersion": listing["metadata"]["resourceVersion"], "labelSelector": selector}
        began = time.perf_counter()
        changing = asyncio.ensure_future(change())
        async with asyncio.timeout(PATIENCE):
            async for event in kube.watch(POD, self.ns.name, query, silence=PATIENCE):
                pod = event["object"]
                if event["type"] != "BOOKMARK" and pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == cpu:
                    seen.add(pod["metadata"]["uid"])
                    if len(seen) == pods:
                        break
        elapsed = time.perf_counter() - began
        await changing
        if len(seen) < pods:
            raise RuntimeError(f"the watch ended after {len(seen)} of {pods} pods")
        return elapsed


@asynccontextmanager
async def fresh_rig(**options: Any) -> AsyncIterator[Rig]:
    async with Sandbox(crds=all_crds(), **options) as sandbox:
        with Workspace() as workspace:
            ns = await Namespace.fresh(sandbox, "bench")
            temporal = await Histories.connect(sandbox.temporal.address)
            yield Rig(sandbox, ns, workspace, temporal, PodfitFactory(workspace, ns))


async def each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int = REQUESTS_AT_ONCE) -> None:
    queue = iter(items)

    async def lane() -> None:
        for item in queue:
            await work(item)

    await asyncio.gather(*(lane() for _ in range(at_once)))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def cpu_counted(pids: dict[str, int], into: Counter[str]) -> Iterator[None]:
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    yield
    into.update({name: cpu_seconds(pid) - before[name] for name, pid in pids.items()})


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024
