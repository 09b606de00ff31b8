"""A scan as JSON and as CSV. Both are public formats: add fields, and never rename or remove one."""

from cli.commands.options import PriceSettings
from cli.layout import print_csv
from cli.scan.result import Scan
from podfit.api.base import Json
from podfit.api.records.known_peaks import peak_json
from podfit.api.size import UNSET, Size
from podfit.api.times import format_time
from podfit.rules.advice.survey import ContainerFinding, Finding
from podfit.rules.savings.prices import Prices

_COLUMNS = (
    *("namespace", "kind", "name", "container", "pods"),
    *("cpu_request_cores", "cpu_recommended_cores", "memory_request_mib", "memory_recommended_mib"),
    *("monthly_saving", "risks", "notes", "labels"),
)


def scan_json(scan: Scan, settings: PriceSettings) -> Json:
    prices, now, then = settings.prices(), scan.requested, scan.requested.minus(scan.saved)
    return {
        "workloads": [_workload(each, prices) for each in scan.findings],
        "totals": {
            "workloads": len(scan.findings),
            "withRecommendation": len(scan.advised),
            "atRisk": len(scan.at_risk),
            "pods": sum(each.pods for each in scan.findings),
            "cpuMillis": {"current": now.cpu, "recommended": then.cpu},
            "memoryBytes": {"current": now.memory, "recommended": then.memory},
            "monthlyCost": {"current": round(prices.of(now), 2), "recommended": round(prices.of(then), 2)},
            "monthlySaving": round(prices.of(scan.saved), 2),
            "unconfirmedMonthlySaving": round(prices.of(scan.unconfirmed), 2),
        },
        "skippedNamespaces": [{"namespace": name, "detail": why} for name, why in scan.skipped.items()],
        "time": format_time(scan.at),
        "source": scan.source,
        "prices": settings.prices_json(),
        "notes": [*scan.notes, settings.assumptions()],
    }


def print_scan_csv(scan: Scan, prices: Prices) -> None:
    """A row for each container, with the requests of one pod. What is not known is empty, never 0."""
    rows = [_row(found, each, prices) for found in scan.findings for each in found.containers]
    blank = [None] * (len(_COLUMNS) - 3)
    print_csv(_COLUMNS, rows + [[name, *blank, f"not scanned: {why}", None] for name, why in scan.skipped.items()])


def _workload(found: Finding, prices: Prices) -> Json:
    return {
        "namespace": found.workload.namespace,
        "kind": found.workload.ref.kind,
        "name": found.workload.name,
        "pods": found.pods,
        "monthlySaving": round(prices.of(found.saved), 2) if found.is_advised else None,
        "risks": [each._asdict() for each in found.risks],
        "notes": [each._asdict() for each in found.remarks],
        "containers": [
            {
                "name": each.name,
                "current": each.current.to_resources(),
                "recommended": each.recommended and each.recommended.to_resources(),
                "estimate": each.estimate and each.estimate.to_resources(),
                "knownPeak": peak_json(each.peak),
                "historySeconds": round(each.seconds),
            }
            for each in found.containers
        ],
    }


def _row(found: Finding, container: ContainerFinding, prices: Prices) -> list[str | float | None]:
    workload, recommended = found.workload, container.recommended
    (cpu, memory), (new_cpu, new_memory) = _numbers(container.current), _numbers(recommended or UNSET)
    return [
        *(workload.namespace, workload.ref.kind, workload.name, container.name, container.pods),
        *(cpu, new_cpu, memory, new_memory),
        round(prices.of(container.saved), 2) if recommended else None,
        " ".join(each.reason for each in container.risks),
        "; ".join(each.message for each in (*container.remarks, *found.own_remarks)),
        " ".join(f"{key}={value}" for key, value in sorted(workload.labels.items())),
    ]


def _numbers(size: Size) -> tuple[float | None, float | None]:
    return size.cpu_request and size.cpu_request / 1000, size.memory_request and round(size.memory_request / 2**20, 1)
