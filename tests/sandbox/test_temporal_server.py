"""The Temporal server on its own, as `podfit run` uses it."""

import socket

import aiohttp
import pytest

from podfit.errors import PodfitError
from podfit.local.process import LOOPBACK
from podfit.local.temporal import TemporalServer
from tests.harness import Histories, eventually


async def test_state_outlives_the_server_until_it_is_wiped(tmp_path):
    database = tmp_path / "state" / "temporal.db"
    async with TemporalServer(database) as server:
        temporal = await Histories.connect(server.address)
        await temporal.client.start_workflow("Unserved", id="test/kept", task_queue="nobody")
        with pytest.raises(PodfitError, match="another local Temporal is using"):
            async with TemporalServer(database):
                pass

    async with TemporalServer(database) as server:
        temporal = await Histories.connect(server.address)
        await server.kill()
        await server.start()
        assert await temporal.is_open("test/kept")
        assert await eventually(lambda: temporal.event_count("test/")) == 2
        assert len(await temporal.events("test/kept", "WORKFLOW_EXECUTION_STARTED")) == 1
        await server.wipe()
        assert not await temporal.is_open("test/kept")


async def test_settings_apply_and_a_taken_port_is_replaced():
    with socket.create_server((LOOPBACK, 0)) as squatter:
        taken = squatter.getsockname()[1]
        async with TemporalServer(ui_port=taken, dynamic_config={"limit.maxIDLength": 100}) as server:
            assert server.ui_port != taken
            async with aiohttp.request("GET", server.ui_url) as response:
                assert response.status == 200
            client = (await Histories.connect(server.address)).client
            with pytest.raises(Exception, match="exceeds"):
                await client.start_workflow("Unserved", id="x" * 101, task_queue="nobody")
