"""kube-controller-manager, with only the controllers that make, count and remove pods."""

from pathlib import Path

from podfit.api.kinds import Kind
from podfit.kube.client import KubeClient
from podfit.local import programs
from podfit.local.process import Server, Workspace

SERVICE_ACCOUNT = Kind("", "v1", "serviceaccounts", "ServiceAccount")

_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "replicaset",
    "replicationcontroller",
    "resourcequota",
    "serviceaccount",
    "statefulset",
)
# An HPA acts within a second, counts a new pod's usage at once, and scales down as readily as up.
_HPA_FLAGS = (
    "--horizontal-pod-autoscaler-sync-period=500ms",
    "--horizontal-pod-autoscaler-cpu-initialization-period=0s",
    "--horizontal-pod-autoscaler-initial-readiness-delay=0s",
    "--horizontal-pod-autoscaler-downscale-stabilization=0s",
)


class ControllerManager(Server):
    def __init__(self, workspace: Workspace, kubeconfig: Path, kube: KubeClient, *, hpa: bool = False) -> None:
        self._workspace = workspace
        self._kubeconfig = kubeconfig
        self._kube = kube
        self._hpa = hpa

    async def start(self, version: str) -> None:
        controllers = (*_CONTROLLERS, "horizontalpodautoscaling") if self._hpa else _CONTROLLERS
        command = [
            str(await programs.find("kube-controller-manager", version)),
            f"--kubeconfig={self._kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--secure-port=0",
            # The API server has streaming lists off, so each would be refused first.
            "--feature-gates=WatchListClient=false",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            *(_HPA_FLAGS if self._hpa else ()),
        ]
        self.process = self._workspace.spawn("kube-controller-manager", command)
        await self.process.wait_until(self._is_working)

    async def _is_working(self) -> bool:
        """It serves no port, so the sign of life is the account that it gives each namespace."""
        return await self._kube.find(SERVICE_ACCOUNT, "default", "default") is not None
