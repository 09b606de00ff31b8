"""The most that one pod may request, on each of the largest nodes that it may run on.

Only DaemonSets count as taking room. Other pods come and go, and a size that followed them would never settle.
"""

from collections.abc import Iterable
from functools import lru_cache

from podfit.api.kinds import DAEMON_SET
from podfit.api.placement import Node, Placement
from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Size, amount
from podfit.cache.cluster import ClusterState
from podfit.cache.store import Store
from podfit.rules.model.totals import reserved

# Static pods take room too, and a DaemonSet's pods may be larger than its template.
_USABLE_PERCENT = 95


def rooms_of(pods: Iterable[Pod], state: ClusterState) -> dict[str, list[Size]]:
    """By placement. One of whose nodes nothing is known is left out."""
    daemons = [
        (each, reserved(each.template_pod, {})) for each in state.workloads[DAEMON_SET].values() if each.template_pod
    ]
    rooms = {}
    for key, pod in {pod.placement.key: pod for pod in pods}.items():
        if (nodes := _largest_nodes(pod.placement, state.nodes)) is not None:
            own = (pod.namespace, pod.owner.name) if pod.owner and pod.owner.kind == DAEMON_SET.name else None
            others = [(each.placement, size) for each, size in daemons if (each.namespace, each.name) != own]
            rooms[key] = [_room(node, [size for where, size in others if where.allows(node)]) for node in nodes]
    return rooms


def parse_node(text: str) -> Size | None:
    if not text:
        return None
    values = dict(part.replace(" ", "").partition("=")[::2] for part in text.split(","))
    if sorted(values) != list(RESOURCES) or not all((amount(name, values[name]) or 0) > 0 for name in RESOURCES):
        raise ValueError(f"{text[:60]!r} is not a node's size, such as cpu=64,memory=256Gi")
    return Size.of(values)


def _largest_nodes(placement: Placement, nodes: Store[Node]) -> list[Node] | None:
    """Those open to it that no other beats in both CPU and memory."""
    if placement.node:
        own = nodes.get("", placement.node)
        return [own] if own and any(own.allocatable) else None
    by_size, largest, most = _by_size(nodes, nodes.revision), [], 0
    for node in by_size:
        if (memory := node.allocatable.memory_request or 0) > most and placement.allows(node):
            largest.append(node)
            most = memory
    return largest if by_size else None


def _room(node: Node, daemons: list[Size]) -> Size:
    cpu, memory = (
        (node.allocatable.request(resource) or 0) * _USABLE_PERCENT // 100
        - sum(each.request(resource) or 0 for each in daemons)
        for resource in RESOURCES
    )
    return Size(cpu, None, memory)


@lru_cache(maxsize=1)
def _by_size(nodes: Store[Node], _revision: int) -> list[Node]:
    """Without those that have yet to say what they have."""
    return sorted((each for each in nodes.values() if any(each.allocatable)), key=_size_and_name, reverse=True)


def _size_and_name(node: Node) -> tuple[int, int, str]:
    return node.allocatable.cpu_request or 0, node.allocatable.memory_request or 0, node.name
