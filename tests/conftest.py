"""Fixtures. Each test process shares one sandbox; a namespace and a cluster name keep its tests apart."""

import gc
from contextlib import AsyncExitStack

import pytest

from podfit.local.process import Workspace
from sandbox import Sandbox
from tests.harness import Histories, Namespace
from tests.harness.crds import all_crds
from tests.harness.proxy import FaultProxy
from tests.harness.runner import PodfitFactory, run_cli
from tests.harness.webhook import WebhookFactory

_STARTED = pytest.StashKey[list]()


@pytest.fixture(scope="session")
async def sandbox():
    """Shared: a test that stops a server or changes a CRD takes `own_sandbox` instead."""
    async with Sandbox(crds=all_crds(), audit=True) as sandbox:
        yield sandbox


@pytest.fixture
async def own_sandbox():
    """`await own_sandbox("1.32", temporal=False)` takes the options of `Sandbox`."""
    async with AsyncExitStack() as cleanup:

        async def start(*version, **options):
            options = {"crds": all_crds(), "audit": True} | options
            return await cleanup.enter_async_context(Sandbox(*version, **options))

        yield start


@pytest.fixture
async def new_namespace(sandbox):
    """`await new_namespace()` gives another namespace in the shared sandbox."""
    async with AsyncExitStack() as cleanup:

        async def create(name=None, labels=None):
            namespace = await Namespace.fresh(sandbox, name, labels)
            cleanup.push_async_callback(namespace.clean_up)
            return namespace

        yield create


@pytest.fixture
async def ns(new_namespace):
    return await new_namespace()


@pytest.fixture
async def proxy(sandbox):
    async with FaultProxy(sandbox) as proxy:
        yield proxy


@pytest.fixture(scope="session")
async def temporal(sandbox):
    return await Histories.connect(sandbox.temporal.address)


@pytest.fixture
def podfit(request, ns):
    """`await podfit("run", "--flag", ...)` starts a process and waits until it is ready."""
    with Workspace() as workspace:
        factory = PodfitFactory(workspace, ns)
        request.node.stash[_STARTED] = factory.started
        yield factory


@pytest.fixture
async def webhook(podfit, ns):
    """`await webhook("--flag", ...)` starts `podfit webhook` and registers it for the test's namespace."""
    async with WebhookFactory(podfit, ns) as factory:
        yield factory


@pytest.fixture
def cli(request):
    """`await cli("status", stdin=..., env=...)`. It sees the shared sandbox only if the test uses that."""
    defaults = {}
    if "sandbox" in request.fixturenames:
        sandbox = request.getfixturevalue("sandbox")
        defaults = sandbox.env | {"KUBECONFIG": sandbox.kubeconfig_for("podfit")}
    if "ns" in request.fixturenames:
        defaults["PODFIT_CLUSTER_NAME"] = request.getfixturevalue("ns").name

    async def run(*args, env=None, **options):
        return await run_cli(*args, env=defaults | (env or {}), **options)

    return run


def pytest_collection_finish():
    """The collector would otherwise go through every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for podfit in item.stash.get(_STARTED, []):
            tail = "\n".join(podfit.log.splitlines()[-200:])
            report.sections.append((f"podfit {' '.join(podfit.args)}", tail))
    return report
