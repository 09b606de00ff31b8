"""Plays one seed on a rig, and judges it."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from temporalio.service import RPCError

from tests.chaos import cast, on_call, outcome, reading, safety
from tests.chaos.diary import Diary
from tests.chaos.evidence import Evidence
from tests.chaos.faults import inflict
from tests.chaos.schedule import Schedule, schedule_for
from tests.chaos.stalls import note_stalls, patiently
from tests.chaos.users import Users
from tests.harness import Namespace, eventually

EVIDENCE_FOLDER = Path("build/chaos")
# An eviction that dies with the API server keeps its place in a PodDisruptionBudget for two minutes.
_SETTLE_SECONDS = 200
_SLOW_SECONDS = 30


@dataclass
class Result:
    schedule: Schedule
    problems: list[str] = field(default_factory=list)
    hits: Counter = field(default_factory=Counter)
    """By fault, the processes, requests or watches that it hit."""
    counts: Counter = field(default_factory=Counter)
    """What happened to the pods."""
    seconds: float = 0
    settling_seconds: float = 0
    last_awaited: str = ""
    report: str = ""

    def __str__(self):
        faults = " ".join(f"{kind}:{count}" for kind, count in self.hits.items())
        counts = ", ".join(f"{count} {what}" for what, count in self.counts.items() if count)
        line = (
            f"seed {self.schedule.seed}: {'FAILED' if self.problems else 'ok'} in {self.seconds:.0f} s "
            f"({self.settling_seconds:.0f} s to settle), {counts}; {faults}"
        )
        if not self.problems:
            slow = self.settling_seconds > _SLOW_SECONDS
            return f"{line}\n  last waited for: {self.last_awaited}" if slow else line
        return f"{line}\n{self.report}\nRepeat it with: make chaos ARGS='--seed {self.schedule.seed}'"


async def run_seed(rig, seed, *, keep=False):
    """It saves the evidence if the seed fails, or with `keep`."""
    result, began, marks = Result(schedule_for(seed)), time.time(), rig.log_marks()
    ns = await Namespace.fresh(rig.sandbox)
    diary, webhook = Diary.for_roles(result.schedule.roles), rig.webhook_for(ns)
    rig.proxy.delay(0, method="GET", path=f"/{ns.name}/pods$", when=diary.note_listing)
    # Restarts take a moment, or no two would ever overlap.
    ns.inject(apply_delay=0.2)
    await asyncio.gather(
        webhook.register(),
        *(cast.create_role(ns, role) for role in diary.roles),
        *(cast.create_bystander(ns, name) for name in cast.BYSTANDERS),
    )
    storm_at, mishaps, end = time.time(), [], None
    stalls = asyncio.create_task(note_stalls(rig, diary))
    try:
        await patiently(lambda: _templates_are_known(ns, diary), 60, diary)
        storm_at = time.time()
        await _storm(rig, ns, diary, result)
        calm_at = time.time()
        end = await _wait_until_settled(rig, ns, diary, result)
        result.settling_seconds = time.time() - calm_at
    except AssertionError as failure:
        mishaps.append(str(failure))
    stalls.cancel()

    pods, logs = await _pods_in_history(rig, ns), rig.logs_since(marks)
    evidence = Evidence(
        schedule=result.schedule,
        diary=diary,
        began=storm_at,
        end=end or await outcome.read_end(ns, pods, diary),
        pod_changes=list(rig.pods.by_namespace[ns.name]),
        vpa_changes=[change for each in rig.vpas for change in each.by_namespace[ns.name]],
        writes=ns.writes(),
        mishaps=mishaps + await _mishaps(rig, ns, logs),
        logs=logs,
    )
    counted = {"resizes": reading.is_resize, "evictions": reading.is_eviction, "OOM kills": reading.is_kill}
    result.counts = (
        Counter({what: sum(map(test, evidence.pod_changes)) for what, test in counted.items()}) + result.counts
    )
    result.problems = evidence.problems()
    if result.problems or keep:
        path = evidence.save(EVIDENCE_FOLDER)
        result.report = f"{evidence.report(result.problems)}\nJudge it again with: make chaos ARGS='--judge {path}'"
    rig.proxy.clear()
    await webhook.unregister()
    await ns.clean_up()
    rig.forget(ns)
    result.seconds = time.time() - began
    return result


async def _templates_are_known(ns, diary):
    """A template that was raised before podfit first saw it is no raise to podfit."""
    vpas = await outcome.vpas_of(ns)
    for role in (role for role in diary.roles if role.edited == "template"):
        assert "template" in outcome.state_in(vpas[role.name]), f"{role.name} has no state yet"
    return True


async def _storm(rig, ns, diary, result):
    async def strike(fault):
        await asyncio.sleep(fault.at)
        await inflict(rig, ns, fault, result.hits, diary)

    await asyncio.gather(Users(ns, diary).play(result.schedule.acts), *map(strike, result.schedule.faults))


async def _wait_until_settled(rig, ns, diary, result):
    """Returns the end, or None if the seed has failed anyway."""
    calm_at = time.time()
    while True:
        try:
            return await eventually(lambda: _settled(rig, ns, diary, result), _SLOW_SECONDS, interval=1)
        except AssertionError:
            if any(safety.breaches(rig.pods.by_namespace[ns.name], ns.writes(), diary)):
                return None
            if diary.elapsed(calm_at, time.time()) > _SETTLE_SECONDS:
                raise AssertionError(f"after {_SETTLE_SECONDS} s: {result.last_awaited}") from None


async def _settled(rig, ns, diary, result):
    changes = rig.pods.by_namespace[ns.name]
    try:
        pods = await _pods_in_history(rig, ns)
        result.counts["replaced by hand"] += await on_call.replace_stuck_pods(ns, pods, changes, diary)
        outcome.pods_have_their_sizes(pods, changes, diary)
        outcome.has_settled(await outcome.read_end(ns, pods, diary), changes, diary)
        await outcome.workflows_have_ended(rig, ns, diary)
        # A workflow that was late may have undone something on its way out.
        end = await outcome.read_end(ns, await _pods_in_history(rig, ns), diary)
        outcome.has_settled(end, changes, diary)
    except RPCError as error:
        result.last_awaited = f"Temporal does not answer yet: {error}"
        raise AssertionError(result.last_awaited) from error
    except AssertionError as failure:
        result.last_awaited = str(failure)[:200]
        raise
    return end


async def _pods_in_history(rig, ns):
    """The present pods, once the history has caught up with them."""
    pods = await ns.pods()
    newest = max(int(pod["metadata"]["resourceVersion"]) for pod in pods)
    await eventually(lambda: rig.pods.revision >= newest)
    return pods


async def _mishaps(rig, ns, logs):
    return [
        *(f"workflow {each} failed" for each in await outcome.failed_workflows(rig, ns)),
        *(f"the {name} logged a traceback" for name, log in logs.items() if "Traceback" in log),
        *(f"the {name} died" for name, each in rig.processes.items() if each.process.returncode is not None),
    ]
