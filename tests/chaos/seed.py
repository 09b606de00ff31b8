"""Plays one seed on a rig, and judges it."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

import orjson
from temporalio.service import RPCError

from tests.chaos import cast, outcome, safety
from tests.chaos.faults import inflict
from tests.chaos.schedule import Schedule, schedule_for
from tests.chaos.users import Users
from tests.harness import Namespace, eventually, name_of, size

# An eviction that dies with the API server keeps its place in a PodDisruptionBudget for two minutes.
_SETTLE_SECONDS = 200
_SLOW_SECONDS = 30
_LOG_LINES = 30


@dataclass
class Result:
    schedule: Schedule
    problems: list[str] = field(default_factory=list)
    hits: Counter = field(default_factory=Counter)
    """By fault, the processes, requests or watches that it hit."""
    resizes: int = 0
    evictions: int = 0
    seconds: float = 0
    settling_seconds: float = 0
    last_awaited: str = ""
    evidence: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        faults = " ".join(f"{kind}:{count}" for kind, count in self.hits.items())
        line = (
            f"seed {self.schedule.seed}: {'FAILED' if self.problems else 'ok'} in {self.seconds:.0f} s "
            f"({self.settling_seconds:.0f} s to settle), {self.resizes} resizes, {self.evictions} evictions; {faults}"
        )
        if not self.problems:
            slow = self.settling_seconds > _SLOW_SECONDS
            return f"{line}\n  last waited for: {self.last_awaited}" if slow else line
        sections = {"problems": "\n".join(self.problems), "schedule": self.schedule, **self.evidence}
        parts = (f"--- {title}\n{text}" for title, text in sections.items())
        return "\n".join([line, *parts, f"Repeat it with: make chaos ARGS='--seed {self.schedule.seed}'"])


async def run_seed(rig, seed):
    result, began, marks = Result(schedule_for(seed)), time.monotonic(), rig.log_marks()
    ns = await Namespace.fresh(rig.sandbox)
    users, webhook = Users(ns), rig.webhook_for(ns)
    # Restarts take a moment, or no two would ever overlap.
    ns.inject(apply_delay=0.2)
    await asyncio.gather(
        webhook.register(),
        *(cast.create_role(ns, role) for role in cast.ROLES),
        *(cast.create_bystander(ns, name) for name in cast.BYSTANDERS),
    )
    try:
        await _storm(rig, ns, users, result)
        calm_at = time.monotonic()
        await eventually(lambda: _settled(rig, ns, users, result), _SETTLE_SECONDS, interval=0.5)
        result.settling_seconds = time.monotonic() - calm_at
    except AssertionError as failure:
        result.problems.append(str(failure))
    changes = await _judge(rig, ns, users, result)

    logs = rig.logs_since(marks)
    result.problems += [f"the {name} logged a traceback" for name, log in logs.items() if "Traceback" in log]
    result.problems += [
        f"the {name} died" for name, each in rig.processes.items() if each.process.returncode is not None
    ]
    if result.problems:
        result.evidence = {"VPAs": await _describe_vpas(ns), "pods": "\n".join(_story(changes, users))}
        result.evidence |= {f"log of the {name}": _excerpt(log) for name, log in logs.items()}
    rig.proxy.clear()
    await webhook.unregister()
    await ns.clean_up()
    rig.proxy.requests.clear()
    result.seconds = time.monotonic() - began
    return result


async def _storm(rig, ns, users, result):
    async def strike(fault):
        await asyncio.sleep(fault.at)
        await inflict(rig, ns, fault, result.hits)

    await asyncio.gather(users.play(result.schedule.acts), *map(strike, result.schedule.faults))


async def _settled(rig, ns, users, result):
    try:
        await outcome.pods_have_their_targets(ns, users)
        await outcome.objects_tell_the_truth(ns, users)
        await outcome.workflows_have_ended(rig, ns)
        # A workflow that was late may have undone something on its way out.
        await outcome.pods_have_their_targets(ns, users)
    except RPCError as error:
        raise AssertionError(f"Temporal does not answer yet: {error}") from error
    except AssertionError as failure:
        result.last_awaited = str(failure)[:200]
        raise
    return True


async def _judge(rig, ns, users, result):
    newest = max(int(pod["metadata"]["resourceVersion"]) for pod in await ns.pods())
    await eventually(lambda: rig.history.revision >= newest)
    changes = rig.history.by_namespace.pop(ns.name)
    result.resizes, result.evictions = sum(map(safety.is_resize, changes)), sum(map(safety.is_eviction, changes))
    result.problems += safety.breaches(changes, ns.writes(), users.targets)
    result.problems += [f"workflow {each} failed" for each in await outcome.failed_workflows(rig, ns)]
    return changes


def _story(changes, users):
    """Targets, new pods, resizes and evictions, by revision."""
    story = [(at, f"target of {name}: {each}") for name, targets in users.targets.items() for at, each in targets if at]
    for change in changes:
        if verb := "evicted" if safety.is_eviction(change) else "resized" if safety.is_resize(change) else "":
            story.append((change.revision, f"{verb} {name_of(change.new)}: {size(change.new)['requests']}"))
        elif not change.old:
            notes = sorted(change.new["metadata"].get("annotations", ()))
            story.append((change.revision, f"created {name_of(change.new)}: {size(change.new)['requests']} {notes}"))
    return (f"{revision:6} {text}" for revision, text in sorted(story))


async def _describe_vpas(ns):
    vpas = [await ns.get(role.vpa_kind, role.name) for role in cast.ROLES]
    parts = ((vpa["metadata"]["name"], vpa["metadata"].get("annotations"), vpa.get("status")) for vpa in vpas)
    return "\n".join(orjson.dumps(each).decode() for each in parts)


def _excerpt(log):
    """Its end, and any traceback before that."""
    lines = log.splitlines()
    return "\n".join([line for line in lines[:-_LOG_LINES] if "Traceback" in line] + lines[-_LOG_LINES:])
