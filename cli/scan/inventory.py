"""Lists the workloads to scan and all that bears on their size, in each namespace that the caller may read."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cli.shared.api_calls import add_dynamic_kinds, together, try_list
from cli.shared.output import counted, some_of
from podfit.api import kinds
from podfit.api.base import Json
from podfit.api.kinds import Kind
from podfit.api.selector import selects
from podfit.api.vpa import Flavor, Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient
from podfit.kube.discovery import find_kind
from podfit.kube.errors import Forbidden, KubeError, NotServed
from podfit.rules.policy.settings import stands_alone
from podfit.rules.savings.cluster_details import ClusterDetails

# Without these no pod can be matched to a Deployment.
_NEEDED = (kinds.POD, kinds.REPLICA_SET, kinds.DEPLOYMENT)
_AT_ONCE = 4
_VPAS = [flavor.kind for flavor in Flavor]
_CUSTOM = (*_VPAS, kinds.RECOMMENDATION)
# What a size rests on, with what it means not to see it.
_AROUND = {
    kinds.HPA: "an HPA would not show",
    kinds.LIMIT_RANGE: "a size may be one that a LimitRange refuses",
    kinds.RESOURCE_QUOTA: "a size may be one that a quota refuses",
    **dict.fromkeys(_CUSTOM, "a VPA and its policy would not show"),
}


@dataclass
class Inventory:
    state: ClusterState = field(default_factory=ClusterState)
    workloads: list[Workload] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """By namespace, why it is left out."""
    notes: list[str] = field(default_factory=list)
    raw_vpas: dict[str, Json] = field(default_factory=dict)
    """By a VPA's UID."""
    objects: dict[str, Json] | None = None
    """By UID, the whole of each workload that has no controller, if that was asked for."""
    details: ClusterDetails = field(default_factory=ClusterDetails)
    has_all_pods: bool = False
    why_no_nodes: str = ""
    sees_policies: bool = False
    scope: str = ""
    """In words, which workloads were asked for. Empty if all."""

    def vpa_of(self, workload: Workload) -> Vpa | None:
        """The one that would win its pods."""
        vpas = (each for each in self.state.vpas_targeting(workload.namespace, workload.ref) if not each.deleting)
        return min(vpas, key=lambda each: each.precedence, default=None)

    def add(self, kind: Kind, raw: Json) -> None:
        item = self.state.store(kind).add(raw)
        if kind == kinds.POD:
            self.details.add_pod(raw, item)
        elif kind == kinds.NODE:
            self.details.add(kind, raw)
        elif kind in _VPAS:
            self.raw_vpas[item.uid] = raw
        elif self.objects is not None and kind in self.state.workloads and not item.owner:
            self.objects[item.uid] = {"apiVersion": kind.api_version, "kind": kind.name} | raw


async def take_inventory(
    kube: KubeClient, namespace: str, selector: str, dynamic: tuple[str, ...], *, whole: bool = False
) -> Inventory:
    """An empty `namespace` is all."""
    scope = ", ".join([f"namespace {namespace}"] * bool(namespace) + [f"labels {selector}"] * bool(selector))
    found = Inventory(scope=scope, objects={} if whole else None)
    state = found.state
    await add_dynamic_kinds(kube, state, dynamic)
    # Without a CRD there is nothing to miss, though the list would be forbidden.
    served = await together(find_kind(kube, kind.api_version, plural=kind.plural) for kind in _CUSTOM)
    absent = [kind for kind, found_kind in zip(_CUSTOM, served, strict=True) if not found_kind]
    wanted = [kind for kind in (kinds.POD, *state.workloads, *_AROUND) if kind not in absent]
    list_in = partial(list_each, kube, found.add)
    listed, of_nodes = await together([list_in(wanted, namespace), list_in([kinds.NODE], "")])
    failures, found.has_all_pods = {namespace: listed}, not namespace and kinds.POD not in listed
    if not namespace and failures[""]:
        again = list(failures.pop(""))
        in_use = {each.namespace for store in state.workloads.values() for each in store.values()}
        names = sorted(in_use) if _AROUND.keys() >= set(again) else await _namespaces(kube, found)
        for batch in (names[start : start + _AT_ONCE] for start in range(0, len(names), _AT_ONCE)):
            failures |= zip(batch, await together(list_in(again, each) for each in batch), strict=True)
    _note_failures(found, failures)

    for workload in (each for store in state.workloads.values() for each in store.values()):
        chosen = (not failures.keys() - {""} or workload.namespace in failures) and selects(selector, workload.labels)
        if chosen and workload.namespace not in found.skipped and _is_worth_a_look(workload, state):
            found.workloads.append(workload)
    found.workloads.sort(key=lambda each: (each.namespace, each.name, each.ref.kind))
    if not selector:
        _note_uncounted_pods(found)
    if of_nodes:
        found.why_no_nodes = why_unlisted(kinds.NODE, of_nodes[kinds.NODE])
        found.details.nodes.clear()
        found.notes.append(f"{found.why_no_nodes}, so a pod is taken to fit on some node")
    if not found.workloads and not found.skipped:
        where = f"namespace {namespace}; -A looks in all" if namespace else "any namespace"
        found.notes.append(f"no workload{' with these labels' * bool(selector)} is in {where}")
    return found


async def list_each(
    kube: KubeClient, add: Callable[[Kind, Json], None], wanted: Sequence[Kind], namespace: str
) -> dict[Kind, KubeError]:
    """Gives those that could not be listed."""
    errors = {}

    async def fill(kind: Kind) -> None:
        try:
            async for page in kube.pages(kind, namespace):
                for raw in page.get("items") or ():
                    add(kind, raw)
        except NotServed:
            return
        except KubeError as error:
            errors[kind] = error

    await together(map(fill, wanted))
    return {kind: errors[kind] for kind in wanted if kind in errors}


async def _namespaces(kube: KubeClient, found: Inventory) -> list[str]:
    listed = await try_list(kube, kinds.NAMESPACE)
    if listed is None:
        found.notes.append(
            f"you may not list namespaces, so only {kube.default_namespace} is scanned; -n picks another"
        )
        return [kube.default_namespace]
    return [each["metadata"]["name"] for each in listed]


def _note_failures(found: Inventory, failures: dict[str, dict[Kind, KubeError]]) -> None:
    by_note: dict[tuple[str, str], list[str]] = {}
    for namespace, errors in failures.items():
        fatal = [kind for kind in _NEEDED if kind in errors]
        for kind in fatal[:1] or errors:
            why, effect = why_unlisted(kind, errors[kind]), _AROUND.get(kind, "those are left out")
            by_note.setdefault((why, "nothing there is counted" if fatal else effect), []).append(namespace)
            found.skipped |= {namespace: why} if fatal else {}
    found.notes += [f"{why} in {some_of(where, 8)}, so {effect}" for (why, effect), where in by_note.items()]


def why_unlisted(kind: Kind, error: KubeError) -> str:
    return f"you may not list {kind.plural}" if isinstance(error, Forbidden) else f"cannot list {kind.plural}: {error}"


def _is_worth_a_look(workload: Workload, state: ClusterState) -> bool:
    """Not a Job that is over, nor a ReplicaSet that was left behind."""
    lasting = workload.ref.short_kind not in ("job", "replicaset")
    return stands_alone(workload, state) and (
        lasting or any(pod.live for pod in state.pods_under(workload.namespace, workload.ref))
    )


def _note_uncounted_pods(found: Inventory) -> None:
    state, uncounted = found.state, Counter[str]()
    for pod in (pod for pod in state.pods.values() if pod.live and pod.namespace not in found.skipped):
        chain = state.chain(pod.namespace, pod.owner)
        known = (state.workload(pod.namespace, ref) for ref in chain)
        if not any(each and stands_alone(each, state) for each in known):
            uncounted[chain[-1].kind if chain and chain[-1].kind != "Node" else ""] += 1
    for kind, count in uncounted.items():
        whose = f"of kind {kind}; --dynamic-resources adds a kind" if kind else "with no workload"
        found.notes.append(f"not counted: {counted(count, 'pod')} {whose}")
