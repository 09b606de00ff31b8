"""`podfit export`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from podfit.api.kinds import BUILT_IN_WORKLOADS
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from workers.cli.commands.flags import with_settings
from workers.cli.commands.options import AllNamespaces, Namespace, PlanSettings, Selector, on_cluster
from workers.cli.export.kustomize import HEADER, Sized, component
from workers.cli.layout import counted, print_notes, say
from workers.cli.scan.settings import UsageSettings


class ExportSettings(UsageSettings, PlanSettings):
    pass


@with_settings("context")
def export(
    settings: ExportSettings,
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    selector: Selector = "",
    directory: Annotated[
        Path | None, typer.Option("--output-dir", "-d", metavar="DIR", help="Write DIR/NAMESPACE/kustomization.yaml.")
    ] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Take the sizes from a scan, even if there are VPAs.")] = False,
) -> None:
    """Print the sizes as Kustomize patches, to keep in Git."""
    from workers.cli.answers.live import LiveCluster, VpasUnseen
    from workers.cli.export.sizes import from_a_scan, from_vpas

    async def work(kube: KubeClient, as_installed: ExportSettings) -> tuple[list[Sized], list[str]]:
        where = "" if everywhere else namespace or kube.default_namespace
        cluster, vpas = LiveCluster(kube, as_installed, where), []
        try:
            vpas = [] if scan else await cluster.vpas()
        except VpasUnseen as error:
            cluster.notes.append(str(error).partition(";")[0])
        if vpas:
            found = await from_vpas(cluster, vpas, selector)
        else:
            found = await from_a_scan(kube, settings, where, selector, cluster.notes)
        kinds = {each.name: each for each in BUILT_IN_WORKLOADS}
        return [
            each._replace(
                raw=each.raw
                or await kube.get(kinds[each.workload.ref.kind], each.workload.namespace, each.workload.name)
            )
            for each in found
        ], cluster.notes

    exported, notes = on_cluster(settings, work)
    print_notes(dict.fromkeys(notes))
    if not exported:
        raise PodfitError("there is nothing to export")
    if directory is None:
        print(component(exported, with_namespaces=everywhere), end="")
        return
    groups = groupby(exported, lambda each: each.workload.namespace)
    _write({directory / name / "kustomization.yaml": list(group) for name, group in groups})


def _write(files: dict[Path, list[Sized]]) -> None:
    try:
        for path in files:
            if path.exists() and HEADER.strip().encode() not in path.read_bytes():
                raise PodfitError(
                    f"{path} is not from `podfit export`, so nothing is written; choose another directory"
                )
        for path, exported in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(component(exported, with_namespaces=False))
            say(f"{path}: {counted(len(exported), 'workload')}")
    except OSError as error:
        raise PodfitError(f"cannot write {error.filename}: {error.strerror}") from error
