"""The first steps of "why this size": from a container's usage to its target. The planner's trail goes on."""

from contextlib import suppress
from statistics import median

from pydantic import ValidationError

from cli.shared.output import age_text, bytes_text, cores_text, span_text
from podfit.api.advised import AdvisedVpa
from podfit.api.records.usage import ContainerSummary, UsageSummary
from podfit.api.size import RESOURCES, UNSET, Size, format_amount
from podfit.api.times import format_time
from podfit.api.vpa import Vpa

Origins = dict[str, list[tuple[str, str]]]


def origins_of(vpa: Vpa, advised: AdvisedVpa | None, problem: str) -> Origins:
    summary = None
    with suppress(ValidationError):  # The recommender reports it.
        summary = UsageSummary.model_validate_json(advised.summary if advised else "")
    origins: Origins = {}
    for name, goal in vpa.targets.items():
        steps = origins[name] = []
        if summary and summary.workload == str(vpa.target) and name in summary.containers:
            steps.append(("Usage", _usage(summary.containers[name], summary.at)))
        entry = advised.entries.get(name) if advised else None
        uncapped = entry.uncapped if entry else UNSET
        if uncapped != UNSET:
            steps.append(("From usage", _requests(uncapped)))
            steps += _corrections(vpa, name, uncapped, goal.size, problem)
        bounds = f"; pods are left alone from {_requests(goal.lower)} to {_requests(goal.upper)}"
        target = _requests(goal.size) if vpa.standard else goal.size.describe()
        steps.append(("Target", target + (bounds if UNSET not in (goal.lower, goal.upper) else "")))
    return origins


def _usage(summary: ContainerSummary, at: float) -> str:
    cpu, memory = summary.cpu, summary.memory
    facts = [
        f"CPU averages {cores_text(round(cpu.mean * 1000))}, give or take {cores_text(round(cpu.deviation * 1000))}",
        f"memory usually peaks at {bytes_text(round(median(memory.peaks[:-1] or memory.peaks)))}",
        f"lately at {bytes_text(memory.recent)}",
    ]
    facts += [f"it has jumped by {bytes_text(memory.jump)}"] if memory.jump >= 2**20 else []
    facts += [f"CPU is throttled {cpu.throttled:.0%} of the time"] if cpu.throttled >= 0.01 else []
    facts += [f"it was OOM-killed at {format_time(memory.killed_at)}"] if memory.least else []
    return f"{'; '.join(facts)} ({span_text(summary.seconds)} seen, as of {age_text(at)} ago)"


def _corrections(vpa: Vpa, container: str, uncapped: Size, target: Size, problem: str) -> list[tuple[str, str]]:
    rule, steps = vpa.rule_for(container), []
    for resource in RESOURCES:
        wanted, given = uncapped.request(resource), target.request(resource)
        if wanted and given and wanted != given:
            bounded = given in (rule.minimum.request(resource), rule.maximum.request(resource))
            moved = f"{resource} {format_amount(resource, wanted)} -> {format_amount(resource, given)}"
            steps.append(("Policy" if bounded else problem.partition(":")[0] or "Recommender", moved))
    return steps


def _requests(size: Size) -> str:
    return " and ".join(f"{each} {format_amount(each, size.request(each))}" for each in RESOURCES if size.request(each))
