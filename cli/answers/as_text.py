"""The output of `status`, `plan` and `explain` for people."""

from collections import Counter

from cli.answers.assessment import Assessment, PodAnswer, Totals, grand_totals
from cli.answers.background import Background
from cli.layout import age_text, bytes_text, change, cores_text, counted, say, size_cells, some_of, table
from podfit.api import annotations as keys
from podfit.api.size import RESOURCES
from podfit.rules.admission.preview import Preview
from podfit.rules.model.plan import Action
from podfit.rules.model.reasons import SATISFIED, Reason

_VERBS = {Action.RESIZE: "resized in place", Action.EVICT: "evicted", Action.ANNOTATE: "annotated"}
_SIZES = ("CONTAINER", "CPU REQUEST/LIMIT", "MEMORY REQUEST/LIMIT")
_NO_RECOMMENDATION = "the VPA's status has no target for these containers; name a recommender, such as podfit"


def print_status(assessments: list[Assessment], *, with_namespace: bool) -> None:
    rows = [
        [each.vpa.namespace, each.name, each.vpa.mode_name, *_total_cells(Totals.of(each.own_pods)), each.state[0]]
        for each in assessments
    ]
    first = 0 if with_namespace else 1
    header = ["NAMESPACE", "NAME", "MODE", "ON TARGET", "CPU", "MEMORY", "STATE"]
    total = ["TOTAL", "", ""] if with_namespace else ["", "TOTAL", ""]
    rows.append([*total, *_total_cells(grand_totals(assessments)), ""])
    table(header[first:], (row[first:] for row in rows))
    held = [(found, each) for found in assessments for each in found.eviction_holds]
    if held:
        say()
        say("Evictions and restarts that are held:")
    for found, (reason, pods, detail) in held:
        where = f" in {found.vpa.namespace}" if with_namespace else ""
        say(f"{found.name}{where}, {counted(pods, 'pod')}: {reason}: {detail}", indent=2, label="- ")


def print_plan(assessments: list[Assessment]) -> None:
    for found in assessments:
        say(f"{found.name} in {found.vpa.namespace} ({found.vpa.target}, {found.vpa.mode_name}): {_state(found)}")
        _print_pods([each for each in found.pods if each.verdict.reason not in SATISFIED], found)
        for reason, _, detail in (each for each in found.eviction_holds if each.reason not in found.plan.tally):
            say(f"{reason}: {detail}", indent=2, label="! ")
        _print_new_pod(found.new_pod)
        say()
    actions = Counter(step.action for found in assessments for each in found.pods if (step := each.step))
    changes = [f"{counted(count, 'pod')} would be {_VERBS[action]}" for action, count in actions.items()]
    pods, cpu, memory = _total_cells(grand_totals(assessments))
    say(f"Now: {' and '.join(changes) or 'no pod would change'}. On target: {pods}.")
    say(f"Requests, present and recommended: CPU {cpu}, memory {memory}.")


def print_explanation(found: Assessment, background: Background) -> None:
    vpa, totals = found.vpa, Totals.of(found.own_pods)
    facts = {
        "VPA": f"{found.name} in {vpa.namespace}",
        "Target": str(vpa.target),
        "Mode": vpa.mode_name,
        "State": _state(found),
        "Phase": found.plan.phase if found.plan.hold in (None, Reason.INITIAL) else "",
        "Rollout": found.plan.rollout if found.plan.rollout != found.state[1] else "",
        "Gates": vpa.annotations.get(keys.GATES, ""),
        "Pods": f"{totals.on_target} of {totals.pods} on target",
        "Advice": background.recommender,
        "Workflow": background.workflow_id,
        "Run": background.url,
    }
    for label, fact in facts.items():
        if fact:
            say(fact, label=f"{label}:".ljust(10))
    say()
    for name, steps in background.origins.items():
        say(f"Where the target of container {name} comes from:", indent=2)
        for by, what in steps:
            say(what, indent=4, label=f"{by}: ")
    _print_pods(found.pods, found, trail=True)
    _print_new_pod(found.new_pod)
    if background.floors:
        say()
        say("Floors:")
        for floor in background.floors:
            say(floor, indent=2, label="- ")
    if background.holds:
        say()
        say("A change is due. What may be holding it:")
        for hold in background.holds:
            say(hold, indent=2, label="- ")
    say()
    say("Recent changes:" if background.changes else "No recent changes are on record.")
    for at, reason, message in background.changes:
        say(f"{reason}: {message}", indent=2, label=f"{age_text(at):>4} ago  ")


def _state(found: Assessment) -> str:
    word, detail = found.state
    return f"{word}: {detail}" if detail else word


def _print_pods(pods: list[PodAnswer], found: Assessment, *, trail: bool = False) -> None:
    """Pods that are alike share their sizes' lines, which leaves room for whole names."""
    groups: dict[tuple[Reason, str, tuple[tuple[str, ...], ...]], list[PodAnswer]] = {}
    for answer in pods:
        sizes = answer.pod.current_sizes.items()
        rows = tuple((name, *size_cells(size, answer.wanted.get(name, size))) for name, size in sizes)
        groups.setdefault((answer.verdict.reason, answer.verdict.detail, rows), []).append(answer)
    for (reason, detail, rows), alike in groups.items():
        names = [each.pod.name for each in alike]
        detail = detail or (_NO_RECOMMENDATION if reason is Reason.NO_RECOMMENDATION else "")
        say(f"{reason}, {counted(len(names), 'pod')}: {some_of(names, 20)}", indent=2)
        if detail and detail != found.state[1]:
            say(detail, indent=4, label="why: ")
        table(_SIZES, rows, indent=4)
        for line in alike[0].verdict.trail if trail else ():
            cells = size_cells(line.before, line.after)[RESOURCES.index(line.resource)]
            why = f" ({line.detail})" if line.detail and line.detail != detail else ""
            say(f"{line.container}'s {line.resource} {cells}{why}", indent=4, label=f"{line.by}: ")
    for message in found.hpa_changes:
        say(f"{message}; pods are then planned again", indent=2, label="First: ")
    shown = {found.state[0], *found.plan.tally}
    for notice in (each for each in found.plan.standing if each.reason not in shown and each.key not in shown):
        say(f"{notice.reason}: {notice.message}", indent=2, label="! ")


def _print_new_pod(preview: Preview | None) -> None:
    if preview is None:
        return
    template, sizes, why_not, boosted = preview
    if sizes == template:
        say("New pods keep the template's size" + (f": {why_not}" if why_not else ""), indent=2)
    else:
        say("New pods would get" + (f" ({why_not})" if why_not else "") + ":", indent=2)
        table(_SIZES, ((name, *size_cells(size, sizes[name])) for name, size in template.items()), indent=4)
    for name, size in (boosted or {}).items():
        say(f"{name} starts with {size.of_resource('cpu').describe()}", indent=4, label="Boost: ")


def _total_cells(totals: Totals) -> list[str]:
    requests = totals.requests
    return [
        f"{totals.on_target}/{totals.pods}",
        change(cores_text(requests.cpu), cores_text(requests.recommended_cpu)),
        change(bytes_text(requests.memory), bytes_text(requests.recommended_memory)),
    ]
