"""What the node has allocated to each pod, and the running total."""

from sandbox.node.pods import Key
from sandbox.node.resize import Allocation
from sandbox.node.room import RESOURCES, Amounts, total_requests


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[Key, tuple[str, Allocation, Amounts]] = {}
        self._total = total_requests(())

    def allocation(self, key: Key, uid: str) -> Allocation | None:
        """None for a new pod under an old name."""
        entry = self._entries.get(key)
        return entry[1] if entry and entry[0] == uid else None

    def used_by_others(self, key: Key) -> Amounts:
        own = self._entries[key][2] if key in self._entries else {}
        return {name: self._total[name] - own.get(name, 0) for name in RESOURCES}

    def record(self, key: Key, uid: str, allocation: Allocation | None) -> bool:
        """Returns whether this freed any room."""
        before, others = self._total, self.used_by_others(key)
        requests = total_requests(allocation.resources.values() if allocation else ())
        self._entries.pop(key, None)
        if allocation:
            self._entries[key] = (uid, allocation, requests)
        self._total = {name: others[name] + requests[name] for name in RESOURCES}
        return any(self._total[name] < before[name] for name in RESOURCES)
