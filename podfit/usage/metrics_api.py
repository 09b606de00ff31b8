"""Usage from `metrics.k8s.io`, which knows only the present."""

from collections.abc import Collection
from contextlib import suppress
from math import inf
from typing import NamedTuple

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


class _Usage(NamedTuple):
    cores: float
    memory: float
    throttled: bool
    starting: bool


class Snapshot:
    """One answer. Only what is asked for is parsed, because most pods of a cluster may have no VPA."""

    def __init__(self, items: list[Json], now: float, warm_up: float = WARM_UP_SECONDS) -> None:
        self._now, self._warm_up = now, warm_up
        self._pods: dict[tuple[str, str], tuple[int, list[Json]]] = {}
        """By namespace and name, when each was measured, and its containers."""
        self._stale: set[tuple[str, str]] = set()
        for item in items:
            with suppress(KeyError, TypeError, ValueError):
                pod, at = (item["metadata"]["namespace"], item["metadata"]["name"]), parse_time(item["timestamp"])
                if at >= now - STALE_SECONDS:
                    self._pods[pod] = at, item["containers"]
                else:
                    self._stale.add(pod)

    def sample(
        self, namespace: str, container: str, replicas: tuple[Replica, ...], seconds: float, leaks_from: float = inf
    ) -> Sample | None:
        seen = [usage for each in replicas if (usage := self._usage(namespace, container, each))]
        if not seen:
            return None
        memory, *others = sorted((each.memory for each in seen), reverse=True)
        if len(seen) >= REPLICAS_TO_TELL_A_LEAK:
            memory = min(memory, max(leaks_from, LEAK_RATIO * others[0]))
        start_up_memory = min(max((each.memory for each in seen if each.starting), default=0), memory)
        counted = [each for each in seen if not each.starting] or seen
        cores, whole = busy_replica([each.cores for each in counted]), is_whole(len(seen), len(replicas))
        share = _THROTTLED_SHARE if sum(each.throttled for each in counted) > (len(counted) - 1) // 10 else 0
        return Sample(self._now, seconds, cores, memory, share, whole, counted[0].starting, start_up_memory)

    def _usage(self, namespace: str, container: str, replica: Replica) -> _Usage | None:
        try:
            at, containers = self._pods[namespace, replica.pod]
            usage = next(each["usage"] for each in containers if each["name"] == container)
            cores, used = (Quantity.parse(usage[each]).nanos / NANO for each in ("cpu", "memory"))
        except (LookupError, StopIteration, TypeError, ValueError, OverflowError):
            return None
        starting = at < min(replica.settled_by, replica.ready_at + self._warm_up)
        throttled = cores >= replica.cpu_limit * _AT_ITS_LIMIT
        # No running container has no memory; a kubelet reports that for one that it has yet to measure.
        return _Usage(cores, used, throttled, starting) if cores >= 0 and used > 0 else None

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
