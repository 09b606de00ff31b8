"""A connection to the cluster and its informers, as every process and command needs them."""

from collections.abc import Iterable
from dataclasses import dataclass

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.errors import Forbidden
from podfit.kube.informers import Informers
from workers.runtime.settings.cluster import ClusterSettings, ConnectionSettings
from workers.runtime.settings.serving import ProcessSettings

_SURROUNDINGS = (kinds.LEASE, kinds.LIMIT_RANGE, kinds.HPA, kinds.DISRUPTION_BUDGET, kinds.RESOURCE_QUOTA)


@dataclass(frozen=True)
class Runtime:
    kube: KubeClient
    informers: Informers

    @property
    def state(self) -> ClusterState:
        return self.informers.state

    @staticmethod
    async def connect(settings: ClusterSettings, *, dry_run: bool = False) -> "Runtime":
        """The caller closes `kube`."""
        kube = await KubeClient.connect(
            settings.kubeconfig,
            context=settings.context or None,
            qps=settings.kube_api_qps,
            burst=settings.kube_api_burst,
            dry_run=dry_run,
        )
        return Runtime(kube, Informers(kube, ClusterState(), settings.scope()))

    def watch_vpas(self, flavors: Iterable[Flavor]) -> None:
        for flavor in flavors:
            self.informers.watch(flavor.kind, needs=_SURROUNDINGS)
            self.watch_cluster_wide()

    def watch_cluster_wide(self) -> None:
        lost = f"the label {keys.MODE} counts only on workloads, and a namespace cannot be paused"
        self.informers.watch_if_allowed(kinds.NAMESPACE, lost)
        self.informers.watch_if_allowed(kinds.NODE, "a size is not fitted to the nodes")


def served_flavors(settings: ProcessSettings) -> list[Flavor]:
    controllers = {Flavor.KATALYST: "vpa", Flavor.STANDARD: "standard-vpa"}
    return [flavor for flavor in Flavor if settings.runs(controllers[flavor])]


async def cluster_name(kube: KubeClient, settings: ConnectionSettings) -> str:
    """The task queue, and the start of each workflow id. A dry run has its own, so it can run beside a real one."""
    try:
        name = settings.cluster_name or (await kube.get(kinds.NAMESPACE, "", "kube-system"))["metadata"]["uid"][:8]
    except Forbidden as error:
        raise PodfitError(f"missing permission to name the cluster (or set --cluster-name): {error}") from error
    return f"{name}-dry-run" if kube.dry_run else name
