"""Whether Temporal answers, and workers poll the cluster's task queue."""

import time
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from cli.doctor.finding import Finding, ok, problem
from cli.doctor.setup import Setup
from cli.shared.output import counted, some_of
from podfit.api.times import format_duration
from podfit.errors import PodfitError
from podfit.local.temporal import own_database
from workers.runtime.connection import cluster_name
from workers.runtime.temporal import TemporalConnection, connect_config

# Temporal lists a poller for minutes after its end. A live one polls anew about once a minute.
_LIVE_SECONDS = 90
_CONFIGURE = "set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, and the TLS or API key variables if it needs them"


async def check_temporal(setup: Setup | None) -> tuple[Finding, Client | None]:
    try:
        config = connect_config()
        if not config.get("target_host"):
            if setup and setup.components:
                message = "not checked, nor its workers: no Temporal is configured in this shell"
                return problem(
                    message, f"{_CONFIGURE}; `kubectl port-forward` reaches one in the cluster", fatal=False
                ), None
            if not own_database().exists():
                return problem("no Temporal is configured", f"{_CONFIGURE}; or `podfit run` starts a local one"), None
            config["target_host"] = "127.0.0.1:7233"
        link = TemporalConnection(config)
        client = await link.connect()
    except PodfitError as error:
        return problem(str(error), f"start it, or {_CONFIGURE}"), None
    return ok(f"{link.address} answers, with the namespace {client.namespace}"), client


async def check_workers(setup: Setup, client: Client) -> list[Finding]:
    queue = await cluster_name(setup.kube, setup.settings) + ("-dry-run" if setup.settings.dry_run else "")
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    try:
        described = await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=10))
    except RPCError as error:
        message = f"not checked: Temporal does not describe the task queue {queue}: {error}"
        return [problem(message, "use credentials that may read the Temporal namespace", fatal=False)]
    ages = {each.identity: max(time.time() - each.last_access_time.seconds, 0) for each in described.pollers}
    if live := sorted(identity for identity, age in ages.items() if age <= _LIVE_SECONDS):
        latest = format_duration(int(min(ages.values())))
        return [
            ok(f"{counted(len(live), 'worker')} on the task queue {queue}, last seen {latest} ago: {some_of(live)}")
        ]
    fix = "start `podfit run` or `podfit worker`, with the same --cluster-name and Temporal namespace as here"
    return [problem(f"no worker polls the task queue {queue}", fix)]
