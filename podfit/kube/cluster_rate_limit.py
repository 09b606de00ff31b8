"""A cluster-wide rate limit, kept on a Lease so that it holds across workers, restarts and a wiped Temporal."""

import asyncio
import math
import time

import msgspec

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import LEASE
from podfit.kube.client import KubeClient
from podfit.kube.errors import Refused, retry_on_conflict
from podfit.rules.pod.rate_limit import Appointment, Grant, Queue, Rate, appointment, take_in_turn

_WAITING = "podfit.dev/waiting"


class ClusterRateLimit:
    def __init__(self, kube: KubeClient, namespace: str, name: str, rate: Rate) -> None:
        self._kube = kube
        self._namespace = namespace
        self._name = name
        self._rate = rate
        self._lock = asyncio.Lock()
        self._appointments: dict[str, Appointment] = {}

    async def take(self, namespace: str, wanted: int) -> Grant:
        """Tokens are stored as spent before they are used. Raises if the count cannot be read or stored."""
        if self._rate.per_second <= 0 or self._kube.dry_run or not wanted:
            return Grant(wanted, 0, 0, {})
        async with self._lock:
            return await retry_on_conflict(lambda: self._take(namespace, wanted))

    async def give_back(self) -> None:
        await self.take("", -1)

    def appointment(self, namespace: str, caller: str, wanted: int, grant: Grant) -> float:
        """In how many seconds a caller that got too few tokens should come back.

        It reserves nothing. It only keeps hundreds of VPAs from all trying for each token.
        """
        now = time.monotonic()
        made = self._appointments = {name: each for name, each in self._appointments.items() if each.at > now}
        if caller not in made or made[caller].namespace != namespace:
            made[caller] = appointment(self._rate, grant, list(made.values()), namespace, wanted, now)
        return made[caller].at - now

    async def _take(self, namespace: str, wanted: int) -> Grant:
        lease = await self._kube.find(LEASE, self._namespace, self._name)
        stored = (lease or {}).get("metadata", {}).get("annotations") or {}
        full_at, waiting = self._full_at(stored), _read_queue(stored)
        grant = take_in_turn(self._rate, full_at, waiting, namespace, wanted, time.time())
        annotations = {keys.BUCKET_FULL_AT: f"{grant.full_at:.6f}", _WAITING: msgspec.json.encode(grant.queue).decode()}
        metadata: Json = {"name": self._name, "annotations": annotations}
        if lease is None:
            await self._kube.create(LEASE, self._namespace, {"metadata": metadata})
        elif grant.tokens or grant.full_at < full_at or grant.queue != waiting:
            metadata["resourceVersion"] = lease["metadata"]["resourceVersion"]
            await self._kube.patch(LEASE, self._namespace, self._name, {"metadata": metadata})
        return grant

    def _full_at(self, annotations: Json) -> float:
        text = annotations.get(keys.BUCKET_FULL_AT, "0")
        try:
            full_at = float(text)
        except ValueError:
            full_at = math.nan
        if not math.isfinite(full_at):
            raise Refused(
                f"Lease {self._namespace}/{self._name}: annotation {keys.BUCKET_FULL_AT} is not a time; remove it"
            )
        return full_at


def _read_queue(annotations: Json) -> Queue:
    """Those that wait join it again."""
    try:
        return msgspec.json.decode(annotations.get(_WAITING, "{}"), type=Queue)
    except ValueError:
        return {}
