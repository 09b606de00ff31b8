"""The ledger as text, JSON, CSV or a page."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from cli.savings.ledger import NO_LABEL, Ledger, Question, Saved
from cli.savings.several import about_prices, clusters_json, notes_of, print_cluster_csv, print_cluster_notes
from cli.shared.clusters import Clusters
from cli.shared.options import PriceSettings
from cli.shared.output import print_json, print_page, say, table
from podfit.api.base import Json
from podfit.api.times import format_duration
from podfit.rules.savings.ledger_period import Period

_MOST_GAPS_SHOWN = 5


def print_ledgers(ledgers: Clusters[Ledger], question: Question, settings: PriceSettings, output: str) -> None:
    rows, total = _merged(ledgers, question), Saved.total(each.total for each in ledgers.found.values())
    if output == "json":
        print_json(clusters_json(ledgers, settings.currency, partial(_as_json, question), _figures(total)))
        return
    if output == "csv":
        header = (question.by, "from", "to", "hours_without_data", "core_hours", "gib_hours", "growth", "saving")
        print_cluster_csv(ledgers, header, partial(_csv_rows, question))
    elif output == "html":
        from cli.shared.pages import render

        title = ", ".join(each.title for each in ledgers.found.values())
        lacking = _about_each(ledgers, lambda each: _lacking(question, each) if each.gaps else "")
        shown: Json = {"clusters": ledgers, "question": question, "rows": rows, "total": total}
        shown |= {"totals": {name: each.total for name, each in ledgers.found.items()}, "amount": _amount}
        words: Json = {"scope": _scope(question), "notes": [*notes_of(ledgers), *lacking]}
        words |= {"about_nodes": _about_each(ledgers, partial(_nodes, settings)), "about_prices": about_prices(ledgers)}
        print_page(render("savings/ledger.html", settings, cluster=title, **shown, **words))
    else:
        _print_text(ledgers, question, settings, rows, total)
    print_cluster_notes(ledgers, with_prices=output == "csv")


def _print_text(
    ledgers: Clusters[Ledger], question: Question, settings: PriceSettings, rows: dict[str, Saved], total: Saved
) -> None:
    def cells(saved: Saved) -> list[str]:
        return [*map(_amount, saved[:2]), *map(settings.money, saved[2:])]

    header = ["CORE-HOURS", "GIB-HOURS", "GROWTH", "SAVING"]
    say(f"Saved {_scope(question)}:")
    say()
    if ledgers.several:
        lines = [[name, *cells(each.total)] for name, each in ledgers.found.items()]
        table(["CLUSTER", *header], [*lines, *([name, *"---", "failed"] for name in ledgers.failed)])
        say()
    if ledgers.found:
        table(
            [question.by.upper(), *header], ([name, *cells(each)] for name, each in [*rows.items(), ("TOTAL", total)])
        )
        say()
    lacking = _about_each(ledgers, partial(_lacking, question))
    for each in *_about_each(ledgers, partial(_nodes, settings)), *lacking, *about_prices(ledgers):
        say(each)


def _about_each(ledgers: Clusters[Ledger], words: Callable[[Ledger], str]) -> list[str]:
    return [f"{name}: " * ledgers.several + said for name, each in ledgers.found.items() if (said := words(each))]


def _merged(ledgers: Clusters[Ledger], question: Question) -> dict[str, Saved]:
    """A team's saving is that of all clusters. The largest comes first."""
    parts = defaultdict[str, list[Saved]](list)
    for context, ledger in ledgers.found.items():
        for name, saved in ledger.rows.items():
            parts[f"{context}/" * (ledgers.several and question.by == "workload") + name].append(saved)
    return _ranked({name: Saved.total(each) for name, each in parts.items()})


def _ranked(rows: dict[str, Saved]) -> dict[str, Saved]:
    return dict(sorted(rows.items(), key=lambda item: (item[0].startswith("("), -item[1].saving, item[0])))


def _amount(number: float) -> str:
    return f"{number:z,.0f}" if abs(number) >= 100 else f"{number:z.2f}".rstrip("0").rstrip(".")


def _span(question: Question, period: Period) -> str:
    return " to ".join(f"{question.local(each):%Y-%m-%d %H:%M}" for each in period)


def _scope(question: Question) -> str:
    where = f"in namespace {question.namespace} " * bool(question.namespace)
    return f"{where}from {_span(question, question.period)} {question.zone.key}"


def _nodes(settings: PriceSettings, ledger: Ledger) -> str:
    if not (nodes := ledger.nodes):
        return ""
    cost = "" if nodes.cost is None else f", which cost {settings.money(nodes.cost)}"
    return (
        f"The cluster's nodes were {nodes.first:,.0f} at first, {nodes.last:,.0f} at the end and"
        f" {_amount(nodes.mean)} on average: {_amount(sum(nodes.hours.values()))} node-hours{cost}."
    )


def _lacking(question: Question, ledger: Ledger) -> str:
    if not ledger.gaps:
        return "All of that time has data."
    longest = sorted(sorted(ledger.gaps, key=lambda each: -each.seconds)[:_MOST_GAPS_SHOWN])
    spans = [_span(question, each) for each in longest]
    spans += [f"and {more} shorter"] if (more := len(ledger.gaps) - len(longest)) else []
    seconds = ledger.seconds_without_data
    percent = min(max(100 * seconds / question.period.seconds, 0.1), 99.9)
    early = " Before its first data, podfit was not scraped or Prometheus's retention has run out."
    return (
        f"No data for {format_duration(seconds)} ({percent:.3g}% of the time), so the figures leave that out:"
        f" {', '.join(spans)}." + early * (ledger.gaps[0].start == question.period.start)
    )


def _as_json(question: Question, ledger: Ledger) -> Json:
    """A public format: add fields, and never rename or remove one."""
    nodes = ledger.nodes
    return {
        "period": _times(question, question.period) | {"secondsWithoutData": ledger.seconds_without_data},
        "gaps": [_times(question, each) for each in ledger.gaps],
        "namespace": question.namespace or None,
        "by": question.by,
        "rows": [
            {"name": None if name == NO_LABEL else name, **_figures(each)}
            for name, each in _ranked(ledger.rows).items()
        ],
        "days": [
            {
                "date": question.local(period.start).date().isoformat(),
                "hoursWithData": round(day.hours, 4),
                "saving": round(day.saved.saving, 2) if day.hours else None,
                "nodes": round(day.node_hours / day.hours, 2) if day.node_hours else None,
            }
            for period, day in ledger.days.items()
        ],
        "totals": _figures(ledger.total),
        "nodes": nodes
        and {
            **{name: round(getattr(nodes, name), 2) for name in ("first", "last", "mean")},
            "hours": round(sum(nodes.hours.values()), 2),
            "cost": nodes.cost and round(nodes.cost, 2),
            "instanceTypes": [
                {"name": name or None, "spot": spot == "true", "hours": round(each, 2)}
                for (name, spot), each in nodes.hours.items()
            ],
        },
    }


def _times(question: Question, period: Period) -> dict[str, object]:
    return {"from": question.local(period.start).isoformat(), "to": question.local(period.end).isoformat()}


def _figures(saved: Saved) -> dict[str, float]:
    digits = {"coreHours": 4, "gibHours": 4, "growth": 2, "saving": 2}
    return {name: round(value, places) + 0.0 for (name, places), value in zip(digits.items(), saved, strict=True)}


def _csv_rows(question: Question, ledger: Ledger) -> list[list[str | float]]:
    start, end = (question.local(each).isoformat() for each in question.period)
    lacking = round(ledger.seconds_without_data / 3600, 2)
    return [[name, start, end, lacking, *_figures(each).values()] for name, each in _ranked(ledger.rows).items()]
