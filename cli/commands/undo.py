"""`podfit undo`."""

from typing import Annotated

import typer

from cli.commands.flags import with_settings
from cli.commands.options import DryRun, Name, Namespace, ResizeSettings, on_cluster
from podfit.kube.client import KubeClient


@with_settings("context", "timeout")
def undo(
    settings: ResizeSettings,
    name: Name,
    dry_run: DryRun = False,
    lift: Annotated[bool, typer.Option("--lift", help="End an undo early, so that the target applies again.")] = False,
    namespace: Namespace = "",
) -> None:
    """Go back to the size before the last change, and stay there for --manual-hold."""
    from cli.answers.names import VpaName
    from cli.undo import undo_last_change

    wanted = VpaName.parse(name)

    async def work(kube: KubeClient, settings: ResizeSettings) -> None:
        await undo_last_change(kube, settings, namespace or kube.default_namespace, wanted, lift=lift, dry_run=dry_run)

    on_cluster(settings, work)
