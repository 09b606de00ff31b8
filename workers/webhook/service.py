"""Starts the webhook."""

import asyncio
import gc
import logging
import ssl

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.kube.config import in_cluster
from workers.runtime.connection import Runtime, served_flavors
from workers.runtime.process import Process, address_of, listen
from workers.runtime.settings import WebhookSettings
from workers.webhook.handlers import Handlers
from workers.webhook.lease import keep_lease
from workers.webhook.server import Certificate, reviews_app

_log = logging.getLogger(__name__)
_TLS_VERSIONS = {"tls1_2": ssl.TLSVersion.TLSv1_2, "tls1_3": ssl.TLSVersion.TLSv1_3}
# The API server keeps calling a stopping pod until it has left the Service's endpoints.
_DRAIN_SECONDS = 5


async def serve(process: Process, settings: WebhookSettings) -> None:
    certificate = Certificate(settings.tls_cert_file, settings.tls_private_key, _TLS_VERSIONS[settings.min_tls_version])
    runtime = await Runtime.connect(settings, dry_run=settings.dry_run)
    process.resources.push_async_callback(runtime.kube.close)
    informers = runtime.informers
    informers.watch(kinds.POD)
    for flavor in served_flavors(settings):
        informers.watch(flavor.kind, needs=(kinds.LEASE, kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA))
    if served_flavors(settings):
        informers.watch_if_allowed(kinds.HPA, f"new pods are sized whatever {keys.HPA} says")
        runtime.watch_cluster_wide()
    if settings.runs("spd"):
        informers.watch(kinds.SPD)
    handlers = Handlers(runtime.kube, informers, settings)

    process.spawn(certificate.follow_files())
    await process.fill(informers)
    # What is loaded by now stays, so the collector need not walk it again and again.
    gc.freeze()

    host = settings.bind_address or (None if in_cluster() else "127.0.0.1")
    app = reviews_app(handlers.by_route())
    await listen(app, host, settings.port, process.draining, "--port or --bind-address", certificate.context)
    if in_cluster():
        process.draining.push_async_callback(asyncio.sleep, _DRAIN_SECONDS)
    if settings.runs("standard-vpa") and not settings.dry_run:
        process.spawn(keep_lease(runtime.kube, informers, settings.status_lease_update_interval))
    process.not_ready = lambda: ""
    _log.info("answering reviews for %s on %s", runtime.kube.server, address_of(host, settings.port))
