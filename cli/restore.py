"""`podfit restore`. It resizes pods itself, waits for their nodes, and says what has really come of it."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import typer

from activities.vpa.restore import carry_out, restore_hpas
from cli.pause import set_paused, switch_all
from cli.shared.api_calls import together
from cli.shared.flags import with_settings
from cli.shared.live_cluster import LiveCluster, NoVpaCrd
from cli.shared.names import VpaName, title_of
from cli.shared.options import DryRun, Name, Namespace, ResizeSettings, namespace_of, on_cluster
from cli.shared.output import counted, print_notes, say, size_cells, size_table, warn
from cli.shared.vpa_plan import in_order
from podfit.api import annotations as keys
from podfit.api.kinds import DISRUPTION_BUDGET, HPA
from podfit.api.vpa import Mode, Vpa
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError, Refused
from podfit.rules.model.context import gather
from podfit.rules.restore.rounds import SETTLE_SECONDS, Attempts, Round, Standing, describe_round, restore_round

_WHY = "podfit restore"
_SHORTEST_PAUSE_SECONDS = 0.3
_VPAS_AT_ONCE = 8


@with_settings("context", "timeout")
def restore(
    settings: ResizeSettings,
    name: Name = "",
    namespace: Namespace = "",
    every: Annotated[bool, typer.Option("--all-namespaces", "--all", "-A", help="The whole cluster.")] = False,
    dry_run: DryRun = False,
) -> None:
    if every == bool(name or namespace):
        raise PodfitError("give either the NAME of a VPA or a workload, or -n for a namespace, or -A for the cluster")
    wanted = VpaName.parse(name) if name else None

    on_cluster(settings, partial(restore_sizes, wanted, namespace, every=every, dry_run=dry_run))


@dataclass
class Resizing:
    """One VPA's pods on their way."""

    vpa: Vpa
    why: str
    resizes: bool = True
    restarts: bool = True
    """What is not done here is left to the workers, and only waited for."""
    attempts: Attempts = field(default_factory=lambda: Attempts(began=time.time()))
    problem: str = ""

    async def plan(self, cluster: LiveCluster) -> Round:
        state, options, now = cluster.state, cluster.options, time.time()
        self.vpa = state.vpas[self.vpa.flavor].get(self.vpa.namespace, self.vpa.name) or self.vpa
        context, pods = await cluster.with_scales(lambda: gather(self.vpa, state, options, now))
        self.problem = context.match.problem or self.problem
        return restore_round(context, pods, state, options, now, self.why, self.attempts)


async def restore_sizes(
    wanted: VpaName | None, namespace: str, kube: KubeClient, settings: ResizeSettings, *, every: bool, dry_run: bool
) -> None:
    """Of one VPA, of a namespace, or without either of the cluster."""
    namespace = namespace_of(kube, namespace, every)
    cluster = LiveCluster(kube, settings, namespace)
    try:
        vpas = await cluster.vpas()
    except NoVpaCrd:
        vpas = []
    # One that has only ever recommended has changed nothing, and its pods' sizes are someone else's doing.
    vpas = [wanted.pick(vpas, cluster.where)] if wanted else [vpa for vpa in in_order(vpas) if _may_have_resized(vpa)]
    if not vpas:
        say(f"No VPA in {cluster.where} resizes pods, so there is nothing to restore.")
        print_notes(cluster.notes)
        return
    # Read first, so that a caller who may not see the pods is stopped before anything is written.
    await cluster.load_around(vpas)
    jobs = [Resizing(vpa, _WHY) for vpa in vpas]
    if dry_run:
        await _preview(cluster, jobs)
        return

    if namespace:
        for vpa in vpas:
            await set_paused(kube, vpa, True)
    else:
        say(await switch_all(kube, settings.lease_namespace, paused=True))
    failed = 0
    for job, last in zip(jobs, await resize_pods(cluster, jobs, settings.timeout), strict=True):
        done = print_outcome(job, last, "their template's size")
        try:
            for message in await restore_hpas(kube, job.vpa, cluster.state) if last.finished else ():
                say(message, indent=2)
        except KubeError as error:
            done = False
            say(f"Its HorizontalPodAutoscaler is still converted: {error}", indent=2)
        if unseen := _unseen(cluster, job.vpa):
            done = False
            say(f"You may not list {unseen}, so those may still need a restore", indent=2)
        failed += not done or bool(wanted and (job.problem or last.having(Standing.ANOTHERS)))
    scope = f"{vpas[0].key} -n {namespace}" if wanted else f"-n {namespace}" if namespace else "--all"
    say(f"podfit stays paused there, and new pods get their template's size. `podfit resume {scope}` lifts that.")
    print_notes(cluster.notes)
    if failed:
        raise PodfitError(f"the restore of {counted(failed, 'VPA')} is not complete")


async def resize_pods(cluster: LiveCluster, jobs: list[Resizing], timeout: float) -> list[Round]:
    """Until each pod is done or cannot be, or nothing has moved for `timeout`. Returns how they were last seen."""
    began = moved_at = time.time()
    seen: set[object] = set()
    while True:
        read_at = time.time()
        await cluster.read_again()
        rounds = [await job.plan(cluster) for job in jobs]
        news = {(title_of(job.vpa), pod) for job, each in zip(jobs, rounds, strict=True) for pod in each.pods} - seen
        seen, moved_at = seen | news, time.time() if news else moved_at
        finished = all(each.finished and not each.state for each in rounds)
        if read_at > began + SETTLE_SECONDS and (finished or read_at > moved_at + timeout):
            return rounds
        rest = max(time.time() - read_at, _SHORTEST_PAUSE_SECONDS)
        await _carry_out(cluster, jobs, rounds)
        await asyncio.sleep(rest)


def print_outcome(job: Resizing, last: Round, size: str) -> bool:
    """Whether every pod has it."""
    first, *rest = describe_round(last, size)
    say(f"{title_of(job.vpa)}: {first}")
    for line in filter(None, (*rest, job.problem)):
        say(line, indent=2)
    return last.finished and not last.having(Standing.NEEDS_RESTART)


async def _carry_out(cluster: LiveCluster, jobs: list[Resizing], rounds: list[Round]) -> None:
    """Growth goes first. VPAs may share a budget, so in each namespace only one restarts pods in a round."""
    growing, slots = any(each.grows for each in rounds), asyncio.Semaphore(_VPAS_AT_ONCE)
    restarter: dict[str, Resizing] = {}

    async def take(job: Resizing, planned: Round) -> None:
        steps = planned.steps if job.resizes and planned.grows == growing else []
        restarts = job.restarts and cluster.sees(DISRUPTION_BUDGET) and any(step.disruptive for step in steps)
        if not (restarts and restarter.setdefault(job.vpa.namespace, job) is job):
            steps = [step for step in steps if not step.disruptive]
        async with slots:
            try:
                job.problem = await carry_out(
                    cluster.kube, cluster.options, job.vpa, planned._replace(steps=steps), job.attempts, alone=True
                )
            except Refused:
                raise
            except KubeError as error:
                job.problem = str(error)

    await together(map(take, jobs, rounds))


async def _preview(cluster: LiveCluster, jobs: list[Resizing]) -> None:
    for job in jobs:
        planned = await job.plan(cluster)
        say(f"{title_of(job.vpa)}: would resize {counted(len(planned.having(Standing.UNDER_WAY)), 'pod')}")
        if rows := [(name, *size_cells(before, to)) for name, (before, to) in planned.change.items()]:
            size_table(rows, indent=2)
        for each in planned.having(Standing.NEEDS_RESTART):
            warn(f"pod {each.pod} would need a restart: {each.detail}")
    print_notes([*cluster.notes, "this was a dry run, and nothing has changed"])


def _unseen(cluster: LiveCluster, vpa: Vpa) -> str:
    needed = [cluster.state.workload_kind(vpa.target), HPA if vpa.annotations.get(keys.HPA) == "convert" else None]
    return ", ".join(kind.plural for kind in needed if kind and not cluster.sees(kind))


def _may_have_resized(vpa: Vpa) -> bool:
    return vpa.mode is not Mode.OFF or keys.STATE in vpa.annotations or keys.RESTORING in vpa.annotations
