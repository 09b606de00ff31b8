"""Copies what has just been written to a generated VPA into its backup."""

import logging
from collections.abc import Mapping

from podfit.api.kinds import BACKUP
from podfit.api.vpa import Vpa
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError

_log = logging.getLogger(__name__)


async def back_up(kube: KubeClient, vpa: Vpa, annotations: Mapping[str, str | None]) -> None:
    if vpa.generated:
        await write_backup(kube, vpa.namespace, vpa.name, annotations)


async def write_backup(kube: KubeClient, namespace: str, name: str, annotations: Mapping[str, str | None]) -> None:
    """A failure holds up nothing. The bridge sees a backup that is missing or behind, and has it mended."""
    try:
        await kube.patch(BACKUP, namespace, name, {"metadata": {"annotations": dict(annotations)}})
    except KubeError as error:
        _log.debug("cannot back up vpa %s/%s: %s", namespace, name, error)
