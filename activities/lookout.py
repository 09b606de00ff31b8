"""Tells whether a batch's plan still holds: before its first pod, and again before each."""

import time
from math import inf

from temporalio import activity

from activities.seen import latest
from activities.vpa_payloads import Batch
from activities.vpa_read import intent_of, read_vpa
from podfit.api.constraints import PAUSE_LEASE, summarize_lease
from podfit.api.kinds import LEASE
from podfit.api.vpa import Vpa
from podfit.api.workload import summarize_workload
from podfit.kube.client import KubeClient
from podfit.kube.informers import Informers
from podfit.rules.model.context import is_paused, pauses_around

# A budget that was counted, or a cut that was judged safe, longer ago than this may no longer hold.
PLAN_LASTS_SECONDS = 30
_JUST_CONFIRMED_SECONDS = 2
_SHARED_READ_SECONDS = 0.5


class FirstCheck:
    """It trusts no watch on its word, because one can stall."""

    def __init__(self, kube: KubeClient, informers: Informers) -> None:
        self._kube = kube
        self._informers = informers
        self._unpaused_at = -inf

    async def passes(self, batch: Batch) -> bool:
        risky, age = any(step.disruptive or step.cuts for step in batch.steps), time.time() - batch.planned_at
        first = activity.info().attempt == 1
        # An earlier attempt may have spent part of the budget, or its first pods have been harmed since.
        if risky and (not first or age > PLAN_LASTS_SECONDS):
            return False
        confirmed = batch.confirmed and first and age < (_JUST_CONFIRMED_SECONDS if risky else PLAN_LASTS_SECONDS)
        vpa = await self._vpa(batch, confirmed)
        if vpa is None or not _is_as_planned(vpa, batch) or (risky and await self._workload_is_paused(vpa)):
            return False
        return await self._is_unpaused(reread=risky)

    async def _workload_is_paused(self, vpa: Vpa) -> bool:
        if (kind := self._informers.state.workload_kind(vpa.target)) is None:
            return False
        raw = await self._kube.find(kind, vpa.namespace, vpa.target.name)
        return raw is not None and is_paused(summarize_workload(kind, raw))

    async def _vpa(self, batch: Batch, confirmed: bool) -> Vpa | None:
        """A watch that has shown this pass's own write was alive after the plan."""
        handle = batch.vpa
        if confirmed and await self._informers.has_seen(handle.flavor.kind, latest([handle.version])):
            return _watched(self._informers, batch)
        return await read_vpa(self._kube, handle.flavor, handle.namespace, handle.name)

    async def _is_unpaused(self, *, reread: bool) -> bool:
        """Batches that only grow pods share a read that has just been made."""
        if reread or time.monotonic() > self._unpaused_at + _SHARED_READ_SECONDS:
            began = time.monotonic()
            raw = await self._kube.find(LEASE, self._informers.scope.lease_namespace, PAUSE_LEASE)
            if raw and summarize_lease(raw).paused:
                self._unpaused_at = -inf
                return False
            self._unpaused_at = began
        return True


class Lookout:
    """Tells from the worker's watches, at no cost, whether a person has stepped in since the batch began."""

    def __init__(self, informers: Informers, batch: Batch) -> None:
        self._informers = informers
        self._batch = batch
        # The watch may be behind the plan, so only a change in it counts.
        self._seen = _watched(informers, batch)
        self.outdated = False

    def finds_it_outdated(self) -> bool:
        pause = self._informers.state.leases.get(self._informers.scope.lease_namespace, PAUSE_LEASE)
        vpa, before = _watched(self._informers, self._batch), self._seen
        self._seen = vpa
        self.outdated |= bool(pause and pause.paused) or (vpa is not before and not _is_as_planned(vpa, self._batch))
        self.outdated |= vpa is not None and any(pauses_around(vpa, self._informers.state))
        return self.outdated


def _watched(informers: Informers, batch: Batch) -> Vpa | None:
    return informers.state.vpas[batch.vpa.flavor].get(batch.vpa.namespace, batch.vpa.name)


def _is_as_planned(vpa: Vpa | None, batch: Batch) -> bool:
    return vpa is not None and intent_of(vpa, restless=batch.restless) == batch.intent
