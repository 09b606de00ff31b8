"""A scan for a terminal, and the phrases that the report shares."""

from typing import NamedTuple

from cli.commands.options import PriceSettings
from cli.layout import change_cells, counted, print_notes, say, table
from cli.scan.result import Scan
from podfit.api import annotations as keys
from podfit.api.workload import Workload
from podfit.rules.advice.remarks import KNOWN_PEAK, Remark
from podfit.rules.advice.survey import Finding
from podfit.rules.savings.prices import Requests

_REMARKS_SHOWN = 5


class PerPod(NamedTuple):
    now: Requests
    then: Requests

    @staticmethod
    def of(found: Finding, *, estimated: bool = False) -> "PerPod":
        later = found.estimated if estimated else found.recommended
        return PerPod(found.footprint.per_pod({}), found.footprint.per_pod(later))

    def cells(self) -> list[str]:
        return change_cells(self.now, self.then)


def print_scan(scan: Scan, settings: PriceSettings, *, with_namespace: bool) -> None:
    prices, first = settings.prices(), 0 if with_namespace else 1

    def section(title: str, findings: list[Finding], *, estimated: bool = False) -> None:
        rows = []
        for found in findings:
            workload, known = found.workload, found.is_advised or any(each.estimate for each in found.containers)
            saved = found.unconfirmed if estimated else found.saved
            money = settings.money(prices.of(saved)) if found.is_advised or (estimated and known) else "-"
            flags = " ".join(dict.fromkeys(each.reason for each in (*found.risks, *found.remarks)))
            cells = PerPod.of(found, estimated=estimated).cells()
            rows.append(
                [workload.namespace, f"{workload.ref.kind}/{workload.name}", str(found.pods), *cells, money, flags]
            )
        if rows:
            header = ["NAMESPACE", "WORKLOAD", "PODS", "CPU/POD", "MEMORY/POD", "SAVING/MONTH", "NOTES"]
            say(title)
            table(header[first:], (row[first:] for row in rows), indent=2)
            say()

    safe = [each for each in scan.findings if not each.risks]
    section("Requests now and recommended, the largest saving first:", [each for each in safe if each.is_advised])
    section("At risk, so look at these first:", scan.at_risk)
    thin = [each for each in safe if not each.is_advised]
    section("Too little data to recommend. These are estimates, and not in the total:", thin, estimated=True)
    remarks = [(found.workload, each) for found in scan.advised for each in found.remarks]
    _list("Kept high by a peak of the last 35 days:", [each for each in remarks if each[1].reason == KNOWN_PEAK])
    _list("What else holds a size or a saving:", [each for each in remarks if each[1].reason != KNOWN_PEAK])
    if scan.findings:
        cpu, memory = change_cells(scan.requested, scan.requested.minus(scan.saved))
        say(f"{len(scan.advised)} of {counted(len(scan.findings), 'workload')} sized, from {scan.described}.")
        say(f"Requests in all: CPU {cpu}, memory {memory}.")
        say(f"Saving: {settings.money(prices.of(scan.saved))} a month, of {settings.money(prices.of(scan.requested))}.")
        say(settings.assumptions())
        say(f"Next: `-o html > report.html` shows why, and the label {keys.MODE} hands a namespace to podfit.")
    print_notes(scan.notes)


def _list(title: str, remarks: list[tuple[Workload, Remark]]) -> None:
    if remarks:
        say(title)
        for workload, remark in remarks[:_REMARKS_SHOWN]:
            say(f"{workload.namespace}/{workload.name}: {remark.message}.", indent=2)
        if len(remarks) > _REMARKS_SHOWN:
            say(f"The report and `-o csv` have the other {len(remarks) - _REMARKS_SHOWN}.", indent=2)
        say()
