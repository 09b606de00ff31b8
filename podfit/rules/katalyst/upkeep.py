"""The links between a Katalyst VPA and its workload: the name annotation and the owner reference."""

from dataclasses import dataclass, field

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState


@dataclass(frozen=True, kw_only=True)
class Upkeep:
    claim: Workload | None = None
    """To be annotated with the VPA's name."""
    release: list[Workload] = field(default_factory=list)
    """Annotated with the name of a VPA that is gone, or that targets something else now."""
    owner_references: list[Json] | None = None
    """The VPA's new list, if it changes."""

    @property
    def due(self) -> bool:
        return bool(self.claim or self.release) or self.owner_references is not None


def plan_upkeep(namespace: str, name: str, vpa: Vpa | None, workload: Workload | None, state: ClusterState) -> Upkeep:
    # A ReplicaSet inherits its Deployment's annotations, so a controlled workload is left to its controller.
    release = [
        each.for_payload()
        for each in state.workloads_named_for(namespace, name)
        if each.owner is None and not (vpa and vpa.target.fits(each.ref))
    ]
    if vpa is None or vpa.deleting or workload is None:
        return Upkeep(release=release)
    others = [each for each in state.vpas_targeting(namespace, workload.ref) if not each.standard and each.name != name]
    first = all(vpa.precedence < other.precedence for other in others if not other.deleting)
    unnamed = workload.annotations.get(keys.VPA_NAME) != name
    return Upkeep(
        claim=workload.for_payload() if first and unnamed and workload.owner is None else None,
        release=release,
        owner_references=owner_references(vpa, workload),
    )


def owner_references(vpa: Vpa, workload: Workload) -> list[Json] | None:
    """As in Katalyst, `retain` adds the reference, so the VPA is deleted with its workload."""
    others = [each for each in vpa.owner_references if each.get("uid", "") != workload.uid]
    owned = len(others) != len(vpa.owner_references)
    if owned == (vpa.annotations.get(keys.RETENTION_POLICY) == "retain"):
        return None
    if owned:
        return others
    return [*others, workload.ref.to_json() | {"uid": workload.uid}]
