"""`podfit restore`."""

from typing import Annotated

import typer

from cli.commands.flags import with_settings
from cli.commands.options import DryRun, Namespace, OptionalName, ResizeSettings, on_cluster
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient


@with_settings("context", "timeout")
def restore(
    settings: ResizeSettings,
    name: OptionalName = "",
    namespace: Namespace = "",
    every: Annotated[bool, typer.Option("--all-namespaces", "--all", "-A", help="The whole cluster.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Return a workload, a namespace or the cluster to its templates' sizes, and keep it there until `resume`."""
    from cli.answers.names import VpaName
    from cli.restore import restore_sizes

    if every == bool(name or namespace):
        raise PodfitError("give either the NAME of a VPA or a workload, or -n for a namespace, or -A for the cluster")
    wanted = VpaName.parse(name) if name else None

    async def work(kube: KubeClient, settings: ResizeSettings) -> None:
        where = "" if every else namespace or kube.default_namespace
        await restore_sizes(kube, settings, where, wanted, timeout=settings.timeout, dry_run=dry_run)

    on_cluster(settings, work)
