"""Whether the cluster can resize pods, and has the CRDs."""

from collections import Counter

from cli.controls import is_cluster_paused
from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import KATALYST_KINDS, Setup
from cli.layout import counted, some_of
from cli.listing import try_list
from podfit.api import kinds
from podfit.api.constraints import PAUSE_LEASE
from podfit.api.crds import target_dropping_problem
from podfit.kube.errors import Forbidden
from podfit.rules.model.options import ResizeMethod

_INSTALL_CRDS = "run `podfit crds | kubectl apply -f -`"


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


async def check_crds(setup: Setup) -> list[Finding]:
    missing = [kind.plural for kind in KATALYST_KINDS if kind not in setup.served]
    katalyst, standard = kinds.KATALYST_VPA in setup.served, kinds.STANDARD_VPA in setup.served
    findings = []
    if missing:
        fatal = not katalyst and not standard
        findings.append(problem(f"Katalyst's CRDs are missing: {', '.join(missing)}", _INSTALL_CRDS, fatal=fatal))
    if katalyst:
        try:
            crd = await setup.kube.get(kinds.CRD, "", kinds.KATALYST_VPA.full_name)
        except Forbidden:
            findings.append(unseen("CRDs, to see whether the Katalyst VPA's keeps targets"))
        else:
            if dropping := target_dropping_problem(crd):
                message, _, fix = dropping.partition("; ")
                findings.append(problem(message, fix))
    findings = findings or [ok("Katalyst's four CRDs are installed, and keep targets")]
    if standard:
        return [*findings, ok("the standard VPA's CRD is installed")]
    fix = "for standard VPAs and the label podfit.dev/mode, run `podfit crds --standard-vpa | kubectl apply -f -`"
    return [*findings, problem("the standard VPA's CRD is not installed", fix, fatal=False)]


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
