"""The most that one pod may request, on each of the largest nodes that it may run on.

Only DaemonSets count as taking room. Other pods come and go, and a size that followed them would never settle.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from podfit.api.kinds import DAEMON_SET
from podfit.api.placement import Node, Placement
from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Size, amount
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.cache.store import Name, Store
from podfit.rules.model.totals import reserved

# Static pods take room too, and a DaemonSet's pods may be larger than its template.
_USABLE_PERCENT = 95


class _Daemon(NamedTuple):
    name: Name
    placement: Placement
    cpu: int
    memory: int


def rooms_of(pods: Iterable[Pod], state: ClusterState) -> dict[str, list[Size]]:
    """By placement. One of whose nodes nothing is known is left out."""
    daemon_sets = state.workloads[DAEMON_SET]
    nodes = _nodes(state.nodes, state.nodes.revision, _daemons(daemon_sets, daemon_sets.revision))
    one_of_each = {pod.placement.key: pod for pod in pods}
    return {key: rooms for key, pod in one_of_each.items() if (rooms := nodes.rooms_for(pod)) is not None}


def parse_node(text: str) -> Size | None:
    if not text:
        return None
    values = dict(part.replace(" ", "").partition("=")[::2] for part in text.split(","))
    if sorted(values) != list(RESOURCES) or not all((amount(name, values[name]) or 0) > 0 for name in RESOURCES):
        raise ValueError(f"{text[:60]!r} is not a node's size, such as cpu=64,memory=256Gi")
    return Size.of(values)


class _Nodes:
    def __init__(self, nodes: Store[Node], daemons: tuple[_Daemon, ...]) -> None:
        self._nodes, self._daemons = nodes, daemons
        self._known: dict[tuple[str, Name | None], list[Size] | None] = {}

    @cached_property
    def _by_size(self) -> list[Node]:
        """Without those that have yet to say what they have."""
        return sorted(
            (each for each in self._nodes.values() if any(each.allocatable)), key=_size_and_name, reverse=True
        )

    def rooms_for(self, pod: Pod) -> list[Size] | None:
        own = (pod.namespace, pod.owner.name) if pod.owner and pod.owner.kind == DAEMON_SET.name else None
        if (key := (pod.placement.key, own)) not in self._known:
            if pod.placement.node:
                node = self._nodes.get("", pod.placement.node)
                self._known[key] = [self._room(node, own)] if node and any(node.allocatable) else None
            else:
                rooms = [self._room(node, own) for node in self._largest(pod.placement)]
                self._known[key] = rooms if self._by_size else None
        return self._known[key]

    def _largest(self, placement: Placement) -> list[Node]:
        """Those that no other beats in both CPU and memory."""
        largest, most = [], 0
        for node in self._by_size:
            if (memory := node.allocatable.memory_request or 0) > most and placement.allows(node):
                largest.append(node)
                most = memory
        return largest

    def _room(self, node: Node, own: Name | None) -> Size:
        others = [each for each in self._daemons if each.name != own and each.placement.allows(node)]
        cpu, memory = ((node.allocatable.request(each) or 0) * _USABLE_PERCENT // 100 for each in RESOURCES)
        return Size(cpu - sum(each.cpu for each in others), None, memory - sum(each.memory for each in others))


def _size_and_name(node: Node) -> tuple[int, int, str]:
    return node.allocatable.cpu_request or 0, node.allocatable.memory_request or 0, node.name


@lru_cache(maxsize=1)
def _nodes(nodes: Store[Node], _revision: int, daemons: tuple[_Daemon, ...]) -> _Nodes:
    return _Nodes(nodes, daemons)


@lru_cache(maxsize=1)
def _daemons(daemon_sets: Store[Workload], _revision: int) -> tuple[_Daemon, ...]:
    daemons = []
    for each in sorted(daemon_sets.values(), key=lambda each: (each.namespace, each.name)):
        size = reserved(each.template_pod, {}) if each.template_pod else Size()
        daemons.append(
            _Daemon((each.namespace, each.name), each.placement, size.cpu_request or 0, size.memory_request or 0)
        )
    return tuple(daemons)
