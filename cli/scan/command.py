"""`podfit scan`."""

from cli.scan.inventory import take_inventory
from cli.scan.output import print_scans_csv, scans_json
from cli.scan.policies import read_policies
from cli.scan.result import Scan
from cli.scan.run import scan_cluster
from cli.scan.settings import ScanSettings
from cli.scan.text import print_scans
from cli.scan.wording import notes_of, pools_in_words, prices_of
from cli.shared.clusters import on_clusters
from cli.shared.flags import with_settings
from cli.shared.options import AllNamespaces, Namespace, ReportOutput, Selector
from cli.shared.output import counted, print_json, print_notes, print_page
from cli.shared.policy_files import PolicyFiles, read_policy_files
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient


@with_settings("risk", "prometheus_url", "prometheus_history", "prices", "cpu_price", "memory_price", "context")
def scan(
    settings: list[ScanSettings],
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    selector: Selector = "",
    files: PolicyFiles = None,
    output: ReportOutput = "text",
) -> None:
    common = settings[0]
    price_file, policies = common.price_file(), read_policy_files(files)

    async def work(kube: KubeClient, given: ScanSettings, as_installed: ScanSettings, where: str) -> Scan:
        inventory = await take_inventory(kube, where, selector, as_installed.dynamic_resources)
        await read_policies(kube, inventory, options := as_installed.options(), policies)
        flags = given.sizing_as(as_installed)
        found = await scan_cluster(kube, flags, options, inventory, price_file, plots=output == "html")
        if len(settings) > 1 and (why := _why_nothing_is_known(found)):
            raise PodfitError(why)
        return found

    clusters = on_clusters(settings, namespace, everywhere, work)
    if output == "json":
        print_json(scans_json(clusters, common.currency))
    elif output == "csv":
        print_scans_csv(clusters)
        print_notes([*notes_of(clusters), *pools_in_words(clusters, common.money), *prices_of(clusters)])
    elif output == "html":
        from cli.scan.report import report

        print_page(report(clusters, common))
        print_notes(notes_of(clusters))
    else:
        print_scans(clusters, common.money, with_namespace=everywhere)
        print_notes(notes_of(clusters))
    clusters.raise_if_failed()
    for found in clusters.found.values():
        if found.usage.has_failed:
            raise PodfitError(f"Prometheus has failed for all {counted(found.usage.unread, 'workload')}")


def _why_nothing_is_known(found: Scan) -> str:
    """Beside other clusters, such a one would read as having nothing to save."""
    if not found.findings:
        return next(iter(found.skipped.values()), "")
    unread = found.usage.source != "prometheus" or found.usage.has_failed
    return "; ".join(found.usage.notes) if unread and not found.total.advised else ""
