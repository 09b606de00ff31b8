"""kube-scheduler, for tests in which it matters where a pod may run."""

from pathlib import Path

from podfit.local import programs
from podfit.local.process import Server, Workspace


class Scheduler(Server):
    def __init__(self, workspace: Workspace, kubeconfig: Path) -> None:
        self._workspace = workspace
        self._kubeconfig = kubeconfig

    async def start(self, version: str) -> None:
        command = [
            str(await programs.find("kube-scheduler", version)),
            f"--kubeconfig={self._kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
        ]
        self.process = self._workspace.spawn("kube-scheduler", command)
        await self.process.wait_until(self._has_started)

    async def _has_started(self) -> bool:
        """It serves no port, and writes nothing until there is a pod."""
        return self.process is not None and "Starting Kubernetes Scheduler" in self.process.log()
