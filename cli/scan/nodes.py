"""Reads what it takes to count a cluster's nodes, as far as the caller may, and counts them."""

from collections.abc import Iterable

from cli.scan.inventory import Inventory, list_each, why_unlisted
from podfit.api import kinds
from podfit.api.kinds import Kind
from podfit.api.node_details import CSI_NODE, VOLUME
from podfit.kube.client import KubeClient
from podfit.rules.advice.survey import Finding
from podfit.rules.savings.packing.count import count_nodes
from podfit.rules.savings.packing.problem import Resize
from podfit.rules.savings.pools import Packing
from podfit.rules.savings.price_list import PriceList


async def complete_details(kube: KubeClient, inventory: Inventory) -> tuple[bool, list[str]]:
    """Whether the nodes can be counted, and notes on what could not be read."""
    details = inventory.details

    async def why_not(*wanted: Kind) -> str:
        failures = await list_each(kube, details.add, wanted, "")
        return " and ".join(why_unlisted(*each) for each in failures.items())

    needed = [kinds.DISRUPTION_BUDGET, kinds.NAMESPACE, *([] if inventory.has_all_pods else [kinds.POD])]
    if why := inventory.why_no_nodes or await why_not(*needed):
        return False, [f"{why} in the whole cluster, so nodes are not counted, and savings are those of requests"]
    if any(each.claims for each in details.pods.values()) and (why := await why_not(VOLUME, CSI_NODE)):
        details.volumes.clear()
        return True, [f"{why}, so a pod with a volume claim keeps its node"]
    return True, []


def pack(inventory: Inventory, findings: Iterable[Finding], prices: PriceList, at: float) -> Packing:
    resizes = []
    for found in findings:
        if sizes := found.recommended:
            key = found.workload.namespace, found.workload.ref
            resizes.append(Resize(key, list(inventory.state.pods_under(*key)), found.footprint, sizes))
    return count_nodes(inventory.details, resizes, prices.nodes, at)
