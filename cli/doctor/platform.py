"""What a managed cluster's policies, or a newer Kubernetes, keep podfit from doing."""

import time
from collections.abc import Iterator
from itertools import compress

from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import Setup
from cli.layout import some_of
from cli.listing import together
from podfit.api import kinds
from podfit.api.kinds import Kind
from podfit.api.pod import Pod
from podfit.api.records.reading import last_change_of
from podfit.api.vpa import Mode
from podfit.cache.cluster import ClusterState
from podfit.kube.errors import Forbidden
from podfit.kube.informer import Informer
from podfit.rules.model.context import gather
from podfit.rules.model.reasons import Reason
from podfit.rules.planner import plan

_NEWEST_TESTED = 34
# Karpenter's nodes, and Autopilot's, come in whatever size pods ask for.
_KARPENTER_LABEL = "karpenter.sh/nodepool"
_AUTOPILOT_PREFIX = "gk3-"
_FIXES = {
    "run on Windows, which cannot resize in place": "use the mode Recreate or InPlaceOrRecreate",
    "have pod-level resources, which podfit leaves as they are": "size spec.resources by hand, or remove it",
    "are under several PodDisruptionBudgets, so Kubernetes evicts none": "keep one budget for each pod",
    "were refused a resize by a static CPU or memory manager": "set controlledResources to leave that resource alone",
    "were given another size by a later admission controller": "set minAllowed to that controller's minimum",
}


async def check_platform(setup: Setup) -> list[Finding]:
    state = ClusterState()
    wanted = [kinds.NODE, *([kinds.POD, kinds.DISRUPTION_BUDGET, *kinds.BUILT_IN_WORKLOADS] if setup.vpas else [])]
    listed = await together(_fill(setup, state, kind) for kind in wanted)
    findings = [*_about_the_cluster(setup, state), *_about_pods(setup, state)]
    if forbidden := [kind.plural for kind, allowed in zip(wanted, listed, strict=True) if not allowed]:
        findings.append(unseen(", ".join(forbidden)))
    return findings or [ok("no policy of the platform is in the way")]


async def _fill(setup: Setup, state: ClusterState, kind: Kind) -> bool:
    try:
        await Informer(setup.kube, setup.settings.scope().source(kind), state.store(kind), lambda _: None, 0).fill()
    except Forbidden:
        return False
    return True


def _about_the_cluster(setup: Setup, state: ClusterState) -> Iterator[Finding]:
    if setup.server.minor > _NEWEST_TESTED:
        message = f"{setup.server.version} is newer than 1.{_NEWEST_TESTED}, the last that podfit was run on"
        yield problem(
            message, "nothing: a refusal that podfit does not know is reported, and evicts no pod", fatal=False
        )
    nodes, settings = state.nodes.values(), setup.settings
    elastic = any(each.name.startswith(_AUTOPILOT_PREFIX) or _KARPENTER_LABEL in each.labels for each in nodes)
    if elastic and not (settings.largest_node or settings.cluster_adds_larger_nodes):
        message = "Karpenter or Autopilot can add larger nodes, but sizes are capped to the present ones"
        yield problem(message, "set --largest-node", fatal=False)


def _about_pods(setup: Setup, state: ClusterState) -> Iterator[Finding]:
    found: dict[str, set[str]] = {what: set() for what in _FIXES}
    options, now = setup.settings.options(), time.time()
    for vpa in (each for each in setup.vpas if each.mode is not Mode.OFF):
        context, pods = gather(vpa, state, options, now)
        reasons = {each.pod: each.reason for each in plan(context, pods, options, now).verdicts}
        for pod in (each for each in pods.pods if each.live):
            applies = (
                pod.windows and vpa.mode is Mode.IN_PLACE,
                pod.pod_level_resources,
                vpa.mode.evicts and len(pods.covered.get(pod.name, ())) > 1,
                _met_a_static_manager(pod),
                reasons[pod.name] is Reason.OVERRULED,
            )
            for what in compress(_FIXES, applies):
                found[what].add(f"{pod.namespace}/{pod.name}")
    for what, names in found.items():
        if names:
            yield problem(f"pods that {what}: {some_of(sorted(names))}", _FIXES[what], fatal=False)


def _met_a_static_manager(pod: Pod) -> bool:
    record = last_change_of(pod)
    said = (pod.resize.message if pod.resize else "", record.refusal.detail if record and record.refusal else "")
    return any("infeasible for Guaranteed Pods" in each for each in said)
