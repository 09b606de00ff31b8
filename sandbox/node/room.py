"""Whether a pod fits on the node. Amounts are millicores and bytes, as in the kubelet's messages."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podfit.api.base import Json
from podfit.api.quantity import Quantity
from podfit.api.size import RESOURCES
from sandbox.node.faults import Faults

Amounts = dict[str, int]


class Room(NamedTuple):
    capacity: Amounts
    used_by_others: Amounts

    def seen_with(self, faults: Faults) -> "Room":
        used = amounts(faults.used or {}) if faults.used or faults.capacity else self.used_by_others
        return Room(self.capacity | amounts(faults.capacity or {}), used)

    def filled_around(self, requests: Amounts) -> "Room":
        return Room(self.capacity, {name: self.capacity[name] - requests[name] for name in RESOURCES})

    def lacking(self, wanted: Amounts) -> list[str]:
        """The resources of which a new pod asks for more than is free."""
        free = {name: self.capacity[name] - self.used_by_others.get(name, 0) for name in RESOURCES}
        return [name for name in RESOURCES if wanted[name] > max(free[name], 0)]

    def refusal(self, wanted: Amounts, held: Amounts) -> tuple[str, str] | None:
        """The reason and the message of a resize that must wait."""
        for name in RESOURCES:
            if wanted[name] > self.capacity[name]:
                figures = f"requested: {wanted[name]}, capacity: {self.capacity[name]}"
                return "Infeasible", f"Node didn't have enough capacity: {name}, {figures}"
        for name in RESOURCES:
            used = self.used_by_others.get(name, 0)
            if wanted[name] > held[name] and wanted[name] + used > self.capacity[name]:
                figures = f"requested: {wanted[name]}, used: {used}, capacity: {self.capacity[name]}"
                return "Deferred", f"Node didn't have enough resource: {name}, {figures}"
        return None


def amount(name: str, text: str) -> int:
    quantity = Quantity.parse(text)
    return quantity.millis if name == "cpu" else quantity.units


def amounts(resources: Mapping[str, str]) -> Amounts:
    return {name: amount(name, resources[name]) for name in RESOURCES if name in resources}


def total_requests(containers: Iterable[Json]) -> Amounts:
    """Takes each container's `resources`."""
    each = [amounts(resources.get("requests", {})) for resources in containers]
    return {name: sum(requests.get(name, 0) for requests in each) for name in RESOURCES}
