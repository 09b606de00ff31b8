"""The sign of life without which no updater evicts, be it podfit's or the standard one."""

import asyncio
import logging
import math
import socket
import time

from podfit.api.constraints import WEBHOOK_HOLDER_PREFIX, WEBHOOK_LEASE
from podfit.api.kinds import LEASE
from podfit.api.times import format_micro_time
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, KubeError, NotFound
from podfit.kube.informers import Informers

_log = logging.getLogger(__name__)


async def keep_lease(kube: KubeClient, informers: Informers, interval: float) -> None:
    namespace, reported = informers.scope.lease_namespace, ""
    while True:
        problem = _stale_cache(informers) or await _renew(kube, namespace, interval)
        if problem and problem != reported:
            _log.warning(
                "the Lease %s/%s is not renewed, so evictions will stop: %s", namespace, WEBHOOK_LEASE, problem
            )
        reported = problem
        await asyncio.sleep(interval)


def _stale_cache(informers: Informers) -> str:
    """A sound watch is heard from at least once in each of its timeouts."""
    oldest = time.time() - 2 * informers.scope.watch_timeout - 5
    silent = [each.source.kind.full_name for each in informers.informers if each.heard_at < oldest]
    return f"the cache of {', '.join(silent)} is stale" if silent else ""


async def _renew(kube: KubeClient, namespace: str, interval: float) -> str:
    """Returns what went wrong. Every replica renews the one Lease; it elects nobody."""
    spec = {
        "holderIdentity": WEBHOOK_HOLDER_PREFIX + socket.gethostname(),
        "leaseDurationSeconds": math.ceil(interval),
        "renewTime": format_micro_time(time.time()),
    }
    try:
        try:
            await kube.patch(LEASE, namespace, WEBHOOK_LEASE, {"spec": spec})
        except NotFound:
            await kube.create(LEASE, namespace, {"metadata": {"name": WEBHOOK_LEASE}, "spec": spec})
    except KubeError as error:
        return "" if isinstance(error, Conflict) else str(error)
    return ""
