"""One `podfit run` and one webhook that serve every namespace, so that a module's tests share their start."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from podfit.api import annotations as keys
from podfit.api.constraints import PAUSE_LEASE, WEBHOOK_LEASE
from podfit.api.kinds import LEASE
from podfit.kube.errors import NotFound
from podfit.local.process import Workspace
from tests.harness.metrics import Scrape
from tests.harness.namespace import Namespace
from tests.harness.proxy import FaultProxy
from tests.harness.runner import PodfitFactory, run_cli
from tests.harness.temporal import Histories
from tests.harness.waiting import eventually
from tests.harness.webhook import Webhook, WebhookFactory, updater_flags

UNREADY_LIMIT = ("--unready-limit", "3s")


class Installation:
    """`home` holds its Leases and names its cluster. `run` talks to the API server through `proxy`."""

    def __init__(self, home, proxy, run, webhook, temporal):
        self.home = home
        self.proxy = proxy
        self.run = run
        self.webhook = webhook
        self.temporal = temporal

    @classmethod
    @asynccontextmanager
    async def start(cls, sandbox):
        async with AsyncExitStack() as cleanup:
            home = await Namespace.fresh(sandbox)
            proxy = await cleanup.enter_async_context(FaultProxy(sandbox))
            podfit = PodfitFactory(cleanup.enter_context(Workspace()), home)
            webhook = await cleanup.enter_async_context(WebhookFactory(podfit, home))
            started = await asyncio.gather(
                podfit("run", *updater_flags(home), *UNREADY_LIMIT, kubeconfig=proxy.kubeconfig, scoped=False),
                webhook(register=False, scoped=False),
            )
            await eventually(lambda: home.get(LEASE, WEBHOOK_LEASE))
            yield cls(home, proxy, *started, await Histories.connect(sandbox.temporal.address))

    @asynccontextmanager
    async def serving(self, ns):
        """For one test: the webhook is called for its namespace, and its faults and its pause end with it."""
        webhook = Webhook(ns, self.webhook.process, self.webhook.port)
        try:
            await webhook.register()
            yield Installed(self, ns)
        finally:
            await webhook.unregister()
            await ns.clean_up()
            self.proxy.clear()
            with suppress(NotFound):
                await self.home.delete(LEASE, PAUSE_LEASE)


class Installed:
    """An installation, as the owner of one namespace sees it."""

    def __init__(self, installation, ns):
        self._installation = installation
        self._home = installation.home
        self._ns = ns
        self.proxy = installation.proxy

    async def ask(self, *args, kubeconfig=None):
        """Runs a command, which must succeed. Returns what it printed, parsed if that is JSON."""
        sandbox = self._ns.sandbox
        scope = () if "--all" in args else ("-n", self._ns.name)
        env = {"KUBECONFIG": kubeconfig or sandbox.kubeconfig_for("podfit"), "PODFIT_CLUSTER_NAME": self._home.name}
        done = await run_cli(*args, *scope, "--lease-namespace", self._home.name, env=sandbox.env | env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "json" in args else done.stdout

    async def pause_all(self):
        """What `podfit pause --all` writes, without the seconds that a command takes to start."""
        await self._home.create(LEASE, {"metadata": {"name": PAUSE_LEASE, "annotations": {keys.PAUSED: "true"}}})

    async def resume_all(self):
        await self._home.delete(LEASE, PAUSE_LEASE)

    async def reasons(self, vpa="web"):
        """How many of a VPA's pods have each reason, by /metrics."""
        wanted = {"vpa_namespace": self._ns.name, "vpa_name": vpa}.items()
        samples = (await Scrape.of(self._installation.run)).samples
        return {
            s.labels["reason"]: s.value for s in samples if s.name == "podfit_vpa_pods" and wanted <= s.labels.items()
        }

    async def wait_for_reasons(self, vpa="web", **counts):
        """Until these are all the reasons of its pods: `wait_for_reasons(OnTarget=1, ManualHold=1)`."""

        async def reached():
            found = await self.reasons(vpa)
            assert found == counts, found

        await eventually(reached, interval=0.25)

    async def summary(self, vpa="web", kind="kvpa"):
        return await self._installation.temporal.summary(f"{self._home.name}/{kind}/{self._ns.name}/{vpa}")
