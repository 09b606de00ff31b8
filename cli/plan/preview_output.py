"""A preview of policies as text, as JSON, and as Markdown for a pull request."""

from collections.abc import Iterator

from cli.plan.preview import Effect, Move, PolicyChange, Preview, WorkloadChange
from cli.shared import markdown
from cli.shared.options import ONLY_REQUESTS, PriceSettings, prices_json
from cli.shared.output import bytes_text, change, cores_text, counted, say, size_cells, table
from podfit.api.base import Json
from podfit.rules.advice.entry import Doubt
from podfit.rules.policy.settings import title_of
from podfit.rules.savings.prices import Requests

_HEADER = ("Workload", "Pods", "Container", "CPU request/limit", "Memory request/limit", "Saves a month", "Notes")
_ACTING = (Effect.RESIZE, Effect.RESTORE)
_NO_ADVICE = {*Doubt, "NoRecommendation"} - {Doubt.THROTTLED}
# GitHub takes 65,536 characters in a comment. This leaves room for the notes.
_MOST_CHARACTERS = 50_000


def print_preview(preview: Preview, flags: PriceSettings) -> None:
    for policy in preview.policies:
        say(f"sizingpolicy/{policy.name} {_about_policy(policy)}")
    for move, group in _groups(preview).items():
        say()
        say(f"{_about_move(move, len(group))}:")
        for setting in _settings(move):
            say(setting, indent=2, label="- ")
        rows = (row for each in group for row in _rows(each, preview, flags))
        table([each.upper() for each in _HEADER], rows, indent=2)
        for warning in _warnings(group):
            say(warning, indent=2, label="! ")
    say()
    for sentence in _summary(preview, flags):
        say(sentence)


def preview_markdown(preview: Preview, flags: PriceSettings) -> str:
    parts = [
        f"## Preview of {', '.join(markdown.code(each.name) for each in preview.policies)}",
        markdown.text(" ".join(_summary(preview, flags))),
        "\n".join(f"- {markdown.code(each.name)} {markdown.text(_about_policy(each))}" for each in preview.policies),
    ]
    left_out = 0
    for move, group in _groups(preview).items():
        rows, shown, room = list[list[str]](), 0, _MOST_CHARACTERS - sum(map(len, parts))
        for each in group:
            own = [_in_markdown(row) for row in _rows(each, preview, flags)]
            room -= len(str(own)) + len(markdown.bullets(_warnings([each])))
            if room < 0:
                break
            rows, shown = rows + own, shown + 1
        left_out += len(group) - shown
        if shown:
            parts += [f"### {markdown.text(_about_move(move, len(group)))}", markdown.bullets(_settings(move))]
            parts += [markdown.table(_HEADER, rows), markdown.bullets(_warnings(group[:shown]))]
    notes = [f"{counted(left_out, 'more workload')} would not fit here; -o json lists all"] * bool(left_out)
    return markdown.page(*parts, notes=notes + preview.notes)


def preview_json(preview: Preview, flags: PriceSettings) -> Json:
    def saving(saved: Requests) -> Json:
        return {
            "cpuMillis": saved.cpu,
            "memoryBytes": saved.memory,
            "monthly": round(preview.prices.units.of(saved), 2),
        }

    policies = [
        {"name": name, "change": what, "matched": matched, "shadowedBy": shadowed_by, "ties": ties}
        for name, what, matched, shadowed_by, ties in preview.policies
    ]
    return {
        "policies": policies,
        "workloads": [_workload_json(each) | {"saving": saving(each.saved)} for each in preview.workloads],
        "saving": saving(preview.saved_by(*_ACTING)),
        "savingIfApplied": saving(preview.saved_by(Effect.RECOMMEND)),
        "source": preview.source,
        "prices": prices_json(preview.prices, flags.currency),
        "notes": preview.notes,
    }


def _workload_json(found: WorkloadChange) -> Json:
    workload, move = found.workload, found.move
    return {
        "namespace": workload.namespace,
        "kind": workload.ref.kind,
        "name": workload.name,
        "formerPolicy": move.former or None,
        "policy": move.policy or None,
        "mode": move.mode,
        "settings": [{"name": name, "before": before, "after": after} for name, before, after in move.settings],
        "effect": found.effect,
        "pods": found.pods,
        "containers": [
            {"name": name, "current": size.to_resources(), "wanted": found.sizes[name].to_resources()}
            for name, size in found.current.items()
        ],
        "notes": [each._asdict() for each in found.remarks],
        "warnings": found.warnings,
    }


def _groups(preview: Preview) -> dict[Move, list[WorkloadChange]]:
    """Pods that change come first, and of those the ones that change most."""

    def rank(each: WorkloadChange) -> tuple[bool, float]:
        return each.effect not in _ACTING, -abs(preview.prices.units.of(each.saved))

    groups: dict[Move, list[WorkloadChange]] = {}
    for each in sorted(preview.workloads, key=rank):
        groups.setdefault(each.move, []).append(each)
    return groups


def _about_policy(policy: PolicyChange) -> str:
    said = f"is {policy.change}, and selects {counted(policy.matched, 'workload')}."
    if lost := ", ".join(f"{name} wins {count}" for name, count in policy.shadowed_by.items()):
        said += f" Of those, {lost}."
    if policy.ties:
        said += f" It ties with {', '.join(policy.ties)}, so the first by name wins; give them different priorities."
    return said


def _about_move(move: Move, count: int) -> str:
    policy = change(move.former or "no policy", move.policy or "no policy")
    return f"{policy}, {counted(count, 'workload')} in mode {move.mode}"


def _settings(move: Move) -> list[str]:
    return [f"{name}: {change(before, after)}" for name, before, after in move.settings]


def _rows(found: WorkloadChange, preview: Preview, flags: PriceSettings) -> Iterator[list[str]]:
    workload, worth = found.workload, flags.money(preview.prices.units.of(found.saved))
    words = {Effect.RECOMMEND: ["only recommended"], Effect.RESTORE: ["back to its template"]}.get(found.effect, [])
    words += ("containerPolicies" if each.reason == "Policy" else each.reason for each in found.remarks)
    notes = ", ".join(dict.fromkeys(words))
    first = [title_of(workload), str(found.pods)]
    last = ["" if found.effect is Effect.NONE else worth, notes]
    for name, size in found.current.items():
        yield [*first, name, *size_cells(size, found.sizes[name]), *last]
        first = last = ["", ""]


def _warnings(group: list[WorkloadChange]) -> list[str]:
    return list(dict.fromkeys(f"in {each.workload.namespace}, {text}" for each in group for text in each.warnings))


def _in_markdown(row: list[str]) -> list[str]:
    workload, pods, container, *others = row
    return [workload and markdown.code(workload), pods, markdown.code(container), *map(markdown.text, others)]


def _summary(preview: Preview, flags: PriceSettings) -> Iterator[str]:
    def worth(saved: Requests) -> str:
        money = preview.prices.units.of(saved)
        cpu, memory = (
            "+" * (saved.cpu < 0) + cores_text(-saved.cpu),
            "+" * (saved.memory < 0) + bytes_text(-saved.memory),
        )
        requests = f"{cpu} CPU and {memory} of memory"
        return f"change requests by {requests}, and {'add' if money < 0 else 'save'} {flags.money(abs(money))} a month."

    if not preview.workloads:
        yield "No workload would change its policy or its settings."
        return
    moved = sum(each.move.former != each.move.policy for each in preview.workloads)
    edited, resized, advised = (
        len(preview.workloads) - moved,
        preview.having(*_ACTING),
        preview.having(Effect.RECOMMEND),
    )
    counts = {"change policy": moved, "get other settings from the same policy": edited}
    yield " and ".join(f"{counted(count, 'workload')} would {what}" for what, count in counts.items() if count) + "."
    if resized:
        yield f"Resizing {counted(len(resized), 'workload')} would {worth(preview.saved_by(*_ACTING))}"
    else:
        yield "No pod would be resized for now."
    if advised:
        yield f"For {counted(len(advised), 'workload')} the sizes would only be recommended."
        yield f"In mode Apply those would {worth(preview.saved_by(Effect.RECOMMEND))}"
    if unsure := sum(any(one.reason in _NO_ADVICE for one in each.remarks) for each in preview.workloads):
        yield f"Too little is known of {counted(unsure, 'workload')} to tell what would be cut later."
    if resized or advised:
        yield f"{preview.prices.described} {ONLY_REQUESTS}"
