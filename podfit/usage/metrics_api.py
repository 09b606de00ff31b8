"""Usage from `metrics.k8s.io`, which knows only the present."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from math import inf

from podfit.api.base import Json
from podfit.api.kinds import POD_METRICS
from podfit.api.quantity import NANO, Quantity
from podfit.api.sample import (
    LEAK_RATIO,
    REPLICAS_TO_TELL_A_LEAK,
    WARM_UP_SECONDS,
    Replica,
    Sample,
    busy_replica,
    is_whole,
)
from podfit.api.times import parse_time
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.errors import KubeError, NotServed

# metrics-server scrapes at least once a minute.
STALE_SECONDS = 180
_FEW_NAMESPACES = 4
# The API knows nothing of throttling, so usage this near the limit is taken as throttled for half of the time.
_AT_ITS_LIMIT, _THROTTLED_SHARE = 0.95, 0.5

_time = lru_cache(maxsize=4096)(parse_time)


class Snapshot:
    """One answer. Only what is asked for is parsed, because most pods of a cluster may have no VPA.

    These two loops are most of a round's time.
    """

    def __init__(self, items: list[Json], now: float, warm_up: float = WARM_UP_SECONDS) -> None:
        self._now, self._warm_up, oldest = now, warm_up, now - STALE_SECONDS
        self._containers: defaultdict[str, dict[str, tuple[int, list[Json]]]] = defaultdict(dict)
        """By namespace and pod, with when they were measured."""
        self._stale: set[tuple[str, str]] = set()
        for item in items:
            try:
                metadata = item["metadata"]
                if (at := _time(item["timestamp"])) >= oldest:
                    self._containers[metadata["namespace"]][metadata["name"]] = at, item["containers"]
                else:
                    self._stale.add((metadata["namespace"], metadata["name"]))
            except (KeyError, TypeError, ValueError):
                continue

    def sample(
        self, namespace: str, container: str, replicas: tuple[Replica, ...], seconds: float, leaks_from: float = inf
    ) -> Sample | None:
        pods, memory, next_memory, start_up_memory = self._containers[namespace], 0.0, 0.0, 0.0
        # Of the replicas that are past their start-up, and of the others.
        cpu: tuple[list[float], list[float]] = [], []
        throttled = [0, 0]
        for pod, limit, _, ready_at, settled_by in replicas:
            try:
                at, containers = pods[pod]
                for each in containers:
                    if each["name"] == container:
                        break
                else:
                    continue
                usage = each["usage"]
                # Nearly every value is in nanocores or kibibytes, and is too new to be in a cache of quantities.
                text = usage["cpu"]
                cores = int(text[:-1]) / 1e9 if text[-1] == "n" else _amount(text)
                text = usage["memory"]
                used = int(text[:-2]) * 1024 if text[-2:] == "Ki" else _amount(text)
            except (LookupError, TypeError, ValueError, OverflowError):
                continue
            # No running container has no memory; a kubelet reports that for one that it has yet to measure.
            if cores >= 0 and used > 0:
                starting = at < settled_by and at < ready_at + self._warm_up
                cpu[starting].append(cores)
                if cores >= limit * _AT_ITS_LIMIT:
                    throttled[starting] += 1
                if starting and used > start_up_memory:
                    start_up_memory = used
                if used > next_memory:
                    memory, next_memory = (used, memory) if used > memory else (memory, used)
        if not memory:
            return None
        if memory > leaks_from and len(cpu[0]) + len(cpu[1]) >= REPLICAS_TO_TELL_A_LEAK:
            memory = min(memory, max(leaks_from, LEAK_RATIO * next_memory))
            start_up_memory = min(start_up_memory, memory)
        starting, whole = not cpu[0], is_whole(len(cpu[0]) + len(cpu[1]), len(replicas))
        share = _THROTTLED_SHARE if throttled[starting] > (len(cpu[starting]) - 1) // 10 else 0
        return Sample(self._now, seconds, busy_replica(cpu[starting]), memory, share, whole, starting, start_up_memory)

    def is_stale(self, namespace: str, replicas: tuple[Replica, ...]) -> bool:
        return any((namespace, each.pod) in self._stale for each in replicas)


async def read_snapshot(
    kube: KubeClient, namespaces: Collection[str], now: float, warm_up: float = WARM_UP_SECONDS
) -> Snapshot:
    items: list[Json] = []
    try:
        for namespace in sorted(namespaces) if len(namespaces) <= _FEW_NAMESPACES else [""]:
            items += (await kube.request("GET", POD_METRICS.path(namespace))).get("items") or ()
    except NotServed as error:
        raise PodfitError("the cluster has no metrics API; install metrics-server, or set --prometheus-url") from error
    except KubeError as error:
        raise PodfitError(f"cannot read {POD_METRICS.full_name}: {error}") from error
    return Snapshot(items, now, warm_up)


def _amount(text: str) -> float:
    return Quantity.parse(text).nanos / NANO
