"""Runs every check that the ones before it leave possible."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack

from cli.doctor import cluster, credentials
from cli.doctor.finding import Finding, ok, problem
from cli.doctor.gates import check_gates
from cli.doctor.katalyst import check_policies
from cli.doctor.onboarding import check_labels
from cli.doctor.permissions import check_permissions
from cli.doctor.platform import check_platform
from cli.doctor.recommender import check_recommender
from cli.doctor.setup import Setup
from cli.doctor.temporal import check_temporal, check_workers
from cli.doctor.usage import check_usage
from cli.doctor.webhook import check_webhook
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from workers.runtime.settings import Settings

_CLUSTER_CHECKS = {
    "credentials": credentials.check_credentials,
    "resize": cluster.check_resize,
    "kubelets": cluster.check_kubelets,
    "platform": check_platform,
    "crds": cluster.check_crds,
    "policies": check_policies,
    "permissions": check_permissions,
    "deployments": cluster.check_deployments,
    "webhook": check_webhook,
    "recommender": check_recommender,
    "usage": check_usage,
    "gates": check_gates,
    "labels": check_labels,
    "pause": cluster.check_pause,
}


async def examine(settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    """Each finding with its check's name, as soon as it is known."""
    async with AsyncExitStack() as cleanup:
        setup = None
        try:
            kube = await KubeClient.connect(settings.kubeconfig, context=settings.context or None)
            setup = await Setup.read(await cleanup.enter_async_context(kube), settings)
        except PodfitError as error:
            yield "api-server", credentials.cannot_connect(error)
        else:
            yield "api-server", ok(f"{kube.server} runs Kubernetes {setup.server.version}")
            for name, check in _CLUSTER_CHECKS.items():
                for finding in await _guarded(check(setup)):
                    yield name, finding
        finding, client = await check_temporal(setup)
        yield "temporal", finding
        for finding in await _guarded(check_workers(setup, client)) if setup and client else ():
            yield "workers", finding


async def _guarded(check: Awaitable[list[Finding]]) -> list[Finding]:
    try:
        return await check
    except PodfitError as error:
        return [problem(f"the check could not finish: {error}", "mend that, and run `podfit doctor` again")]
