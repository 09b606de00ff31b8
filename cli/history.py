"""`podfit history`: the changes that VPAs have on record, so Temporal's retention does not matter."""

from collections.abc import Iterator
from typing import NamedTuple

from cli.shared.flags import with_settings
from cli.shared.live_cluster import LiveCluster
from cli.shared.names import VpaName
from cli.shared.options import (
    AllNamespaces,
    Name,
    Namespace,
    PlanSettings,
    ReportOutput,
    namespace_of,
    on_cluster,
)
from cli.shared.output import age_text, csv_requests, print_csv, print_json, print_notes, print_page, size_cells, table
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.records.reading import read_state
from podfit.api.size import RESOURCES, UNSET, Size, Sizes
from podfit.api.times import format_time
from podfit.api.vpa import Vpa
from podfit.kube.client import KubeClient

UNDER_WAY = "UnderWay"
_COLUMNS = ("time", "started", "namespace", "vpa", "workload", "container", "outcome", "why")


@with_settings("context")
def history(
    settings: PlanSettings,
    name: Name = "",
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: ReportOutput = "text",
) -> None:
    wanted = VpaName.parse(name) if name else None

    async def work(kube: KubeClient, settings: PlanSettings) -> None:
        cluster = LiveCluster(kube, settings, namespace_of(kube, namespace, everywhere))
        vpas, notes = await cluster.vpas(), cluster.notes
        entries = entries_of([wanted.pick(vpas, cluster.where)] if wanted else vpas, notes)
        if not entries:
            notes.append(f"no change is on record in {cluster.where}" + ("" if everywhere else "; -A looks in all"))
        if output == "json":
            print_json(history_json(entries, notes))
            return
        if output == "csv":
            print_history_csv(entries)
        elif output == "html":
            from cli.shared.pages import render

            print_page(render("history.html", None, cluster=kube.title, entries=entries, notes=notes))
        elif entries:
            print_history(entries, with_namespace=everywhere)
        print_notes(notes)

    on_cluster(settings, work)


class Entry(NamedTuple):
    vpa: Vpa
    started: int
    at: int
    before: Sizes
    to: Sizes
    why: str
    outcome: str

    def pairs(self) -> list[tuple[str, Size, Size]]:
        """Of the containers that changed, if any did."""
        pairs = [(name, self.before.get(name, UNSET), size) for name, size in self.to.items()]
        return [each for each in pairs if each[1] != each[2]] or pairs

    @property
    def described(self) -> str:
        def moves(before: Size, after: Size) -> str:
            cells = zip(RESOURCES, size_cells(before, after), strict=True)
            return ", ".join(f"{resource} {cell}" for resource, cell in cells if "->" in cell) or "as before"

        return "; ".join(f"{name}: {moves(before, after)}" for name, before, after in self.pairs())


def entries_of(vpas: list[Vpa], notes: list[str]) -> list[Entry]:
    """Oldest first."""
    return sorted((each for vpa in vpas for each in _entries(vpa, notes)), key=lambda each: each.at)


def _entries(vpa: Vpa, notes: list[str]) -> Iterator[Entry]:
    try:
        state = read_state(vpa.annotations.get(keys.STATE, "{}"))
    except ValueError as error:
        notes.append(f"{vpa.title}: annotation {keys.STATE}: {error}")
        return
    for each in state.history:
        yield Entry(vpa, each.started, each.at, each.before, each.to, each.why, str(each.outcome))
    if (trial := state.trial) and trial.to:
        yield Entry(vpa, trial.started, trial.started, trial.before, trial.to, trial.why, UNDER_WAY)


def print_history(entries: list[Entry], *, with_namespace: bool) -> None:
    rows = (
        [each.vpa.namespace, age_text(each.at), _workload(each.vpa), each.outcome, each.described, each.why]
        for each in entries
    )
    header = ["NAMESPACE", "AGO", "WORKLOAD", "OUTCOME", "CHANGE (REQUEST/LIMIT)", "WHY"]
    table(header, rows, first_column=with_namespace)


def history_json(entries: list[Entry], notes: list[str]) -> Json:
    """A public format: add fields, and never rename or remove one."""
    changes = [
        {
            "time": format_time(each.at),
            "started": format_time(each.started),
            "namespace": each.vpa.namespace,
            "vpa": each.vpa.key,
            "target": _workload(each.vpa),
            "outcome": each.outcome,
            "why": each.why,
            "containers": [{"name": n, "from": a.to_resources(), "to": b.to_resources()} for n, a, b in each.pairs()],
        }
        for each in entries
    ]
    return {"changes": changes, "notes": notes}


def print_history_csv(entries: list[Entry]) -> None:
    def rows(each: Entry) -> Iterator[list[str | float | None]]:
        times = format_time(each.at), format_time(each.started)
        where = each.vpa.namespace, each.vpa.key, _workload(each.vpa)
        for name, before, after in each.pairs():
            (cpu, memory), (new_cpu, new_memory) = csv_requests(before), csv_requests(after)
            yield [*times, *where, name, each.outcome, each.why, cpu, new_cpu, memory, new_memory]

    header = (*_COLUMNS, "cpu_from_cores", "cpu_to_cores", "memory_from_mib", "memory_to_mib")
    print_csv(header, (row for each in entries for row in rows(each)))


def _workload(vpa: Vpa) -> str:
    return f"{vpa.target.kind}/{vpa.target.name}"
