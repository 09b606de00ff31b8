"""Gives a VPA the history that it had: from its summary, or from the standard recommender's checkpoints."""

import logging
from collections.abc import Sequence

from pydantic import ValidationError

from podfit.api.base import Json, describe_invalid
from podfit.api.kinds import CHECKPOINT
from podfit.api.records.base import MOST_CONTAINERS
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotServed, Refused
from podfit.rules.advice.advisor import Advisor
from podfit.rules.advice.checkpoints import highest_in, history_from

_log = logging.getLogger(__name__)
_FEW_NAMESPACES = 4


async def start_warm(kube: KubeClient, advisors: Sequence[Advisor], now: float) -> None:
    """Raises if the checkpoints cannot be read for now, because a cold start could not be made up for."""
    for advisor in advisors:
        try:
            advisor.restore(now)
        except ValueError as error:
            _log.warning("%s: its history begins again: %s", advisor.advised.vpa.title, error)
    # A summary of another workload says that the checkpoints are of that one too.
    cold = {
        (vpa.namespace, vpa.name): each
        for each in advisors
        if (vpa := each.advised.vpa).standard and not (each.histories or each.saved_at or each.unreadable)
    }
    for checkpoint in await _checkpoints(kube, {namespace for namespace, _ in cold}):
        metadata, spec = checkpoint["metadata"], checkpoint.get("spec") or {}
        owner = cold.get((metadata["namespace"], str(spec.get("vpaObjectName"))))
        try:
            if owner and len(owner.histories) < MOST_CONTAINERS and (history := history_from(checkpoint, now)):
                owner.histories[name := str(spec.get("containerName"))] = history
                owner.peaks[name].record(history.last_at, 0, highest_in(checkpoint))
        except ValueError as error:
            cause = f"status.{describe_invalid(error)}" if isinstance(error, ValidationError) else error
            _log.warning("ignoring %s %s/%s: %s", CHECKPOINT.name, metadata["namespace"], metadata["name"], cause)


async def _checkpoints(kube: KubeClient, namespaces: set[str]) -> list[Json]:
    scopes = sorted(namespaces) if len(namespaces) <= _FEW_NAMESPACES else [""]
    try:
        return [each for namespace in scopes for each in await kube.list_all(CHECKPOINT, namespace)]
    except NotServed:
        return []
    except Refused as error:
        _log.warning("starting without the standard recommender's checkpoints: %s", error)
        return []
