"""`podfit history` and `podfit savings`."""

from cli.commands.flags import with_settings
from cli.commands.options import (
    AllNamespaces,
    Namespace,
    OptionalName,
    PlanSettings,
    PriceSettings,
    ReportFormat,
    ReportOutput,
    on_cluster,
    print_json,
    print_page,
)
from cli.layout import print_notes
from podfit.kube.client import KubeClient


class SavingsSettings(PriceSettings, PlanSettings):
    pass


@with_settings("context")
def history(
    settings: PlanSettings,
    name: OptionalName = "",
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: ReportOutput = ReportFormat.TEXT,
) -> None:
    """List what was changed, why, and with what outcome."""
    from cli.answers.live import LiveCluster
    from cli.answers.names import VpaName
    from cli.proof.history import entries_of, history_json, print_history, print_history_csv

    wanted = VpaName.parse(name) if name else None

    async def work(kube: KubeClient, settings: PlanSettings) -> None:
        cluster = LiveCluster(kube, settings, "" if everywhere else namespace or kube.default_namespace)
        vpas, notes = await cluster.vpas(), cluster.notes
        entries = entries_of([wanted.pick(vpas, cluster.where)] if wanted else vpas, notes)
        if not entries:
            notes.append(f"no change is on record in {cluster.where}" + ("" if everywhere else "; -A looks in all"))
        if output == ReportFormat.JSON:
            print_json(history_json(entries, notes))
            return
        if output == ReportFormat.CSV:
            print_history_csv(entries)
        elif output == ReportFormat.HTML:
            from cli.pages import render

            print_page(render("history.html", PriceSettings(), cluster=kube.title, entries=entries, notes=notes))
        elif entries:
            print_history(entries, with_namespace=everywhere)
        print_notes(notes)

    on_cluster(settings, work)


@with_settings("cpu_price", "memory_price", "context")
def savings(
    settings: SavingsSettings,
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: ReportOutput = ReportFormat.TEXT,
) -> None:
    """Compare what pods request now with their templates."""
    from cli.answers.live import LiveCluster
    from cli.proof.savings import print_savings, print_savings_csv, savings_json, savings_of

    async def work(kube: KubeClient, settings: SavingsSettings) -> None:
        cluster = LiveCluster(kube, settings, "" if everywhere else namespace or kube.default_namespace)
        vpas, notes = await cluster.vpas(), cluster.notes
        await cluster.load_pods()
        found = await cluster.with_scales(lambda: savings_of(vpas, cluster.state, settings.prices()))
        notes += found.notes
        if not vpas:
            notes.append(f"there is no VPA in {cluster.where}" + ("" if everywhere else "; -A looks in all"))
        if output == ReportFormat.JSON:
            print_json(savings_json(found, settings, notes))
            return
        if output == ReportFormat.CSV:
            print_savings_csv(found, settings.prices())
            notes.append(settings.assumptions())
        elif output == ReportFormat.HTML:
            from cli.pages import render

            workloads = {
                f"{namespace}/{ref.kind}/{ref.name}": each for (namespace, ref), each in found.workloads.items()
            }
            print_page(
                render("savings.html", settings, cluster=kube.title, savings=found, workloads=workloads, notes=notes)
            )
        elif vpas:
            print_savings(found, settings, by_namespace=everywhere)
        print_notes(notes)

    on_cluster(settings, work)
