"""The Lease that all replicas of the webhook renew, and on which they count replacement pods."""

import asyncio
import contextlib
import logging
import math
import socket
import time
from collections.abc import Callable

import orjson
from pydantic import TypeAdapter, ValidationError

from podfit.api import annotations as keys
from podfit.api.constraints import WEBHOOK_HOLDER_PREFIX, WEBHOOK_LEASE
from podfit.api.kinds import LEASE
from podfit.api.records.base import Whole
from podfit.api.times import format_micro_time
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, KubeError, NotFound
from podfit.kube.informers import Informers
from podfit.rules.admission.new_pod import Admission
from podfit.rules.admission.replacements import Place, Replacements

_log = logging.getLogger(__name__)
_STORED = TypeAdapter(list[tuple[str, Whole]])
# With the wait for the cache, this stays within the chart's timeout for a review.
_WAIT_SECONDS = 2


async def keep_lease(kube: KubeClient, informers: Informers, interval: float) -> None:
    """Without this sign of life no updater evicts, be it podfit's or the standard one."""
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


class SharedReplacements:
    """Has the replicas share one count of replacements, in an annotation of the Lease."""

    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self.known = Replacements()
        self._kube = kube
        self._namespace = namespace
        self._version = ""
        self._lock = asyncio.Lock()

    async def take(self, admit: Callable[[], Admission]) -> Admission:
        """`admit` answers from `known`. No other replica has given the place of the answer that is returned."""
        try:
            async with asyncio.timeout(_WAIT_SECONDS), self._lock:
                while (admission := admit()).place and not await self._claim(admission.place):
                    await self._read()
        except (KubeError, TimeoutError) as error:
            cause = str(error) or "the API server is slow"
            _log.warning("counting a replacement alone, so its stage may get an extra pod: %s", cause)
            admission = admit()
        if admission.place:
            self.known.take(admission.place)
        return admission

    async def _claim(self, place: Place) -> bool:
        """Fails if the Lease has changed since it was last seen."""
        if not self._version:
            return False
        places = orjson.dumps([tuple(each) for each in (*self.known.taken(place.at), place)]).decode()
        metadata = {"resourceVersion": self._version, "annotations": {keys.REPLACEMENTS: places}}
        try:
            lease = await self._kube.patch(LEASE, self._namespace, WEBHOOK_LEASE, {"metadata": metadata})
        except Conflict:
            return False
        self._version = lease["metadata"]["resourceVersion"]
        return True

    async def _read(self) -> None:
        metadata = (await self._kube.get(LEASE, self._namespace, WEBHOOK_LEASE))["metadata"]
        self._version = metadata["resourceVersion"]
        with contextlib.suppress(ValidationError):  # The next claim replaces what is garbled.
            stored = _STORED.validate_json((metadata.get("annotations") or {}).get(keys.REPLACEMENTS, "[]"))
            self.known.learn(Place(*each) for each in stored)
