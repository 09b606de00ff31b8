"""Carries out one step on one pod, and says what came of it."""

import contextlib
import logging
import random
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from activities.vpa.payloads import VpaHandle
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import POD
from podfit.api.pod import summarize_pod
from podfit.api.vpa import Flavor
from podfit.kube.client import MERGE, STRATEGIC, KubeClient
from podfit.kube.errors import Conflict, Forbidden, KubeError, NotFound, NotServed, Refused, TransientError
from podfit.kube.events import About, Event
from podfit.rules.model.plan import Action, Step
from podfit.rules.model.reasons import ANSWERS_TO_HARM, Reason
from podfit.rules.pod.steps import overruled_record, refused_record

_log = logging.getLogger(__name__)
# Dashboards and alerts written for the standard updater select its events by this.
_STANDARD_SOURCE = "vpa-updater"
# The shortest timeout that an admission webhook can have, and its default.
_HUNG_SECONDS = 1
_USUAL_TIMEOUT_SECONDS = 10


class Reach(Enum):
    """Which other pods of the batch would get the same answer."""

    NONE = auto()
    LIKE = auto()
    """Those with the same change."""
    ALL = auto()


class Failure(NamedTuple):
    reason: Reason
    detail: str = ""
    retry_after: float = 0
    reach: Reach = Reach.NONE


class PodWriter:
    def __init__(self, kube: KubeClient, vpa: VpaHandle, record_event: Callable[[Event], None]) -> None:
        self._kube = kube
        self._vpa = vpa
        self._record_event = record_event

    async def carry_out(self, step: Step) -> Failure | None:
        began = time.monotonic()
        try:
            if step.action is Action.EVICT:
                await self._evict(step)
            elif step.action is Action.RESIZE:
                if failure := await self._resize(step):
                    return failure
            else:
                await self._annotate(step, step.annotations or {}, step.version)
        except KubeError as error:
            return after_waiting(_classify(step, error), step, time.monotonic() - began)
        self._record_events(step)
        return None

    async def _resize(self, step: Step) -> Failure | None:
        """Only a refusal of the resize itself is recorded. One of the annotation says nothing against the size."""
        version = step.version
        if step.annotations and step.annotate_first:
            try:
                version = await self._annotate(step, step.annotations, version)
            except Refused:
                if step.reason in (Reason.RESIZE, Reason.END_BOOST):
                    raise
        body = {"metadata": {"resourceVersion": version}, "spec": step.resize_patch()}
        try:
            stored = await self._patch(step, body, "resize", STRATEGIC)
        except Refused as error:
            failure = _classify(step, error)
            return (
                await self._record_refusal(step, failure)
                if step.refusal_record and failure.reach is not Reach.ALL
                else failure
            )
        later = {} if step.annotate_first else dict(step.annotations or {})
        pod = summarize_pod(
            {"metadata": {"annotations": stored["metadata"].get("annotations")}, "spec": stored.get("spec")}
        )
        if record := overruled_record(step, pod, int(time.time())):
            later[keys.LAST_CHANGE] = record
        if later:
            try:
                await self._annotate(step, later)
            except KubeError as error:
                _log.warning("pod %s/%s was resized but not annotated: %s", self._vpa.namespace, step.pod, error)
        return None

    async def _annotate(self, step: Step, annotations: dict[str, str | None], version: str = "") -> str:
        guard = {"resourceVersion": version} if version else {"uid": step.uid}
        body = {"metadata": guard | {"annotations": annotations}}
        patched = await self._patch(step, body)
        return str(patched["metadata"].get("resourceVersion", version))

    async def _patch(self, step: Step, body: Json, subresource: str = "", patch_type: str = MERGE) -> Json:
        return await self._kube.patch(POD, self._vpa.namespace, step.pod, body, subresource, patch_type)

    async def _evict(self, step: Step) -> None:
        eviction: Json = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": step.pod, "namespace": self._vpa.namespace},
            # A replacement may have the same name.
            "deleteOptions": {"preconditions": {"uid": step.uid}},
        }
        await self._kube.write("POST", POD.path(self._vpa.namespace, step.pod, "eviction"), eviction)

    async def _record_refusal(self, step: Step, failure: Failure) -> Failure:
        """On the pod, so that the next plan moves on to another pod or another way."""
        annotations: dict[str, str | None] = {keys.LAST_CHANGE: refused_record(step, failure.reason, failure.detail)}
        if step.annotate_first and step.reason is Reason.RESIZE:
            annotations |= dict.fromkeys((keys.IN_PLACE_UPDATED, keys.VPA_UPDATES))
        with contextlib.suppress(KubeError):
            await self._annotate(step, annotations)
        return (
            failure
            if step.reason is Reason.RESIZE or failure.reason is Reason.INFEASIBLE
            else failure._replace(reason=Reason.RESTORE_REFUSED)
        )

    def _record_events(self, step: Step) -> None:
        vpa = self._vpa
        if vpa.flavor is not Flavor.STANDARD or step.action is Action.NOTE:
            return
        pod = About(POD, vpa.namespace, step.pod, step.uid)
        if step.action is Action.EVICT:
            events = [
                (pod, "EvictedByVPA", f"Evicted by VPA {vpa.name} to get {step.message}"),
                (vpa.about, "EvictedPod", f"Evicted pod {step.pod} to get {step.message}"),
            ]
        elif step.reason is Reason.WITHDRAW:
            events = [(pod, "InPlaceResizeSkipped", f"VPA {vpa.name} went back to {step.message}")]
        else:
            events = [(pod, "InPlaceResizedByVPA", f"Resized in place by VPA {vpa.name} to {step.message}")]
        for about, reason, message in events:
            self._record_event(Event(about, reason, message, f"{step.uid}{step.version}", source=_STANDARD_SOURCE))


def after_waiting(failure: Failure, step: Step, waited: float) -> Failure:
    """What hung once will hang again. Hundreds of VPAs that retried it at once would leave no time for the others."""
    if failure.reason is not Reason.SERVER_ERROR or waited < _HUNG_SECONDS:
        return failure
    rest = 0 if step.reason in ANSWERS_TO_HARM else min(waited, _USUAL_TIMEOUT_SECONDS) * random.uniform(4, 8)
    return failure._replace(reach=Reach.LIKE, retry_after=max(failure.retry_after, rest))


def _classify(step: Step, error: KubeError) -> Failure:
    message = str(error)
    match error:
        case NotFound():
            return Failure(Reason.TERMINATED)
        case NotServed():
            return Failure(Reason.IN_PLACE_RESIZE_UNSUPPORTED, message, reach=Reach.ALL)
        case Conflict():
            return Failure(Reason.CONFLICT)
        case TransientError() if step.action is Action.EVICT and error.has_cause("DisruptionBudget"):
            return Failure(Reason.POD_DISRUPTION_BUDGET, message, reach=Reach.LIKE)
        case Forbidden() if error.has_cause("NodeCapacity"):
            return Failure(Reason.INFEASIBLE, message)
        case Forbidden() if error.has_cause("UnsupportedPlatform"):
            return Failure(Reason.POD_RESIZE_UNSUPPORTED, message)
        case Forbidden():
            reach = Reach.ALL if error.lacks_permission else Reach.LIKE if error.exceeds_quota else Reach.NONE
            return Failure(Reason.FORBIDDEN, message, reach=reach)
        case Refused():
            return Failure(Reason.REFUSED, message)
    retry_after = error.retry_after if isinstance(error, TransientError) else None
    return Failure(Reason.SERVER_ERROR, message, retry_after or 0)
