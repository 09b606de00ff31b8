"""`podfit run`: the bridge, a worker and the recommender, with a Temporal of its own if it needs one."""

import logging

from podfit.kube.config import in_cluster
from podfit.local.temporal import TemporalServer, own_database
from workers.bridge.role import BridgeRole
from workers.recommender.service import Recommender
from workers.runtime.process import Process
from workers.runtime.service import Role, Service, serve
from workers.runtime.settings import Settings
from workers.worker.role import WorkerRole

_log = logging.getLogger(__name__)


class _RecommenderRole(Role):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._recommender = Recommender(service.process, service.runtime, service.settings)

    def on_filled(self) -> None:
        self.service.process.spawn(self._recommender.run())


async def serve_all(process: Process, settings: Settings) -> None:
    roles = [WorkerRole, BridgeRole, _RecommenderRole]
    await serve(process, settings, roles, start_temporal=None if in_cluster() else _start_temporal)


async def _start_temporal(process: Process) -> str:
    database = own_database()
    database.parent.mkdir(parents=True, exist_ok=True)
    server = TemporalServer(database, port=7233, ui_port=8233)
    await process.resources.enter_async_context(server)
    _log.info("no Temporal is configured, so one runs here with its data in %s; UI: %s", database.parent, server.ui_url)
    return server.address
