"""Copies what has just been written to a generated VPA into its backup."""

import logging
from collections.abc import Mapping

from podfit.api.kinds import BACKUP
from podfit.api.vpa import Vpa
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError

_log = logging.getLogger(__name__)


async def back_up(kube: KubeClient, vpa: Vpa, annotations: Mapping[str, str | None]) -> None:
    """A failure holds up nothing. The bridge sees a backup that is missing or behind, and has it mended."""
    if not vpa.generated:
        return
    try:
        await kube.patch(BACKUP, vpa.namespace, vpa.name, {"metadata": {"annotations": dict(annotations)}})
    except KubeError as error:
        _log.debug("cannot back up %s: %s", vpa.title, error)
