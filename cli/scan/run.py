"""Surveys workloads from their usage in Prometheus, or else from one reading of the metrics API. It only reads."""

import sys
import time
from functools import partial
from itertools import groupby

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from cli.scan.history import HistoryScan
from cli.scan.inventory import Inventory
from cli.scan.result import Scan
from cli.scan.settings import UsageSettings
from cli.shared.output import some_of
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.advice.advisor import Trouble
from podfit.rules.advice.containers import WorkloadContainer
from podfit.rules.advice.entry import Doubt
from podfit.rules.advice.history import History
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.advice.survey import Evidence, Survey
from podfit.rules.model.options import Options
from podfit.usage.metrics_api import Snapshot, read_snapshot
from podfit.usage.service_proxy import Found, connect, find_prometheus

_SAMPLE_SECONDS = 60


async def run_scan(
    kube: KubeClient, settings: UsageSettings, options: Options, inventory: Inventory, *, plots: bool = False
) -> Scan:
    state, advice = inventory.state, settings.advice_options()
    scan = Scan(kube.title, int(time.time()), "none", "no usage", skipped=inventory.skipped, notes=[*inventory.notes])
    surveys = [Survey(each, state, advice, options, inventory.advised(each)) for each in inventory.workloads]
    if not surveys:
        return scan
    with _progress_bar() as bar:
        task = bar.add_task("Looking for Prometheus", total=None)
        prometheus = settings.prometheus_options()
        found = (
            Found(await connect(kube, prometheus), []) if prometheus.url else await find_prometheus(kube, prometheus)
        )
        bar.update(task, description="Reading usage", total=len(surveys))
        if found.client:
            scan.source = "prometheus"
            await HistoryScan(found.client, state, scan, partial(bar.advance, task)).run(surveys, plots=plots)
        else:
            scan.notes += [
                *found.passed_over,
                "no usable Prometheus was found in the cluster; --prometheus-url names one",
            ]
            await survey_now(kube, scan, surveys, advice)
    return scan


def _progress_bar() -> Progress:
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not sys.stderr.isatty()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden)


async def survey_now(kube: KubeClient, scan: Scan, surveys: list[Survey], options: AdviceOptions) -> None:
    failures: dict[str, list[str]] = {}
    for namespace, group in groupby(surveys, lambda each: each.workload.namespace):
        try:
            snapshot, trouble = await read_snapshot(kube, [namespace], scan.at), None
            scan.source, scan.described = "metrics-api", "one snapshot from the metrics API"
        except PodfitError as error:
            snapshot, trouble = Snapshot([], scan.at), Trouble(Doubt.UNAVAILABLE, str(error))
            failures.setdefault(str(error), []).append(namespace)
        for survey in group:
            evidence = {
                each.name: Evidence(trouble=trouble) if trouble else _evidence(snapshot, namespace, each, options)
                for each in survey.containers
            }
            scan.findings.append(survey.finding(evidence, scan.at))
    scan.notes += [f"no usage for {some_of(where, 8)}: {why}" for why, where in failures.items()]
    if scan.source == "metrics-api":
        scan.notes.append("only a snapshot from the metrics API was to be had, and that shows no peaks")


def _evidence(snapshot: Snapshot, namespace: str, container: WorkloadContainer, options: AdviceOptions) -> Evidence:
    name, sample = (
        container.name,
        snapshot.sample(namespace, container.name, container.replicas, _SAMPLE_SECONDS, container.leaks_from),
    )
    if sample is None:
        return Evidence(trouble=Trouble(Doubt.MISSING, f"the metrics API has no recent usage of container {name}"))
    trouble = None
    if not sample.whole:
        trouble = Trouble(Doubt.PARTIAL, f"the metrics API lacks some replicas of container {name}")
    elif options.min_history > _SAMPLE_SECONDS:
        trouble = Trouble(Doubt.TOO_SHORT, f"there is only a snapshot of container {name}'s usage")
    return Evidence(History.beginning_with(sample, container.headroom), trouble)
