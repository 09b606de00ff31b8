"""`podfit status`, `explain` and `plan`. Each imports the rules when it runs, so that `--help` need not."""

import gc
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.flags import with_settings
from cli.commands.options import (
    AllNamespaces,
    ExplainSettings,
    Format,
    Name,
    Namespace,
    OptionalName,
    Output,
    PlanSettings,
    on_cluster,
    print_json,
)
from cli.layout import print_notes
from podfit.api.constraints import EVICTION_LEASE
from podfit.kube.client import KubeClient

if TYPE_CHECKING:
    from cli.answers.assessment import Assessment


@with_settings("context")
def status(
    settings: PlanSettings,
    name: OptionalName = "",
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: Output = Format.TEXT,
) -> None:
    """List the VPAs with their sizes and states."""
    from cli.answers import as_json, as_text

    assessments, notes = _assess_live(settings, name, namespace, everywhere)
    if output is Format.JSON:
        print_json(as_json.status_json(assessments, notes))
        return
    if assessments:
        as_text.print_status(assessments, with_namespace=everywhere)
    print_notes(notes)


@with_settings("context")
def plan(
    settings: PlanSettings,
    name: OptionalName = "",
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="A YAML or JSON file, a directory, or - for standard input. Repeatable."),
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-R", help="Read subdirectories too.")] = False,
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: Output = Format.TEXT,
) -> None:
    """Show what would change, in the cluster or from files."""
    from cli.answers import as_json, as_text
    from cli.answers.files import assess_files
    from cli.answers.names import VpaName
    from cli.manifests.objects import read_manifests

    if files:
        # Nearly all that is made from here on lasts until exit, so the search for garbage would find none.
        gc.disable()
        manifests = read_manifests(list(dict.fromkeys(files)), recursive=recursive)
        assessments, notes = assess_files(
            manifests, settings.options(), namespace, VpaName.parse(name) if name else None
        )
    else:
        assessments, notes = _assess_live(settings, name, namespace, everywhere)
    if output is Format.JSON:
        print_json(as_json.plan_json(assessments, notes))
        return
    if assessments:
        as_text.print_plan(assessments)
    print_notes(notes)


@with_settings("context")
def explain(
    settings: ExplainSettings,
    name: Name,
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: Output = Format.TEXT,
) -> None:
    """Say why pods have their size. It takes pod/NAME too."""
    from cli.answers import as_json, as_text
    from cli.answers.background import read_background
    from cli.answers.live import LiveCluster
    from cli.answers.names import VpaName

    wanted = VpaName.parse(name)

    async def work(kube: KubeClient, settings: ExplainSettings) -> None:
        cluster = LiveCluster(kube, settings, "" if everywhere else namespace or kube.default_namespace)
        vpa, pod = await cluster.pick(wanted)
        (found,) = await cluster.assess([vpa])
        found = replace(found, pods=[each for each in found.pods if pod in ("", each.pod.name)])
        background = await read_background(cluster, found, settings.temporal_ui_url)
        if output is Format.JSON:
            print_json(as_json.explain_json(found, background, cluster.notes))
        else:
            as_text.print_explanation(found, background)
            print_notes(cluster.notes)

    on_cluster(settings, work)


def _assess_live(
    settings: PlanSettings, name: str, namespace: str, everywhere: bool
) -> tuple[list["Assessment"], list[str]]:
    from cli.answers.background import rate_limit_in_use
    from cli.answers.live import LiveCluster
    from cli.answers.names import VpaName

    wanted = VpaName.parse(name) if name else None

    async def work(kube: KubeClient, settings: PlanSettings) -> tuple[list["Assessment"], list[str]]:
        cluster = LiveCluster(kube, settings, "" if everywhere else namespace or kube.default_namespace)
        vpas = await cluster.vpas()
        assessments = await cluster.assess([wanted.pick(vpas, cluster.where)] if wanted else vpas)
        if not vpas:
            cluster.notes.append(f"there is no VPA in {cluster.where}" + ("" if everywhere else "; -A looks in all"))
        if any(each.evictions for each in assessments):
            in_use = await rate_limit_in_use(cluster, EVICTION_LEASE)
            assessments = [replace(each, rate_limit=in_use) for each in assessments]
        return assessments, cluster.notes

    return on_cluster(settings, work)
