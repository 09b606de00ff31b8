"""`podfit export`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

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
    from workers.cli.export.sizes import sizes_to_export

    async def work(kube: KubeClient, as_installed: ExportSettings) -> tuple[list[Sized], list[str]]:
        where = "" if everywhere else namespace or kube.default_namespace
        return await sizes_to_export(kube, settings, as_installed, where, selector, scan=scan)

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
