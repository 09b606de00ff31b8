"""The order in which keys are assessed and signalled."""

from collections import deque
from enum import Enum, auto

from activities.key import Key


class Lane(Enum):
    PRESSING = auto()
    """A pod may be harmed, or a deadline has come."""
    CHANGED = auto()
    ROUTINE = auto()


class Line:
    """Lane by lane. Within one the namespaces take turns, so that a burst in one starves no other."""

    def __init__(self) -> None:
        self._lanes: dict[Lane, dict[str, deque[Key]]] = {lane: {} for lane in Lane}
        self._waiting: dict[Key, Lane] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._waiting

    def add(self, key: Key, lane: Lane) -> None:
        """A key that is waiting already can only move ahead."""
        if key not in self._waiting or lane.value < self._waiting[key].value:
            self._waiting[key] = lane
            self._lanes[lane].setdefault(key.namespace, deque()).append(key)

    def next(self) -> Key | None:
        for lane, namespaces in self._lanes.items():
            while namespaces:
                namespace = next(iter(namespaces))
                keys = namespaces.pop(namespace)
                key = keys.popleft()
                if keys:
                    namespaces[namespace] = keys
                # Otherwise it has moved ahead, and this is the place that it left.
                if self._waiting.get(key) is lane:
                    del self._waiting[key]
                    return key
        return None
