"""The webhook against the same server answering a constant. Run as a module, this is that server."""

import asyncio
import random
import ssl
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

import aiohttp
import orjson
import uvloop

from benchmarks.realistic_pod import realistic_pod
from benchmarks.report import Row, p99, ratio_row
from benchmarks.rig import each, fresh_rig
from podfit.api.base import Json
from podfit.api.kinds import REPLICA_SET
from podfit.local.process import LOOPBACK, free_port, is_free
from tests.harness import eventually, objects
from tests.harness.runner import environment
from workers.runtime.process import listen
from workers.webhook.server import Answer, Certificate, reviews_app

VPAS = 2000


async def webhook(runs: int) -> AsyncIterator[Row]:
    async with fresh_rig(controller_manager=False, node=False) as rig:
        reviews = []

        async def workload(name: str) -> None:
            owner = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name))
            await rig.ns.standard_vpa(name, owner)
            await rig.recommend_cpu(name, f"{101 + len(reviews)}m")
            reviews.append(_review(rig.ns.name, realistic_pod(owner, 0)))

        await each((f"w{index}" for index in range(VPAS)), workload)
        files, ours, constant = rig.sandbox.credentials, free_port(), free_port()
        await rig.podfit(
            "webhook", "--port", ours, "--tls-cert-file", files.cert_file, "--tls-private-key", files.key_file
        )
        command = [sys.executable, "-m", __name__, str(constant), files.cert_file, files.key_file]
        rig.workspace.spawn("constant", command, environment())
        await eventually(lambda: not is_free(constant))

        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=files.ca_file))
        samples: dict[int, list[list[float]]] = {ours: [], constant: []}
        async with aiohttp.ClientSession(connector=connector) as session:
            for run in range(runs):
                random.Random(run).shuffle(reviews)
                for port, timings in samples.items():
                    timings.append([await _ask(session, port, review, patched=port == ours) for review in reviews])
        for title, figure in (("p99", p99), ("median", median)):
            work = f"Webhook with 2,000 VPAs cached, one review at a time, {title}"
            yield ratio_row(work, list(map(figure, samples[ours])), list(map(figure, samples[constant])))


def _review(namespace: str, pod: Json) -> bytes:
    request = {"uid": "1", "operation": "CREATE", "kind": {"group": "", "kind": "Pod"}, "namespace": namespace}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | {"object": pod}}
    return orjson.dumps(review)


async def _ask(session: aiohttp.ClientSession, port: int, review: bytes, *, patched: bool) -> float:
    began = time.perf_counter()
    async with session.post(f"https://{LOOPBACK}:{port}/pod", data=review, raise_for_status=True) as response:
        answer = await response.read()
    elapsed = time.perf_counter() - began
    if (b"JSONPatch" in answer) != patched:
        raise RuntimeError(f"unexpected answer: {answer!r}")
    return elapsed


async def _serve_constant(port: int, cert_file: Path, key_file: Path) -> None:
    async def allow(_: Json) -> Answer:
        return Answer()

    tls = Certificate(cert_file, key_file, ssl.TLSVersion.TLSv1_2).context
    await listen(reviews_app({"pod": allow}), LOOPBACK, port, AsyncExitStack(), "the port", tls)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve_constant(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])))
