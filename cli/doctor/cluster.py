"""Whether the cluster and its platform let pods be resized, and whether podfit runs there and is not paused."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import compress

from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import Setup
from cli.pause import is_cluster_paused
from cli.shared.api_calls import together, try_list
from cli.shared.live_cluster import LiveCluster
from cli.shared.output import counted, some_of
from podfit.api import kinds
from podfit.api.constraints import PAUSE_LEASE
from podfit.api.pod import Pod
from podfit.api.records.reading import last_change_of
from podfit.api.vpa import Mode
from podfit.cache.cluster import ClusterState
from podfit.kube.errors import Forbidden
from podfit.rules.model.context import gather
from podfit.rules.model.options import ResizeMethod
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


async def check_resize(setup: Setup) -> list[Finding]:
    if setup.server.can_resize:
        return [ok("the API server serves pods/resize")]
    fix = (
        "upgrade to Kubernetes 1.33 or later, or on 1.32 turn on the InPlacePodVerticalScaling feature gate "
        "on the control plane and the kubelets"
    )
    return [problem(f"{setup.server.version} does not serve pods/resize", fix, fatal=_needs_resize(setup))]


async def check_kubelets(setup: Setup) -> list[Finding]:
    nodes = await try_list(setup.kube, kinds.NODE)
    if nodes is None:
        return [unseen("nodes")]
    if not nodes:
        return [problem("the cluster has no node", "add one", fatal=False)]
    reports = await _reports_by_node(setup)
    groups: dict[tuple[bool, bool], list[tuple[str, str]]] = {}
    for node in nodes:
        name, info = node["metadata"]["name"], node.get("status", {}).get("nodeInfo", {})
        version = info.get("kubeletVersion") or "an unknown version"
        able = reports.get(name, _minor(version) >= 33)
        groups.setdefault((able, name in reports), []).append((name, version))
    return [_about_nodes(setup, members, *key) for key, members in sorted(groups.items())]


async def check_pause(setup: Setup) -> list[Finding]:
    namespace = setup.settings.lease_namespace
    paused = await is_cluster_paused(setup.kube, namespace)
    if paused is None:
        return [unseen(f"Leases in {namespace}")]
    if paused:
        fix = f"run `podfit resume --all --lease-namespace {namespace}`"
        return [problem(f"all VPAs are paused by the Lease {namespace}/{PAUSE_LEASE}", fix, fatal=False)]
    return [ok(f"no cluster-wide pause in {namespace}")]


async def check_deployments(setup: Setup) -> list[Finding]:
    if setup.others and not setup.components:
        other = setup.others[0]
        message = f"not checked: {other.title} keeps its Leases in {other.lease_namespace}"
        return [problem(message, "leave out --lease-namespace, or set it to that", fatal=False)]
    findings = []
    for each in setup.components:
        message = f"{each.title} has {each.ready} of {each.wanted} pods ready"
        fix = f"see `kubectl -n {each.namespace} logs deploy/{each.name}`" if each.wanted else "scale it up"
        fatal = not each.ready and bool(each.wanted or each.role in ("worker", "bridge"))
        findings.append(ok(message) if each.ready >= max(each.wanted, 1) else problem(message, fix, fatal=fatal))
    return findings


def _needs_resize(setup: Setup) -> bool:
    return setup.settings.resize_method is ResizeMethod.SUBRESOURCE


async def _reports_by_node(setup: Setup) -> dict[str, bool]:
    """For each node with a running container that has requests: whether any such one's status has resources."""
    reports: dict[str, bool] = {}
    query = {"fieldSelector": "status.phase=Running"}
    try:
        async for page in setup.kube.pages(kinds.POD, setup.settings.vpa_object_namespace, query):
            for pod in page.get("items") or ():
                node = pod["spec"].get("nodeName", "")
                sized = {each["name"] for each in pod["spec"]["containers"] if each.get("resources")}
                for status in pod["status"].get("containerStatuses") or ():
                    if status["name"] in sized and "running" in status.get("state", {}):
                        reports[node] = reports.get(node, False) or "resources" in status
    except Forbidden:
        return {}
    return reports


def _about_nodes(setup: Setup, members: list[tuple[str, str]], able: bool, observed: bool) -> Finding:
    versions = Counter(version for _, version in members)
    which = f"{counted(len(members), 'node')} ({some_of([name for name, _ in members])})"
    which += f" on {some_of([version for version, _ in versions.most_common()])}"
    if able:
        return ok(f"{which}: " + ("running pods report their resources" if observed else "no running pod was seen"))
    fix = "upgrade those kubelets to 1.33 or later, or turn on their InPlacePodVerticalScaling feature gate"
    if observed:
        message = f"{which}: running pods report no resources, so they cannot be resized"
        return problem(message, fix, fatal=_needs_resize(setup))
    return problem(f"{which}: resizing is off by default there, and no running pod was seen", fix, fatal=False)


def _minor(version: str) -> int:
    minor = version.partition(".")[2].partition(".")[0]
    return int(minor) if minor.isdecimal() else 0


async def check_platform(setup: Setup) -> list[Finding]:
    cluster = LiveCluster(setup.kube, setup.settings, "")
    wanted = [kinds.NODE, *([kinds.POD, kinds.DISRUPTION_BUDGET, *kinds.BUILT_IN_WORKLOADS] if setup.vpas else [])]
    await together(map(cluster.fill, wanted))
    findings = [*_about_the_cluster(setup, cluster.state), *_about_pods(setup, cluster.state)]
    if forbidden := [kind.plural for kind in wanted if not cluster.sees(kind)]:
        findings.append(unseen(", ".join(forbidden)))
    return findings or [ok("no policy of the platform is in the way")]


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
