"""An admission webhook that takes the connection and never answers."""

import asyncio
from contextlib import asynccontextmanager

from podfit.local.process import LOOPBACK
from tests.harness.waiting import eventually
from tests.harness.webhook import VALIDATING


@asynccontextmanager
async def hanging_resizes(ns, selector=None, seconds=30):
    """For the namespace's pods, or those with these labels. Yields the connections that the API server has made."""
    calls = []
    server = await asyncio.start_server(lambda _, writer: calls.append(writer), LOOPBACK, backlog=1024)
    hook = {
        "name": "hanging.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": seconds,
        "clientConfig": {"url": f"https://{LOOPBACK}:{server.sockets[0].getsockname()[1]}/"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "objectSelector": {"matchLabels": selector or {}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/resize"], "operations": ["UPDATE"]}],
    }
    await ns.kube.create(VALIDATING, "", {"metadata": {"name": ns.name}, "webhooks": [hook]})
    pod = (await ns.pods(selector=",".join(f"{key}={value}" for key, value in (selector or {}).items())))[0]

    async def is_called():
        # It changes nothing, in case the API server has yet to learn of the webhook.
        trying = asyncio.create_task(ns.resize(pod))
        await asyncio.wait([trying], timeout=0.2)
        trying.cancel()
        return bool(calls)

    try:
        await eventually(is_called)
        yield calls
    finally:
        await ns.kube.delete(VALIDATING, "", ns.name)
        server.close()
        for writer in calls:
            writer.close()
