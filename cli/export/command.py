"""`podfit export`."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cli.export.directory import Directory
from cli.export.files import Change, diff_of, write_all
from cli.export.helm import Release
from cli.export.kustomize import UNMATCHED, component, components_in, without_injected
from cli.export.markdown import pull_request
from cli.export.placing import Placing
from cli.export.rendering import Source
from cli.export.sizes import Sized, sizes_to_export
from cli.scan.settings import ScanSettings
from cli.shared.flags import with_settings
from cli.shared.options import AllNamespaces, Namespace, Selector, namespace_of, on_cluster
from cli.shared.output import counted, print_notes, print_page, say
from cli.shared.policy_files import PolicyFiles, read_policy_files
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.savings.price_list import PriceList

_RELEASE_NAME = "meta.helm.sh/release-name"


def _option(name: str, metavar: str | None, text: str) -> Any:
    variable = f"PODFIT_{name.upper()}"
    return typer.Option(f"--{name}", envvar=variable, show_envvar=False, show_default=False, metavar=metavar, help=text)


@with_settings("risk", "context")
def export(
    settings: ScanSettings,
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    selector: Selector = "",
    directory: Annotated[
        Path | None, typer.Option("--output-dir", "-d", metavar="DIR", help="Write DIR/NAMESPACE/kustomization.yaml.")
    ] = None,
    into: Annotated[Path | None, _option("into", "DIR", "Edit the manifests or Helm values in DIR.")] = None,
    chart: Annotated[Path | None, _option("chart", "PATH", "A Helm chart's directory or archive.")] = None,
    values: Annotated[list[Path] | None, _option("values", "FILE", "The release's values files, in order.")] = None,
    release: Annotated[str, _option("release", "NAME", "By default the workloads' own.")] = "",
    diff: Annotated[bool, _option("diff", None, "Print the change, and write nothing.")] = False,
    form: Annotated[
        Literal["text", "markdown"],
        typer.Option(
            "--output", "-o", metavar="FORM", show_default=False, help="text, or markdown for a pull request."
        ),
    ] = "text",
    files: PolicyFiles = None,
    scan: Annotated[bool, typer.Option("--scan", help="Take the sizes from a scan, even if there are VPAs.")] = False,
) -> None:
    mistakes = {
        "give either --into or --output-dir": into and directory,
        "--values and --release need --chart": (values or release) and not chart,
        "--chart needs --into, the directory that holds the values": chart and not into,
        "--diff needs --into or --output-dir": diff and not (into or directory),
        f"--into: {into} is not a directory": into and not into.is_dir(),
    }
    if mistake := next((each for each, made in mistakes.items() if made), None):
        raise PodfitError(mistake)

    price_file, policies = settings.price_file(), read_policy_files(files)
    # What a VPA recommends was made at its recommender's level, and under the cluster's policies.
    scan = scan or bool(policies) or "risk" in settings.model_fields_set

    async def work(kube: KubeClient, as_installed: ScanSettings) -> tuple[list[Sized], list[str], PriceList | None]:
        where = namespace_of(kube, namespace, everywhere)
        sized, notes = await sizes_to_export(kube, settings, as_installed, where, selector, policies, scan=scan)
        if form != "markdown":
            return sized, notes, None
        from cli.shared.pricing import prometheus_of, read_prices

        prices = await read_prices(kube, settings, price_file, (await prometheus_of(kube, settings)).client)
        return sized, [*notes, *prices.notes], prices

    exported, notes, prices = on_cluster(settings, work)
    advised = {each.title: each.sizes for each in exported}
    changes: list[Change] = []
    try:
        if exported and into:
            changes, exported = edits_in(into, exported, notes, chart, values or [], release)
        elif directory:
            changes, exported = components_in(directory, without_injected(exported, notes), notes)
        elif exported := without_injected(exported, notes):
            notes.append(UNMATCHED + ", or the namespace" * everywhere)
    except OSError as error:
        raise PodfitError(f"cannot read {error.filename or into or directory}: {error.strerror or error}") from error
    finally:
        notes = list(dict.fromkeys(notes))
        print_notes(notes)
    if not exported:
        raise PodfitError("there is nothing to export")
    if not diff:
        write_all(changes)
    if prices:
        print_page(pull_request(exported, notes, prices, settings.money, diff_of(changes) if diff else b""))
    elif diff:
        sys.stdout.buffer.write(diff_of(changes))
    elif into:
        for each in changes:
            say(f"{os.path.relpath(each.path)}: edited")
        sized = sum(
            size.overlaid(advised[each.title][name]) == size for each in exported for name, size in each.sizes.items()
        )
        total = counted(sum(map(len, advised.values())), "container")
        say(f"{sized} of {total} sized as advised, {counted(len(changes), 'file')} changed")
    elif directory:
        for each in changes:
            count = sum(one.workload.namespace == each.path.parent.name for one in exported)
            say(f"{each.path}: {counted(count, 'workload')}")
    else:
        print(component(exported, with_namespaces=everywhere), end="")


def edits_in(
    directory: Path, exported: list[Sized], notes: list[str], chart: Path | None, values: list[Path], release: str
) -> tuple[list[Change], list[Sized]]:
    """The proven changes, and the sizes that they give. Nothing is written."""
    own_notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="podfit-") as scratch:
        source: Source
        if chart:
            source = Release(directory, Path(scratch), chart, values, *_release(exported, release))
        else:
            source = Directory(directory, Path(scratch), notes)
        edits, placed = Placing(source).place(exported, own_notes)
    notes += own_notes
    return sorted(Change(file.path, file.data, data) for file, data in edits.items()), placed


def _release(exported: list[Sized], name: str) -> tuple[str, str]:
    """Its name and namespace. Helm marks what it installs, but Argo CD does not."""
    marked = {(each.workload.annotations.get(_RELEASE_NAME, ""), each.workload.namespace) for each in exported}
    found = {each for each in marked if each[0] and name in ("", each[0])}
    found = found or {(name, namespace) for _, namespace in marked if name}
    if len(found) != 1:
        known = ", ".join(f"{release} in {namespace}" for release, namespace in sorted(found))
        raise PodfitError("name the release with --release, and its namespace with -n" + f": {known}" * bool(known))
    return found.pop()
