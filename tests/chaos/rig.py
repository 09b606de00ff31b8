"""The servers and podfit's processes, which all seeds of a run share."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager

from podfit.api.kinds import KATALYST_VPA, POD, STANDARD_VPA
from podfit.local.process import Workspace, free_port
from sandbox import Sandbox
from tests.chaos.cast import COOLDOWN_SECONDS
from tests.chaos.history import API_SERVER_FLAGS, History
from tests.harness import Histories, Podfit
from tests.harness.crds import all_crds
from tests.harness.proxy import FaultProxy
from tests.harness.runner import environment
from tests.harness.webhook import Webhook

CLUSTER = "chaos"
_PLANNING_FLAGS = (
    # Short enough to run out within a seed. Floors and a person's raises keep their defaults, and never do.
    *("--oom-watch", "3s"),
    *("--disruption-cooldown", f"{COOLDOWN_SECONDS}s"),
    *("--admission-controller-status-lease-timeout", "15s"),
    *("--soak", "500ms"),
    *("--watch-timeout", "8s"),
)
_FLAGS = (
    *_PLANNING_FLAGS,
    *("--cluster-name", CLUSTER),
    *("--linger", "200ms"),
    *("--eviction-rate-limit", "4"),
    *("--eviction-rate-burst", "3"),
)


class Rig:
    def __init__(self, sandbox, proxy, workspace, temporal):
        self.sandbox = sandbox
        self.proxy = proxy
        self.temporal = temporal
        self.pods = History(sandbox.etcd, POD)
        self.vpas = [History(sandbox.etcd, kind) for kind in (KATALYST_VPA, STANDARD_VPA)]
        env = environment(sandbox.env, {"KUBECONFIG": proxy.kubeconfig})
        self.bridge = Podfit(workspace, ["bridge", *_FLAGS], env)
        self.workers = [Podfit(workspace, ["worker", *_FLAGS], env) for _ in range(2)]
        self.processes = {"bridge": self.bridge, "worker 1": self.workers[0], "worker 2": self.workers[1]}
        self.webhook = self.processes["webhook"] = self._webhook(workspace)
        self.turns = defaultdict(asyncio.Lock)
        """By victim: nothing is killed again while it starts."""

    def _webhook(self, workspace):
        files, self._webhook_port = self.sandbox.credentials, free_port()
        flags = ["--port", self._webhook_port, "--tls-cert-file", files.cert_file, "--tls-private-key", files.key_file]
        flags += [*_PLANNING_FLAGS, "--status-lease-update-interval", "3s"]
        env = environment({"KUBECONFIG": self.sandbox.kubeconfig_for("podfit")})
        return Podfit(workspace, ["webhook", *flags], env)

    def webhook_for(self, ns):
        return Webhook(ns, self.webhook, self._webhook_port)

    def forget(self, ns):
        self.proxy.requests.clear()
        for history in (self.pods, *self.vpas):
            history.by_namespace.pop(ns.name, None)

    def log_marks(self):
        return {name: len(podfit.log) for name, podfit in self.processes.items()}

    def logs_since(self, marks):
        return {name: podfit.log[marks[name] :] for name, podfit in self.processes.items()}


@asynccontextmanager
async def start_rig():
    async with AsyncExitStack() as stack:
        sandbox = Sandbox(crds=all_crds(), audit=True, api_server_flags=API_SERVER_FLAGS)
        await stack.enter_async_context(sandbox)
        proxy = await stack.enter_async_context(FaultProxy(sandbox))
        workspace = stack.enter_context(Workspace())
        rig = Rig(sandbox, proxy, workspace, await Histories.connect(sandbox.temporal.address))
        for history in (rig.pods, *rig.vpas):
            stack.callback(asyncio.create_task(history.follow()).cancel)
        await asyncio.gather(*(podfit.start() for podfit in rig.processes.values()))
        yield rig
