"""Surveys workloads from one reading of the metrics API, where there is no Prometheus."""

from itertools import groupby

from cli.layout import some_of
from cli.scan.result import Scan
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.advice.advisor import Trouble
from podfit.rules.advice.entry import Doubt
from podfit.rules.advice.history import History
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.advice.roster import Member
from podfit.rules.advice.survey import Evidence, Survey
from podfit.usage.metrics_api import Snapshot, read_snapshot

_SAMPLE_SECONDS = 60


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
                for each in survey.members
            }
            scan.findings.append(survey.finding(evidence, scan.at))
    scan.notes += [f"no usage for {some_of(where, 8)}: {why}" for why, where in failures.items()]
    if scan.source == "metrics-api":
        scan.notes.append("only a snapshot from the metrics API was to be had, and that shows no peaks")


def _evidence(snapshot: Snapshot, namespace: str, member: Member, options: AdviceOptions) -> Evidence:
    name, sample = (
        member.name,
        snapshot.sample(namespace, member.name, member.replicas, _SAMPLE_SECONDS, member.leaks_from),
    )
    if sample is None:
        return Evidence(trouble=Trouble(Doubt.MISSING, f"the metrics API has no recent usage of container {name}"))
    trouble = None
    if not sample.whole:
        trouble = Trouble(Doubt.PARTIAL, f"the metrics API lacks some replicas of container {name}")
    elif options.min_history > _SAMPLE_SECONDS:
        trouble = Trouble(Doubt.TOO_SHORT, f"there is only a snapshot of container {name}'s usage")
    return Evidence(History.beginning_with(sample, member.headroom), trouble)
