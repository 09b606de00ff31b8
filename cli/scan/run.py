"""Finds the usage of workloads, and surveys them. It only reads."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from cli.scan.history import HistoryScan
from cli.scan.inventory import Inventory
from cli.scan.result import Scan
from cli.scan.settings import UsageSettings
from cli.scan.snapshot import survey_now
from podfit.kube.client import KubeClient
from podfit.rules.advice.survey import Survey
from podfit.rules.model.options import Options
from podfit.usage.service_proxy import Found, connect, find_prometheus


async def run_scan(
    kube: KubeClient, settings: UsageSettings, options: Options, inventory: Inventory, *, plots: bool = False
) -> Scan:
    state, advice = inventory.state, settings.advice_options()
    scan = Scan(kube.title, int(time.time()), "none", "no usage", skipped=inventory.skipped, notes=[*inventory.notes])
    surveys = [Survey(each, state, advice, options, inventory.advised(each)) for each in inventory.workloads]
    if not surveys:
        return scan
    with _progress() as (begin, advance):
        begin("Looking for Prometheus", None)
        prometheus = settings.prometheus_options()
        found = (
            Found(await connect(kube, prometheus), []) if prometheus.url else await find_prometheus(kube, prometheus)
        )
        begin("Reading usage", len(surveys))
        if found.client:
            scan.source = "prometheus"
            await HistoryScan(found.client, state, scan, advance).run(surveys, plots=plots)
        else:
            scan.notes += [
                *found.passed_over,
                "no usable Prometheus was found in the cluster; --prometheus-url names one",
            ]
            await survey_now(kube, scan, surveys, advice)
    return scan


@contextmanager
def _progress() -> Iterator[tuple[Callable[[str, int | None], None], Callable[[int], None]]]:
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=None)
        yield (
            lambda what, total: bar.update(task, description=what, total=total),
            lambda count: bar.advance(task, count),
        )
