"""Starts `podfit webhook`, and has the API server call it for one namespace."""

import base64
import ssl
from contextlib import AsyncExitStack, suppress

import aiohttp

from podfit.api import annotations as keys
from podfit.api.constraints import WEBHOOK_LEASE
from podfit.api.kinds import KATALYST_VPA, LEASE, POD, REPLICA_SET, STANDARD_VPA, Kind
from podfit.kube.errors import KubeError
from podfit.local.process import LOOPBACK, free_port
from tests.harness import objects
from tests.harness.pods import size
from tests.harness.syncs import QUICK
from tests.harness.waiting import eventually
from workers.runtime.process import address_of

_GROUP = "admissionregistration.k8s.io"
MUTATING = Kind(_GROUP, "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration", False)
VALIDATING = Kind(_GROUP, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", False)


def updater_flags(ns):
    """For a `podfit run` that is to find this namespace's webhook, and evict without the cluster-wide limit."""
    return (*QUICK, "--lease-namespace", ns.name, "--eviction-rate-limit", "0")


def pod_of(replica_set):
    template, owner = replica_set["spec"]["template"], replica_set | {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    return objects.pod("next", labels=template["metadata"]["labels"], owner=owner) | {"spec": template["spec"]}


async def try_pod(ns, body):
    """The pod as the API server would store it."""
    return await ns.kube.request("POST", POD.path(ns.name), query={"dryRun": "All"}, body=body)


async def next_pod(ns, app="web"):
    """The pod that a Deployment would get if it were scaled up now."""
    owners = await ns.list(REPLICA_SET, f"app={app}")
    newest = max(owners, key=lambda owner: int(owner["metadata"]["annotations"]["deployment.kubernetes.io/revision"]))
    return await try_pod(ns, pod_of(newest))


async def wait_for_next_size(ns, expected, app="web"):
    """The webhook's cache lags a little, so a test waits for this before it makes pods."""

    async def sized():
        assert await ns.list(REPLICA_SET, f"app={app}")
        found = size(await next_pod(ns, app))
        assert found == expected, found

    await eventually(sized)


class Webhook:
    def __init__(self, ns, process, port, host=LOOPBACK):
        self.process = process
        self.port = port
        self._host = host
        self._ns = ns

    async def register(self):
        """Returns once the API server calls it for pods."""
        both, writes = (STANDARD_VPA, KATALYST_VPA), ["CREATE", "UPDATE"]
        pods = self._hook("pod", [POD], ["CREATE"]) | {"reinvocationPolicy": "IfNeeded"}
        mutating = [pods, self._hook("vpa-defaults", [STANDARD_VPA], writes)]
        for kind, hooks in ((VALIDATING, [self._hook("vpa", both, writes)]), (MUTATING, mutating)):
            await self._ns.kube.create(kind, "", {"metadata": {"name": self._ns.name}, "webhooks": hooks})
        await eventually(self._is_called)

    async def unregister(self):
        for kind in (MUTATING, VALIDATING):
            with suppress(KubeError):  # It was never registered, or its sandbox has stopped.
                await self._ns.kube.delete(kind, "", self._ns.name)

    async def post(self, route, body, *, ca_file=None):
        """Calls it directly. Returns the status and the text."""
        tls = ssl.create_default_context(cafile=ca_file or self._ns.sandbox.credentials.ca_file)
        options = {"json" if isinstance(body, dict) else "data": body, "ssl": tls}
        # The sandbox's certificate names no IPv6 address.
        options |= {} if self._host == LOOPBACK else {"server_hostname": "localhost"}
        async with aiohttp.ClientSession() as session, session.post(self._url(route), **options) as response:
            return response.status, await response.text()

    async def _is_called(self):
        # It strips a copied record from any pod.
        pod = await try_pod(self._ns, objects.pod("probe", annotations={keys.LAST_CHANGE: "{}"}))
        return not pod["metadata"].get("annotations") or f"would patch Pod {self._ns.name}/probe" in self.process.log

    def _url(self, route):
        return f"https://{address_of(self._host, self.port)}/{route}"

    def _hook(self, route, kinds, operations):
        authority = base64.b64encode(self._ns.sandbox.credentials.ca_file.read_bytes()).decode()
        return {
            "name": f"{route}.podfit.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Ignore",
            "clientConfig": {"url": self._url(route), "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._ns.name}},
            "rules": [
                {"apiGroups": [k.group], "apiVersions": [k.version], "resources": [k.plural], "operations": operations}
                for k in kinds
            ],
        }


class WebhookFactory(AsyncExitStack):
    def __init__(self, podfit, ns):
        super().__init__()
        self._podfit = podfit
        self._ns = ns

    async def __call__(self, *flags, ns=None, register=True, host=LOOPBACK, **options):
        """Its Lease is in the test's namespace. Takes the options of the `podfit` fixture."""
        ns, port = ns or self._ns, free_port()
        files = ns.sandbox.credentials
        own = ("--port", port, "--lease-namespace", ns.name, "--status-lease-update-interval", "1s")
        own += () if host == LOOPBACK else ("--bind-address", host)
        tls = ("--tls-cert-file", files.cert_file, "--tls-private-key", files.key_file)
        webhook = Webhook(ns, await self._podfit("webhook", *own, *tls, *flags, ns=ns, **options), port, host)
        self.push_async_callback(webhook.unregister)
        if register:
            await webhook.register()
        return webhook

    async def with_updater(self, *flags, ns=None, **options):
        """Starts `podfit run` with these flags too, once the webhook is called. Returns both."""
        ns = ns or self._ns
        webhook = await self(ns=ns)
        await eventually(lambda: ns.get(LEASE, WEBHOOK_LEASE))
        return webhook, await self._podfit("run", *updater_flags(ns), *flags, ns=ns, **options)
