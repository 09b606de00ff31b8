"""The rest of Prometheus's family, and a front for a real one that goes wrong as Thanos or a gateway can."""

import asyncio
import itertools
import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from podfit.local.process import LOOPBACK, Workspace
from sandbox.prometheus import Prometheus


class VictoriaMetrics(Prometheus):
    async def start(self):
        command = ["victoria-metrics", f"-httpListenAddr={LOOPBACK}:{self.port}"]
        command += [f"-storageDataPath={self._workspace.directory / 'data'}"]
        self.process = self._workspace.spawn("victoria-metrics", command)
        await self.process.wait_until(self._is_ready)


@asynccontextmanager
async def backfilled_victoria_metrics(series):
    if not shutil.which("victoria-metrics"):
        pytest.skip("victoria-metrics is not on PATH")
    with Workspace() as workspace:
        server = VictoriaMetrics(workspace)
        await server.start()
        await server.backfill(series)
        async with aiohttp.request("GET", f"{server.url}/internal/force_flush", raise_for_status=True):
            yield server


@asynccontextmanager
async def passing_on(prometheus):
    """It adds its `warnings` and `fields` to the answers to queries that hold the text `partial`.

    It fails the queries that hold `failing`, never answers those with `hanging`, and refuses a range over `longest`.
    While `flaky`, every other query that it would answer gets a 503.
    """
    front = SimpleNamespace(warnings=[], fields={}, partial="", failing=None, hanging=None, longest=None, queries=[])
    front.flaky, closing, turns = False, asyncio.Event(), itertools.cycle((True, False))

    async def query(request):
        form = await request.post()
        front.queries.append(form["query"])
        if front.hanging and front.hanging in form["query"]:
            await closing.wait()
        if (front.failing and front.failing in form["query"]) or (front.flaky and next(turns)):
            return web.json_response({"error": "query timed out"}, status=503)
        if front.longest and int(form["end"]) - int(form["start"]) > front.longest:
            return web.json_response({"error": "the range is too long"}, status=400)
        added = {"warnings": front.warnings, **front.fields} if front.partial in form["query"] else {}
        try:
            async with aiohttp.request("POST", prometheus.url + request.path, data=form) as answer:
                return web.json_response(await answer.json() | added, status=answer.status)
        except aiohttp.ClientError:
            return web.Response(status=502)

    app = web.Application()
    app.router.add_post("/api/v1/query_range", query)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0).start()
    front.url = f"http://{LOOPBACK}:{runner.addresses[0][1]}"
    try:
        yield front
    finally:
        closing.set()
        await runner.cleanup()
