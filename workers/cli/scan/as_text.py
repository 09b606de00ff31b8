"""A scan for a terminal, and the phrases that the report shares."""

from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.rules.advice.survey import KNOWN_PEAK, Finding
from podfit.rules.savings.prices import Requests
from workers.cli.commands.options import PriceSettings
from workers.cli.layout import change_cells, counted, print_notes, say, table
from workers.cli.scan.result import Scan

_PEAKS_SHOWN = 5


class PerPod(NamedTuple):
    now: Requests
    then: Requests

    @staticmethod
    def of(found: Finding, *, estimated: bool = False) -> "PerPod":
        later = (
            each.recommended or (each.estimate if estimated else None) or each.current for each in found.containers
        )
        now = Requests.total(Requests.of(each.current) for each in found.containers)
        return PerPod(now, Requests.total(map(Requests.of, later)))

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
    if held := [
        (found.workload, each) for found in scan.findings for each in found.remarks if each.reason == KNOWN_PEAK
    ]:
        say("Kept high by a peak of the last 35 days:")
        for workload, remark in held[:_PEAKS_SHOWN]:
            say(f"{workload.namespace}/{workload.name}: {remark.message}.", indent=2)
        if len(held) > _PEAKS_SHOWN:
            say(f"The report and `-o csv` have the other {len(held) - _PEAKS_SHOWN}.", indent=2)
        say()
    if scan.findings:
        cpu, memory = change_cells(scan.requested, scan.requested.minus(scan.saved))
        say(f"{len(scan.advised)} of {counted(len(scan.findings), 'workload')} sized, from {scan.described}.")
        say(f"Requests in all: CPU {cpu}, memory {memory}.")
        say(f"Saving: {settings.money(prices.of(scan.saved))} a month, of {settings.money(prices.of(scan.requested))}.")
        say(settings.assumptions())
        say(f"Next: `-o html > report.html` shows why, and the label {keys.MODE} hands a namespace to podfit.")
    print_notes(scan.notes)
