"""Finds a cluster's Prometheus and its prices."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

from cli.shared.options import PriceSettings
from podfit.api import kinds
from podfit.api.node_details import NodeDetails, read_node
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError
from podfit.rules.savings.ledger_period import Period
from podfit.rules.savings.price_list import PriceFile, PriceList, price_list
from podfit.usage.answer import PrometheusError
from podfit.usage.node_costs import read_node_costs
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.service_proxy import Found, connect, find_prometheus
from workers.runtime.settings.prometheus import PrometheusSettings


async def prometheus_of(kube: KubeClient, settings: PrometheusSettings) -> Found:
    options = settings.prometheus_options()
    return Found(await connect(kube, options), []) if options.url else await find_prometheus(kube, options)


async def read_prices(
    kube: KubeClient,
    settings: PriceSettings,
    file: PriceFile | None,
    client: PrometheusClient | None,
    period: Period | None = None,
) -> PriceList:
    """They say for themselves if they lack the nodes."""
    nodes = []
    with suppress(KubeError):
        nodes = list(map(read_node, await kube.list_all(kinds.NODE))) if client or file else []
    return await find_prices(settings, file, client, nodes, period)


async def find_prices(
    settings: PriceSettings,
    file: PriceFile | None,
    client: PrometheusClient | None,
    nodes: Collection[NodeDetails],
    period: Period | None = None,
) -> PriceList:
    """Prices in Prometheus count with their mean over the period, by default the last hour."""
    flags, names = settings.assumed(), {each.name for each in nodes}
    at, seconds = (period.end, period.seconds) if period else (int(time.time()), 3600)
    try:
        costs = await asyncio.to_thread(read_node_costs, client, names, at, seconds) if client else {}
    except PrometheusError as error:
        found = price_list(flags, settings.currency, nodes, file)
        return found._replace(notes=(f"OpenCost's prices could not be read: {error}", *found.notes))
    return price_list(flags, settings.currency, nodes, file, costs)
