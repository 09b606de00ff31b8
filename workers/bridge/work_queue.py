"""The order in which keys are assessed and signalled."""

from collections import deque
from enum import Enum, auto

from activities.key import Key


class QueuePriority(Enum):
    URGENT = auto()
    """A pod may be harmed, or a deadline has come."""
    CHANGED = auto()
    ROUTINE = auto()


class WorkQueue:
    """By priority. Within one the namespaces take turns, so that a burst in one starves no other."""

    def __init__(self) -> None:
        self._queues: dict[QueuePriority, dict[str, deque[Key]]] = {priority: {} for priority in QueuePriority}
        self._waiting: dict[Key, QueuePriority] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._waiting

    def add(self, key: Key, priority: QueuePriority) -> None:
        """A key that is waiting already can only move ahead."""
        if key not in self._waiting or priority.value < self._waiting[key].value:
            self._waiting[key] = priority
            self._queues[priority].setdefault(key.namespace, deque()).append(key)

    def next(self) -> Key | None:
        for priority, namespaces in self._queues.items():
            while namespaces:
                namespace = next(iter(namespaces))
                keys = namespaces.pop(namespace)
                key = keys.popleft()
                if keys:
                    namespaces[namespace] = keys
                # Otherwise it has moved ahead, and this is the place that it left.
                if self._waiting.get(key) is priority:
                    del self._waiting[key]
                    return key
        return None
