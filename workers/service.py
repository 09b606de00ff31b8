"""Starts the bridge, the worker, or both with the recommender."""

import asyncio
import contextlib
import gc
import logging
import os
from pathlib import Path

from temporalio.worker import Worker

from podfit.api import kinds
from podfit.api.crds import target_dropping_problem
from podfit.api.vpa import Flavor
from podfit.errors import PodfitError
from podfit.kube.config import in_cluster
from podfit.kube.errors import KubeError
from podfit.local.temporal import TemporalServer
from workers import profiles
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.onboarding_controller import OnboardingController
from workers.bridge.signaller import Signaller
from workers.bridge.vpa_controller import VpaController
from workers.recommender.service import Recommender
from workers.runtime.connection import Runtime, cluster_name, served_flavors
from workers.runtime.process import Process
from workers.runtime.settings import Settings
from workers.runtime.telemetry.gauges import Flag, PodGauges
from workers.runtime.telemetry.savings import SavingsGauges
from workers.runtime.telemetry.temporal_sdk import observed_client_options
from workers.runtime.temporal import TemporalLink, connect_config
from workers.worker import build_worker

_log = logging.getLogger(__name__)
_DRAIN_SECONDS = 20


async def serve(process: Process, settings: Settings, *, bridge: bool, worker: bool) -> None:
    options = settings.serving_options()
    runtime = await Runtime.connect(settings, dry_run=settings.dry_run)
    process.resources.push_async_callback(runtime.kube.close)
    mirror, flavors = runtime.mirror, served_flavors(settings)
    runtime.watch_vpas(flavors)
    profiles.watch_profiles(runtime, settings)
    dispatcher, pollers = Dispatcher(settings.resync_period), []
    mirror.watch(kinds.POD)
    if bridge:
        controllers = [
            VpaController(flavor, mirror, options, dispatcher, dry_run=settings.dry_run) for flavor in flavors
        ]
        for controller in controllers:
            dispatcher.add(controller)
        if Flavor.STANDARD in flavors:
            dispatcher.add(OnboardingController(mirror, settings.onboarding_options(), dispatcher))
        process.metrics.register(PodGauges([controller.tallies for controller in controllers]))
        process.metrics.register(SavingsGauges([controller.accounts for controller in controllers]))
        pollers = profiles.bridge_profiles(runtime, settings, dispatcher)
        for poller in pollers:
            process.resources.callback(poller.close)
    recommender = Recommender(process, runtime, settings) if bridge and worker else None

    await process.from_api_server(mirror.refresh_server)
    cluster = await process.from_api_server(lambda: cluster_name(runtime.kube, settings))
    await process.fill(mirror)
    await _warn_about_crds(runtime, flavors)
    if recommender:
        process.spawn(recommender.run())

    config = await _temporal_config(process, may_start=bridge and worker)
    link = TemporalLink(config | await observed_client_options(process.resources))
    process.not_ready = lambda: link.problem or mirror.broken_watches()
    process.metrics.register(Flag("podfit_temporal_up", "1 while Temporal answers", lambda: not link.problem))
    client = await link.wait_until_connected()
    process.spawn(link.monitor(client))
    if worker:
        await _start_worker(process, build_worker(client, cluster, runtime, settings, options))
    if bridge:
        process.spawn(dispatcher.run(Signaller(client, cluster, settings.linger, search=settings.search_attributes)))
        for poller in pollers:
            process.spawn(poller)
    # What is loaded by now stays, so the collector need not walk it again and again.
    gc.freeze()
    # A pass makes thousands of short-lived objects and hardly a cycle; the default of 700 collects many times in each.
    gc.set_threshold(50_000)
    _log.info(
        "serving %s (Kubernetes %s) as cluster %s, with Temporal at %s",
        *(runtime.kube.server, runtime.state.server.version, cluster, link.address),
    )


async def _start_worker(process: Process, worker: Worker) -> None:
    async def drain() -> None:
        # With Temporal down there is nobody to hand the work back to.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(worker.shutdown(), _DRAIN_SECONDS)

    process.spawn(worker.run())
    process.draining.push_async_callback(drain)


async def _temporal_config(process: Process, *, may_start: bool) -> dict[str, object]:
    config = connect_config()
    if config.get("target_host"):
        return config
    if in_cluster() or not may_start:
        raise PodfitError("no Temporal is configured; set TEMPORAL_ADDRESS, or a profile in Temporal's config file")
    directory = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "podfit"
    directory.mkdir(parents=True, exist_ok=True)
    server = TemporalServer(directory / "temporal.db", port=7233, ui_port=8233)
    await process.resources.enter_async_context(server)
    _log.info("no Temporal is configured, so one runs here with its data in %s; UI: %s", directory, server.ui_url)
    return {"target_host": server.address}


async def _warn_about_crds(runtime: Runtime, flavors: list[Flavor]) -> None:
    if Flavor.KATALYST in flavors and runtime.mirror.serves(kinds.KATALYST_VPA):
        with contextlib.suppress(KubeError):  # Reading CRDs is a courtesy, not a needed permission.
            crd = await runtime.kube.get(kinds.CRD, "", kinds.KATALYST_VPA.full_name)
            if problem := target_dropping_problem(crd):
                _log.warning("%s", problem)
    missing = [flavor.kind.full_name for flavor in flavors if not runtime.mirror.serves(flavor.kind)]
    if missing:
        _log.log(
            logging.WARNING if len(missing) == len(flavors) else logging.INFO,
            "missing CRD, served as soon as it is installed: %s%s",
            ", ".join(missing),
            "; run `podfit crds | kubectl apply -f -`" if kinds.KATALYST_VPA.full_name in missing else "",
        )
