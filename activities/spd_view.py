"""Reads what the plan for one SPD name depends on.

The SPD, the workloads and the pods come from the API server. The worker's watches only say where to
look, and supply the owners in between and the other SPDs.
"""

import asyncio

from activities.key import Key
from activities.live import LiveView
from podfit.api import annotations as keys
from podfit.api.kinds import SPD
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.kube.client import FEW_PODS, KubeClient
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.lookup import spds_targeting
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import has_lost_its_workload, workloads_for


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


async def read_its_pods(view: LiveView, key: Key, options: SpdOptions) -> None:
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
