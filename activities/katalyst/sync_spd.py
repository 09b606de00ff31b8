"""Creates or updates an SPD, and says which pods to annotate.

The SPD, the workloads and the pods come from the API server. The worker's watches only say where to
look, and supply the owners in between and the other SPDs.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from temporalio import activity

from activities.key import Key
from activities.live import LiveView
from podfit import metrics
from podfit.api import annotations as keys
from podfit.api.kinds import SPD
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.spd import PluginResult
from podfit.api.workload import Workload
from podfit.kube.client import FEW_PODS, KubeClient
from podfit.kube.errors import Refused
from podfit.kube.events import About, Event, publish
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.lookup import spds_targeting
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import PodMark, Problem, SpdPlan, has_lost_its_workload, plan_spd, workloads_for

_log = logging.getLogger(__name__)
# Keeps the step's result far below Temporal's payload limit. The rest waits for the next pass.
_MOST_MARKS = 2000


@dataclass(frozen=True, kw_only=True)
class SpdRequest:
    key: Key
    results: list[PluginResult] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class SpdSynced:
    summary: str
    marks: list[PodMark] = field(default_factory=list)
    has_more_marks: bool = False
    unwanted: bool = False
    """The SPD is to be deleted, once no pod names it."""


@activity.defn(name="sync_spd")
@dataclass
class SyncSpd:
    kube: KubeClient
    informers: Informers
    options: SpdOptions

    async def __call__(self, request: SpdRequest) -> SpdSynced:
        key = request.key
        metrics.syncs.add(1, {"kind": key.kind})
        if not self.informers.scope.covers(key.namespace):
            return SpdSynced(summary="The namespace is not served")
        await self.informers.require(SPD)
        view = await read_profile(self.kube, self.informers, key)
        await _read_its_pods(view, key, self.options)
        plan = plan_spd(key.namespace, key.name, view.state, self.options, request.results)
        summary = plan.describe()
        try:
            await _write(view, key, plan)
        except Refused as error:
            summary = f"SPD {key.name} cannot be written: {error}"
            stored = view.state.spds.get(key.namespace, key.name)
            about = stored or workloads_for(key.namespace, key.name, view.state)[0]
            plan.problems.append(Problem(about, "SPDWriteRefused", summary))
            plan.marks = plan.marks if stored else []
        for problem in plan.problems:
            await self._announce(problem)
        return SpdSynced(
            summary=summary,
            marks=plan.marks[:_MOST_MARKS],
            has_more_marks=len(plan.marks) > _MOST_MARKS and not self.kube.dry_run,
            unwanted=plan.delete,
        )

    async def _announce(self, problem: Problem) -> None:
        about, reason, message = problem
        kind = (isinstance(about, Workload) and self.informers.state.workload_kind(about.ref)) or SPD
        target = About(kind, about.namespace, about.name, about.uid)
        # Events expire after an hour, and the problem may not.
        occasion = f"{message}{time.time() // 3600}"
        if await publish(self.kube, Event(target, reason, message, occasion, warning=True)):
            _log.warning("namespace %s: %s: %s", about.namespace, reason, message)


async def read_profile(kube: KubeClient, informers: Informers, key: Key) -> LiveView:
    """The SPD and the workloads that its name answers for."""
    view, namespace, name = LiveView(kube, informers), key.namespace, key.name
    await view.read(SPD, namespace, name)
    spd = view.state.spds.get(namespace, name)
    kinds = view.state.workloads
    wanted = {(kind, name) for kind in kinds if informers.state.workloads[kind].get(namespace, name)}
    if spd and (kind := view.state.workload_kind(spd.target)):
        wanted.add((kind, spd.target.name))
    elif not spd and not wanted:
        # The bridge may have seen a new workload before this worker.
        wanted = {(kind, name) for kind in kinds}
    await asyncio.gather(*(view.read(kind, namespace, its_name) for kind, its_name in wanted))

    for workload in workloads_for(namespace, name, view.state):
        for other in spds_targeting(namespace, workload.ref, informers.state):
            if other.name != name:
                view.borrow(SPD, namespace, other.name)
    return view


async def _read_its_pods(view: LiveView, key: Key, options: SpdOptions) -> None:
    namespace, spd = key.namespace, view.state.spds.get(key.namespace, key.name)
    if spd and has_lost_its_workload(spd, view.state, options):
        selectors = {"": False}  # Nothing but their annotation tells which pods were its.
    else:
        usable = (each for each in workloads_for(namespace, key.name, view.state) if not each.katalyst_selector.problem)
        selectors = {each.katalyst_selector.text: each.replicas in range(FEW_PODS + 1) for each in usable}
    pods: list[Pod] = []
    for selector, few in selectors.items():
        pods += await view.read_pods(namespace, labels=selector, few=few)
    for owner in {pod.owner for pod in pods if pod.owner}:
        await _read_chain(view, namespace, owner)
    for other in {pod.annotations.get(keys.SPD_NAME, "") for pod in pods if not pod.owner} - {key.name}:
        view.borrow(SPD, namespace, other)


async def _read_chain(view: LiveView, namespace: str, first: Ref) -> None:
    seen: set[Ref] = set()
    owner: Ref | None = first
    while owner and owner not in seen and (kind := view.state.workload_kind(owner)):
        seen.add(owner)
        spd_targets = (spd.target for spd in view.state.spds.values())
        # A target that was read and not found must stay missing, whatever the watches still hold.
        if not any(map(owner.fits, spd_targets)) and not view.borrow(kind, namespace, owner.name):
            await view.read(kind, namespace, owner.name)
        workload = view.state.workload(namespace, owner)
        owner = workload.owner if workload else None


async def _write(view: LiveView, key: Key, plan: SpdPlan) -> None:
    if plan.create:
        await view.create(SPD, key.namespace, plan.create)
    if plan.patches.status:
        await view.patch(SPD, key.namespace, key.name, plan.patches.status, "status")
    if plan.patches.main:
        await view.patch(SPD, key.namespace, key.name, plan.patches.main)
