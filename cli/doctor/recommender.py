"""Whether a recommender leads, and its source has the usage of containers."""

import asyncio
import time
from collections.abc import Iterator

from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import Setup
from cli.shared.output import counted
from podfit.api.constraints import summarize_lease
from podfit.api.kinds import LEASE, POD_METRICS
from podfit.api.times import format_duration
from podfit.errors import PodfitError
from podfit.kube.errors import Forbidden, KubeError, NotServed
from podfit.usage.answer import PrometheusError
from podfit.usage.coverage import CPU_METRIC, MEMORY_METRIC, USAGE_METRICS, recent_series, why_lacking
from podfit.usage.origins import why_mixed
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.service_proxy import connect

_TRY_PROMETHEUS = "or set --prometheus-url"
_CHECK_URL = "check --prometheus-url, with its path: /prometheus for Mimir, /select/0/prometheus for vmselect"
_FIXES = {
    0: "check --prometheus-url; for TLS also --prometheus-ca-file, and --prometheus-cert-file if it asks for one",
    **dict.fromkeys((200, 301, 302, 303, 307, 308, 404, 405), _CHECK_URL),
    400: "check --prometheus-url and --prometheus-selector; a gateway may want --prometheus-cert-file",
    401: (
        "give --prometheus-bearer-token-file, or --prometheus-username and --prometheus-password-file; "
        "Mimir also needs --prometheus-tenant"
    ),
    403: (
        "let these credentials run queries; Amazon's needs --prometheus-sigv4-region, "
        "and the way through the API server needs `get` on services/proxy"
    ),
    429: "raise the server's limit on queries for podfit's tenant",
}

# Several times the Lease's own duration, because this machine's clock may differ.
_ALIVE_SECONDS = 60


async def check_recommender(setup: Setup) -> list[Finding]:
    if not setup.advised:
        return [ok(f"no VPA asks for the recommender {setup.settings.recommender_name}")]
    namespace, name = setup.settings.lease_namespace, setup.settings.recommender_lease()
    try:
        raw = await setup.kube.find(LEASE, namespace, name)
    except Forbidden:
        return [unseen(f"Leases in {namespace}")]
    lease, vpas = raw and summarize_lease(raw), counted(len(setup.advised), "VPA")
    if lease and lease.holder and time.time() < lease.renewed + _ALIVE_SECONDS:
        return [ok(f"{lease.holder} leads, and recommends for {vpas}")]
    fix = "start `podfit recommender` or `podfit run`, or set the chart's recommender.enabled"
    message = f"no recommender holds the Lease {namespace}/{name}, for {vpas}"
    return [problem(message, fix, fatal=not setup.settings.dry_run)]


async def check_usage(setup: Setup) -> list[Finding]:
    return await _prometheus(setup) if setup.settings.prometheus_url else [await _metrics_api(setup)]


async def _prometheus(setup: Setup) -> list[Finding]:
    try:
        client = await connect(setup.kube, setup.settings.prometheus_options())
    except PodfitError as error:
        # The chart's flags name files that only its pods have.
        fix = "give this command the --prometheus flags that work from here"
        return [problem(str(error), fix, fatal=not setup.components)]
    min_history = int(setup.settings.recommender_min_history)
    return await asyncio.to_thread(examine_prometheus, client, min_history, needed=bool(setup.advised))


def examine_prometheus(client: PrometheusClient, min_history: int, *, needed: bool) -> list[Finding]:
    try:
        if found := next(_obstacles(client), None):
            return [problem(*found, fatal=needed)]
        lacks = [problem(*each, fatal=False) for each in _shortcomings(client, min_history)]
    except PrometheusError as error:
        return [problem(str(error), _FIXES.get(error.status, "see the logs of Prometheus"), fatal=needed)]
    return [ok(f"Prometheus at {client.name} has the CPU and memory usage of containers"), *lacks]


def _obstacles(client: PrometheusClient) -> Iterator[tuple[str, str]]:
    """What keeps every size from being cut, each with its fix. One hides those after it."""
    for metric in USAGE_METRICS:
        answer = recent_series(client, metric)
        if answer.warning:
            yield _partial(answer.warning)
        if not answer.series:
            labels = "scrape the kubelets' /metrics/cadvisor, and keep the labels namespace, pod and container"
            yield why_lacking(client, metric), labels + "; check --prometheus-tenant" * bool(client.options.tenant)
        if mixed := why_mixed(each.labels for each in answer.series):
            yield mixed, "pick this cluster with --prometheus-selector, and in each gate's query"
    if not recent_series(client, CPU_METRIC, "rate", int(client.options.step.total_seconds())).series:
        yield "a step holds under two scrapes, so CPU usage has no rate", "raise --prometheus-step"


def _shortcomings(client: PrometheusClient, min_history: int) -> Iterator[tuple[str, str]]:
    if not recent_series(client, "container_cpu_cfs_periods_total").series:
        fix = "if containers have CPU limits, keep container_cpu_cfs_periods_total and its throttled counterpart"
        yield "Prometheus has no CFS periods, so throttling would not show", fix
    past = recent_series(client, MEMORY_METRIC, ago=min_history)
    if past.warning:
        yield _partial(past.warning)
    elif not past.series:
        fix = "wait, or check its retention and that its long-term store is connected"
        yield f"Prometheus has no usage from {format_duration(min_history)} ago, which a first cut needs", fix


def _partial(warning: str) -> tuple[str, str]:
    return f"Prometheus's answers may be partial, so nothing is cut: {warning}", "bring back the store that is missing"


async def _metrics_api(setup: Setup) -> Finding:
    needed, namespace = bool(setup.advised), setup.settings.vpa_object_namespace
    try:
        listed = await setup.kube.request("GET", POD_METRICS.path(namespace))
    except Forbidden:
        return unseen(POD_METRICS.full_name)
    except NotServed:
        return problem("the cluster has no metrics API", f"install metrics-server, {_TRY_PROMETHEUS}", fatal=needed)
    except KubeError as error:
        fix = f"see the logs of metrics-server, {_TRY_PROMETHEUS}"
        return problem(f"the metrics API does not answer: {error}", fix, fatal=needed)
    if needed and not listed.get("items"):
        return problem("the metrics API has the usage of no pod", "see the logs of metrics-server", fatal=False)
    return ok(f"the metrics API has the usage of {len(listed.get('items') or ())} pods")
