"""Turns advice into a Katalyst VPA's recommendation, and that into its targets."""

import logging
import time
from dataclasses import dataclass

from temporalio import activity

from activities.key import Key
from activities.live import LiveView
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA, RECOMMENDATION
from podfit.api.recommendation import Advice
from podfit.api.vpa import Flavor, Vpa
from podfit.kube.client import KubeClient
from podfit.kube.errors import Refused
from podfit.kube.events import About, Event, publish
from podfit.kube.informers import Informers
from podfit.rules.katalyst.recommendation import (
    name_write,
    proposal_write,
    recommendation_of,
    report_write,
    targets_write,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RecommendationRequest:
    key: Key
    advice: Advice | None = None


@activity.defn(name="sync_recommendation")
@dataclass
class SyncRecommendation:
    kube: KubeClient
    informers: Informers

    async def __call__(self, request: RecommendationRequest) -> None:
        """A refusal is reported, but is no reason to leave the pods off the targets that they have."""
        key, view = request.key, LiveView(self.kube, self.informers)
        served = self.informers.scope.covers(key.namespace)
        raw = await view.read(KATALYST_VPA, key.namespace, key.name) if served else None
        if raw is None or (vpa := _vpa(view, key)).deleting:
            return
        await self.informers.require(RECOMMENDATION)
        names = {vpa.name, vpa.annotations.get(keys.RECOMMENDATION_NAME, "")}
        names.update(each.name for each in self.informers.state.recommendations.by("owner", key.namespace, vpa.uid))
        for name in names:
            await view.read(RECOMMENDATION, key.namespace, name)
        try:
            await _propose(view, vpa, request.advice, raw["metadata"].get("labels") or {})
            await _deliver(view, key, request.advice)
        except Refused as error:
            about, message = About(KATALYST_VPA, key.namespace, key.name, vpa.uid), str(error)
            occasion = f"{message}{time.time() // 3600}"
            if await publish(self.kube, Event(about, "RecommendationRefused", message, occasion, warning=True)):
                _log.warning("%s: %s", vpa.title, message)


async def _propose(view: LiveView, vpa: Vpa, advice: Advice | None, labels: Json) -> None:
    if body := proposal_write(vpa, view.state, advice):
        if stored := recommendation_of(vpa, view.state):
            await view.patch(RECOMMENDATION, vpa.namespace, stored.name, body)
        else:
            await view.create(RECOMMENDATION, vpa.namespace, body | {"metadata": body["metadata"] | {"labels": labels}})


async def _deliver(view: LiveView, key: Key, advice: Advice | None) -> None:
    try:
        if body := targets_write(_vpa(view, key), view.state, advice, time.time()):
            await view.patch(KATALYST_VPA, key.namespace, key.name, body, "status")
    except Refused as error:
        await _report(view, key, str(error))
        raise
    if body := name_write(_vpa(view, key), view.state):
        await view.patch(KATALYST_VPA, key.namespace, key.name, body)
    await _report(view, key)


async def _report(view: LiveView, key: Key, refusal: str = "") -> None:
    vpa = _vpa(view, key)
    stored, body = recommendation_of(vpa, view.state), report_write(vpa, view.state, time.time(), refusal)
    if stored and body:
        await view.patch(RECOMMENDATION, key.namespace, stored.name, body, "status")


def _vpa(view: LiveView, key: Key) -> Vpa:
    """As the latest write left it."""
    vpa = view.state.vpas[Flavor.KATALYST].get(key.namespace, key.name)
    assert vpa is not None
    return vpa
