"""What podfit keeps of SPDs, recommendations and node configs.

Spec and status stay raw JSON, so that writing a list back loses nothing and a bad field harms only
its own object. `version` comes first, so that `summary[1:]` is everything a rule can see.
"""

from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import KATALYST_VPA
from podfit.api.meta import Ref, shared_map
from podfit.api.times import parse_time

_SPD_ANNOTATIONS = (
    keys.BASELINE_SENTINEL,
    keys.EXTENDED_BASELINE_SENTINEL,
    keys.CONFIG_HASH,
    keys.PLUGIN_ENTRIES,
)


class StoredSpd(NamedTuple):
    version: str
    namespace: str
    name: str
    uid: str
    created: int
    target: Ref
    generated: bool
    """Made by podfit or Katalyst, and not by hand."""
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Json
    status: Json


class StoredRecommendation(NamedTuple):
    version: str
    name: str
    created: int
    owner_uid: str
    """Its VPA's; empty unless that is its only owner."""
    owner_name: str
    recommended_at: str
    spec: Json
    status: Json


class StoredCnc(NamedTuple):
    version: str
    name: str
    profiles: list[Json]


def summarize_spd(raw: Json) -> StoredSpd:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    target = Ref.of(spec.get("targetRef") or {})
    notes = metadata.get("annotations") or {}
    # Katalyst leaves no mark but this: the workload's name, and a plain owner reference to it.
    owned = any(
        Ref.of(owner).fits(target) and not owner.keys() & {"controller", "blockOwnerDeletion"}
        for owner in metadata.get("ownerReferences") or ()
    )
    return StoredSpd(
        version=metadata.get("resourceVersion", ""),
        namespace=metadata.get("namespace", ""),
        name=metadata["name"],
        uid=metadata.get("uid", ""),
        created=parse_time(metadata.get("creationTimestamp")),
        target=target,
        generated=owned and metadata["name"] == target.name,
        labels=shared_map(metadata.get("labels")),
        annotations={key: notes[key] for key in _SPD_ANNOTATIONS if key in notes},
        spec=spec,
        status=raw.get("status") or {},
    )


def summarize_recommendation(raw: Json) -> StoredRecommendation:
    metadata = raw["metadata"]
    owners = metadata.get("ownerReferences") or []
    owned = len(owners) == 1 and owners[0].get("kind", KATALYST_VPA.name) == KATALYST_VPA.name
    return StoredRecommendation(
        version=metadata.get("resourceVersion", ""),
        name=metadata["name"],
        created=parse_time(metadata.get("creationTimestamp")),
        owner_uid=owners[0].get("uid", "") if owned else "",
        owner_name=owners[0].get("name", "") if owned else "",
        recommended_at=(metadata.get("annotations") or {}).get(keys.RECOMMENDED_AT, ""),
        spec=raw.get("spec") or {},
        status=raw.get("status") or {},
    )


def summarize_cnc(raw: Json) -> StoredCnc:
    metadata = raw["metadata"]
    profiles = (raw.get("status") or {}).get("serviceProfileConfigList") or []
    return StoredCnc(metadata.get("resourceVersion", ""), metadata["name"], profiles)
