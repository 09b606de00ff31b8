"""Asks Prometheus a gate's query, for the pods with a change and for those without. It blocks."""

import math
import time
from functools import partial
from string import Template

from podfit.api.meta import is_object_name
from podfit.rules.model.gates import Probe, Reading
from podfit.usage.answer import Answer, PrometheusError, QueryFailed
from podfit.usage.origins import Cluster, cluster_of, why_mixed
from podfit.usage.pod_names import Owner, pod_pattern
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import CLUSTER_LABELS

_CONTAINER = 'namespace="$namespace",pod=~"$pods",container="$container"'
# VictoriaMetrics fills in the points of the last 30 s from earlier ones, so one point alone would have no value.
_LEAD_SECONDS, _STEP_SECONDS = 60, 5
_RETRIES, _RETRY_SECONDS = 2, 3


def throttling_query(selector: str) -> str:
    matchers = ",".join(filter(None, (_CONTAINER, selector.replace("$", "$$"))))
    counters = ("container_cpu_cfs_throttled_periods_total", "container_cpu_cfs_periods_total")
    # Where two servers scrape each pod, both sums double and the share stays.
    total = f"sum by ({', '.join(CLUSTER_LABELS)})"
    return " / ".join(f"{total} (rate({name}{{{matchers}}}[$window]))" for name in counters)


def read_gate(client: PrometheusClient, probe: Probe, reading: Reading, query: str, now: int) -> Reading:
    """Fills in `reading`. What the changed pods read is kept if the query for the others fails."""
    worst = partial(_worst, client, reading, set())
    try:
        changed = worst(query_for(query, probe, probe.changed, reading.container), now)
        reading = reading._replace(changed=changed)
        if (changed is None and reading.gate) or "pods" not in Template(query).get_identifiers():
            return reading
        without = query_for(query, probe, probe.unchanged, reading.container)
        unchanged = worst(without, now if probe.unchanged else probe.began)
    except (PrometheusError, ValueError) as error:
        return reading._replace(problem=str(error))
    if unchanged is None and probe.unchanged and reading.gate:
        return reading._replace(problem="the pods without the change have none")
    # So this Prometheus does collect throttling.
    if changed is None and unchanged is not None:
        return reading._replace(problem="only the pods without the change have any")
    return reading._replace(unchanged=unchanged)


def query_for(query: str, probe: Probe, pods: tuple[str, ...], container: str = "") -> str:
    """No pods stands for all that the workload has had. What is put in needs no escape in any of PromQL's quotes."""
    names = {"namespace": probe.namespace, "workload": probe.workload.name, "container": container}
    for name in filter(None, (*names.values(), *probe.changed, *pods)):
        if not is_object_name(name):
            raise ValueError(f"{name[:60]!r} is not a name that can go into a query")
    former = Owner(probe.namespace, probe.workload.kind, probe.workload.name, probe.changed)
    pattern = "|".join(pods).replace(".", "[.]") or pod_pattern(former).replace("\\.", "[.]")
    return Template(query).safe_substitute(names, pods=pattern, window=f"{max(probe.window, 1)}s")


def _worst(client: PrometheusClient, reading: Reading, clusters: set[Cluster], query: str, at: int) -> float | None:
    """`clusters` gathers those of both sides, which can be compared only within one."""
    answer = _ask(client, query, at)
    if answer.warning:
        raise PrometheusError(f"the answer may be partial: {answer.warning}")
    clusters.update(cluster_of(each.labels) for each in answer.series)
    # In an operator's own query, `cluster` may mean anything.
    if not reading.gate and (mixed := why_mixed(map(dict, clusters))):
        raise PrometheusError(mixed)
    latest = [value for each in answer.series for value in each.values[each.times > at - _STEP_SECONDS]]
    # An idle container has no CPU periods, and so a throttled share of 0 / 0.
    idle = 0.0 if latest and not reading.gate else None
    return max((float(value) for value in latest if math.isfinite(value)), default=idle)


def _ask(client: PrometheusClient, query: str, at: int) -> Answer:
    """Behind a load balancer one replica may fail while the next is well."""
    ask = partial(client.ask, query, at - _LEAD_SECONDS, _LEAD_SECONDS // _STEP_SECONDS + 1, _STEP_SECONDS)
    until = time.monotonic() + _RETRY_SECONDS
    for _ in range(_RETRIES):
        try:
            return ask()
        except QueryFailed as error:
            if error.status < 500 or time.monotonic() > until:
                raise
    return ask()
