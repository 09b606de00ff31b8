"""Reads the usage of an inventory's workloads, and makes a scan of that."""

from typing import NamedTuple

from cli.scan.inventory import Inventory
from cli.scan.nodes import complete_details, pack
from cli.scan.policies import Followed, follow_policies
from cli.scan.result import Scan, Usage
from cli.scan.settings import ScanSettings
from cli.scan.usage import read_usage
from cli.shared.pricing import find_prices, prometheus_of
from podfit.kube.client import KubeClient
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.advice.survey import Finding, Survey
from podfit.rules.model.options import Options
from podfit.rules.savings.price_list import PriceFile
from podfit.usage.prometheus import PrometheusClient


class Reading(NamedTuple):
    inventory: Inventory
    advice: AdviceOptions
    options: Options
    followed: Followed
    surveys: list[Survey]
    usage: Usage
    prometheus: PrometheusClient | None

    def findings(self) -> list[Finding]:
        counted = (each for each in self.surveys if each.workload.uid not in self.followed.left_out)
        return [each.finding(self.usage.evidence[each.workload.uid], self.usage.at) for each in counted]

    @property
    def notes(self) -> list[str]:
        return [*self.followed.notes, *self.usage.notes]


async def read_workloads(
    kube: KubeClient, settings: ScanSettings, options: Options, inventory: Inventory, *, plots: bool = False
) -> Reading:
    """It reads the usage even of what a policy ignores, since another may not."""
    advice, followed = settings.advice_options(), follow_policies(inventory, options)
    surveys = [Survey(each, inventory.state, advice, options, followed.vpas[each.uid]) for each in inventory.workloads]
    prometheus = await prometheus_of(kube, settings)
    usage = await read_usage(kube, prometheus, inventory.state, surveys, advice, plots=plots)
    return Reading(inventory, advice, options, followed, surveys, usage, prometheus.client)


async def scan_cluster(
    kube: KubeClient,
    settings: ScanSettings,
    options: Options,
    inventory: Inventory,
    file: PriceFile | None,
    *,
    plots: bool,
) -> Scan:
    # Before the usage, which takes long: the pods of all namespaces should be of one time.
    counts_nodes, notes = await complete_details(kube, inventory)
    reading = await read_workloads(kube, settings, options, inventory, plots=plots)
    prices = await find_prices(settings, file, reading.prometheus, inventory.details.nodes.values())
    usage, findings = reading.usage, reading.findings()
    packing = pack(inventory, findings, prices, usage.at) if counts_nodes else None
    notes = [*inventory.notes, *reading.notes, *notes, *prices.notes, *(packing.notes if packing else ())]
    policies = reading.followed.policies
    return Scan(kube.title, usage, prices, findings, packing, policies, inventory.skipped, notes, inventory.scope)
