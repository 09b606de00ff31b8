"""Lists what the planner needs, as far as the caller may."""

import time
from contextlib import suppress
from dataclasses import replace

from cli.shared.api_calls import add_dynamic_kinds, together, try_list
from cli.shared.names import VpaName
from cli.shared.options import PlanSettings, namespace_of, on_cluster
from cli.shared.output import some_of
from cli.shared.vpa_plan import VpaPlan, plan_vpas
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.base import Json
from podfit.api.constraints import EVICTION_LEASE
from podfit.api.kinds import LEASE, Kind
from podfit.api.times import format_duration
from podfit.api.vpa import Flavor, Vpa
from podfit.cache.cluster import ClusterState
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient, Query
from podfit.kube.errors import Forbidden, NotFound, NotServed
from podfit.kube.informer import Informer
from podfit.kube.informers import Informers
from podfit.rules.model.matching import vpas_selecting
from podfit.rules.model.options import Options
from workers.runtime.settings import Settings

_IF_UNSEEN = {
    kinds.LEASE: "a cluster-wide pause would not show, and a webhook is taken to be alive",
    kinds.NODE: "a pod is taken to fit on some node",
    kinds.LIMIT_RANGE: "none is taken into account",
    kinds.RESOURCE_QUOTA: "none is taken into account",
    kinds.DISRUPTION_BUDGET: "none is taken into account",
    kinds.HPA: "a conflict with one would not show",
    kinds.RECOMMENDATION: "only the targets in each VPA's status count",
    **dict.fromkeys(kinds.BUILT_IN_WORKLOADS, "their pods would not be matched"),
}


class NoVpaCrd(PodfitError):
    pass


class LiveCluster:
    """Unlike a server's informers, it carries on without a kind that is forbidden, and notes that."""

    def __init__(self, kube: KubeClient, settings: PlanSettings | Settings, namespace: str) -> None:
        """An empty `namespace` is all that the server's flags cover."""
        self.kube = kube
        self.settings = settings
        self.state = ClusterState()
        self.notes: list[str] = []
        served = settings.scope()
        self.namespace = namespace or served.namespace
        if namespace and not served.covers(namespace):
            self.notes.append(f"with these flags podfit does not serve the namespace {namespace}")
        ignored = () if namespace else served.ignored_namespaces
        self._scope = replace(served, namespace=self.namespace, ignored_namespaces=ignored)
        self._informers = Informers(kube, self.state, self._scope)
        self.with_scales = self._informers.with_scales
        self._forbidden: set[Kind] = set()
        self._loaded: set[Kind] = set()

    @property
    def where(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "any namespace"

    async def vpas(self) -> list[Vpa]:
        wanted = [flavor.kind for flavor in Flavor]
        if not any(await together(map(self.fill, wanted))):
            if self._forbidden:
                raise PodfitError(self._refusal("VPAs"))
            raise NoVpaCrd("this cluster has no VPA CRD; `podfit crds --standard-vpa | kubectl apply -f -` adds them")
        self._note_forbidden(wanted)
        return [vpa for store in self.state.vpas.values() for vpa in store.values()]

    async def plan_vpas(self, vpas: list[Vpa]) -> list[VpaPlan]:
        if not vpas:
            return []
        await self.load_around(vpas)
        return await self.with_scales(lambda: plan_vpas(vpas, self.state, self.options, time.time()))

    async def pick(self, wanted: VpaName) -> tuple[Vpa, str]:
        """The VPA that is meant, and the pod if one was named."""
        vpas = await self.vpas()
        if wanted.kind not in ("", "pod") or wanted.among(vpas):
            return wanted.pick(vpas, self.where), ""
        await self.load_pods()
        pods = [pod for pod in self.state.pods.values() if pod.name == wanted.name]
        if len(pods) > 1:
            raise PodfitError(f"{wanted.name} is ambiguous; write -n {some_of([pod.namespace for pod in pods])}")
        if not pods and wanted.kind:
            raise PodfitError(f"no pod named {wanted.name} in {self.where}")
        if not pods:
            return wanted.pick(vpas, self.where), ""
        found = await self.with_scales(lambda: vpas_selecting(pods[0], self.state))
        if not found:
            raise PodfitError(
                f"no VPA selects pod {wanted.name}; the label {keys.MODE}=recommend gives its workload one"
            )
        return found[0], wanted.name

    async def load_around(self, vpas: list[Vpa]) -> None:
        """All that the planner reads."""
        wanted = [kinds.LEASE, kinds.LIMIT_RANGE, kinds.HPA, kinds.DISRUPTION_BUDGET, kinds.NODE]
        wanted += [kinds.RECOMMENDATION] if any(not vpa.standard for vpa in vpas) else []
        wanted += [kinds.RESOURCE_QUOTA] if any(vpa.mode.evicts for vpa in vpas) else []
        await together([self._informers.refresh_server(), self.load_pods(*wanted), self._load_namespaces()])

    async def read_again(self) -> None:
        """What changes while pods are resized."""
        changing = (kinds.POD, kinds.DISRUPTION_BUDGET, kinds.HPA, *self.state.workloads)
        await together(map(self.fill, filter(self.sees, (*changing, *(flavor.kind for flavor in Flavor)))))

    def sees(self, kind: Kind) -> bool:
        return kind not in self._forbidden

    async def _load_namespaces(self) -> None:
        """For their pause. Those who may use a namespace can mostly get it, but not list it."""
        if not self.namespace:
            await self.fill(kinds.NAMESPACE)
            return
        with suppress(Forbidden, NotFound):
            self.state.namespaces.add(await self.kube.get(kinds.NAMESPACE, "", self.namespace))

    async def load_pods(self, *others: Kind) -> None:
        """With their workloads. No kind is listed twice."""
        await add_dynamic_kinds(self.kube, self.state, self._scope.dynamic_resources)
        wanted = [kind for kind in (kinds.POD, *self.state.workloads, *others) if kind not in self._loaded]
        self._loaded.update(wanted)
        await together(map(self.fill, wanted))
        if kinds.POD in self._forbidden:
            raise PodfitError(self._refusal("pods"))
        self._note_forbidden(wanted)

    @property
    def options(self) -> Options:
        options = self.settings.options()
        return replace(options, use_admission_controller_status=False) if kinds.LEASE in self._forbidden else options

    async def list_if_allowed(self, kind: Kind, namespace: str, query: Query | None = None) -> list[Json]:
        items = await try_list(self.kube, kind, namespace, query)
        if items is None:
            self.notes.append(f"not seen: you may not list {kind.plural} in {namespace}")
        return items or []

    async def fill(self, kind: Kind) -> bool:
        try:
            await Informer(self.kube, self._scope.source(kind), self.state.store(kind), lambda _: None, 0).fill()
        except NotServed:
            return False
        except Forbidden:
            self._forbidden.add(kind)
            return False
        return True

    def _note_forbidden(self, wanted: list[Kind]) -> None:
        by_effect: dict[str, list[str]] = {}
        for kind in (kind for kind in wanted if kind in self._forbidden):
            name = f"leases in {self._scope.lease_namespace}" if kind == kinds.LEASE else kind.plural
            by_effect.setdefault(_IF_UNSEEN.get(kind, "they are left out"), []).append(name)
        self.notes += [f"not seen: you may not list {', '.join(names)}, so {so}" for so, names in by_effect.items()]

    def _refusal(self, what: str) -> str:
        where = self.where if self.namespace else "all namespaces"
        return f"you may not list {what} in {where}; choose a namespace that you may read with -n"


def plan_live(settings: PlanSettings, name: str, namespace: str, everywhere: bool) -> tuple[list[VpaPlan], list[str]]:
    wanted = VpaName.parse(name) if name else None

    async def work(kube: KubeClient, settings: PlanSettings) -> tuple[list[VpaPlan], list[str]]:
        cluster = LiveCluster(kube, settings, namespace_of(kube, namespace, everywhere))
        vpas = await cluster.vpas()
        plans = await cluster.plan_vpas([wanted.pick(vpas, cluster.where)] if wanted else vpas)
        if not vpas:
            cluster.notes.append(f"there is no VPA in {cluster.where}" + ("" if everywhere else "; -A looks in all"))
        if any(each.evictions for each in plans):
            in_use = await rate_limit_in_use(cluster, EVICTION_LEASE)
            plans = [replace(each, rate_limit=in_use) for each in plans]
        return plans, cluster.notes

    return on_cluster(settings, work)


async def rate_limit_in_use(cluster: LiveCluster, lease: str) -> str:
    try:
        found = await cluster.kube.find(LEASE, cluster.settings.lease_namespace, lease) or {"metadata": {}}
        wait = min(10**9, float(found["metadata"].get("annotations", {}).get(keys.BUCKET_FULL_AT, 0)) - time.time())
    except (Forbidden, ValueError):
        return ""
    in_use = f"the cluster-wide limit (Lease {lease}) is in use, and back to its full burst in "
    return in_use + format_duration(wait) if wait > 0 else ""
