"""What was saved over a period, from the series that Prometheus has kept."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cli.savings.settings import SavingsSettings
from cli.shared.pricing import find_prices, prometheus_of, read_prices
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.savings.ledger_period import Period
from podfit.rules.savings.price_list import HOURS_A_MONTH, PriceFile, PriceList, PriceSource
from podfit.rules.savings.prices import Prices
from podfit.usage.ledger import Hours, LedgerReader
from workers.runtime.connection import cluster_name

NO_LABEL, UNLISTED = "(none)", "(unlisted)"
"""No name and no label's value has a bracket."""


class Question(NamedTuple):
    period: Period
    zone: ZoneInfo
    by: str
    """`namespace`, `workload` or a label's key."""
    namespace: str = ""

    def local(self, at: int) -> datetime:
        return datetime.fromtimestamp(at, self.zone)


class Saved(NamedTuple):
    """All but `growth` are what is left after growth."""

    core_hours: float = 0
    gib_hours: float = 0
    growth: float = 0
    saving: float = 0

    @staticmethod
    def total(parts: Iterable["Saved"]) -> "Saved":
        return Saved(*map(sum, zip(Saved(), *parts, strict=True)))


class Day(NamedTuple):
    hours: float
    """That have data."""
    saved: Saved
    node_hours: float


class Nodes(NamedTuple):
    first: float
    last: float
    hours: Hours
    """By instance type and spot."""
    mean: float
    cost: float | None
    """Where it is known, and not assumed."""


class Ledger(NamedTuple):
    title: str
    rows: dict[str, Saved]
    days: dict[Period, Day]
    gaps: list[Period]
    nodes: Nodes | None
    notes: list[str]
    prices: PriceList

    @property
    def total(self) -> Saved:
        return Saved.total(each.saved for each in self.days.values())

    @property
    def seconds_without_data(self) -> int:
        return sum(each.seconds for each in self.gaps)


async def read_ledger(
    question: Question,
    file: PriceFile | None,
    read_for: dict[tuple[str, ...], str],
    kube: KubeClient,
    given: SavingsSettings,
    as_installed: SavingsSettings,
    namespace: str,
) -> Ledger:
    """`read_for` has the context that each ledger so far was read for."""
    (client, passed_over), name = await prometheus_of(kube, given), await cluster_name(kube, as_installed)
    if client is None:
        advice = "the ledger is kept in Prometheus, and no usable one was found; --prometheus-url names one"
        raise PodfitError(". ".join([advice, *passed_over]))
    # A Service has the same name in many clusters.
    where = (client.name, kube.server * client.name.startswith("Service "), client.options.tenant)
    if (other := read_for.setdefault((*where, client.options.selector, name), given.context)) != given.context:
        raise PodfitError(f"it has the --cluster-name of {other}; give --prometheus-selector once for each --context")
    reader = await asyncio.to_thread(LedgerReader, client, name, namespace, question.period)
    cost = await asyncio.to_thread(reader.cost_of_nodes)
    # The nodes that OpenCost priced at the time may all be gone by now.
    prices = await find_prices(given, None, client if cost is not None else None, (), question.period)
    if prices.source is not PriceSource.OPENCOST:
        prices = await read_prices(kube, given, file, client, question.period)

    def read() -> Ledger:
        days, rows, offers = (
            dict[Period, Day](),
            defaultdict[str, Saved](Saved),
            defaultdict[tuple[str, ...], float](float),
        )
        for day in question.period.days(question.zone):
            saved, nodes = _priced(reader.of_namespaces(day), prices.units), reader.of_nodes(day)
            days[day] = Day(reader.hours_with_data(day), Saved.total(saved.values()), sum(nodes.values()))
            for offer, hours in nodes.items():
                offers[offer] += hours
            if question.by != "namespace":
                split = reader.of_workloads(day) if question.by == "workload" else reader.of_label(day, question.by)
                saved = _priced(split, prices.units)
            for key, each in saved.items():
                rows[key] = Saved.total([rows[key], each])
        mean = sum(offers.values()) / reader.hours_with_data(question.period)
        had = Nodes(*reader.first_and_last_nodes(), offers, mean, cost or _cost(offers, file)) if offers else None
        notes = [f"Prometheus warns that its answers may be partial: {reader.warning}"] * bool(reader.warning)
        return Ledger(kube.title, dict(rows), days, reader.gaps(), had, [*notes, *prices.notes], prices)

    return _with_remarks(await asyncio.to_thread(read), question)


def _cost(offers: Hours, file: PriceFile | None) -> float | None:
    """A spot node with no price of its own counts at the full one."""
    hourly, cost = file.hourly if file else {}, 0.0
    for (name, spot), hours in offers.items():
        if (price := hourly.get((name.lower(), spot == "true"), hourly.get((name.lower(), False)))) is None:
            return None
        cost += hours * price
    return cost


def _priced(hours: Hours, prices: Prices) -> dict[str, Saved]:
    rows = defaultdict[str, Saved](Saved)
    for (resource, of, *names), amount in hours.items():
        net = -amount if of == "growth" else amount
        cores, gibs = (net, 0.0) if resource == "cpu" else (0.0, net / 2**30)
        money, name = (cores * prices.cpu + gibs * prices.memory) / HOURS_A_MONTH, "/".join(names) or NO_LABEL
        rows[name] = Saved.total([rows[name], Saved(cores, gibs, -money if of == "growth" else 0, money)])
    return rows


def _with_remarks(ledger: Ledger, question: Question) -> Ledger:
    rows, notes = ledger.rows, ledger.notes
    if rows.keys() == {NO_LABEL}:
        notes.append(f"no workload with a saving had the label {question.by}, nor had its pods or its namespace")
    rest = Saved(*(whole - part for whole, part in zip(ledger.total, Saved.total(rows.values()), strict=True)))
    if max(map(abs, rest)) > 0.005:
        rows[UNLISTED] = rest
        notes.append(f"{UNLISTED} are the workloads for which Prometheus has no podfit_ledger_workload_requests")
    if ledger.nodes is None:
        notes.append("the nodes are not known; may podfit's bridge list them?")
    return ledger
