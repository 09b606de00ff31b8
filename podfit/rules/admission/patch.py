"""Writes an admission as a JSON patch, which leaves every other field of the pod as it came."""

from pydantic import TypeAdapter, ValidationError

from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.pod import Pod
from podfit.api.records.base import StoredSizes
from podfit.api.size import FIELDS, Sizes
from podfit.rules.admission.new_pod import Admission
from podfit.rules.model.boosted import without_boost

_PREFIX = "podfit has sized this pod from "
_SIZES = TypeAdapter(StoredSizes)


def pod_patch(raw: Json, pod: Pod, admission: Admission) -> list[Json]:
    """`pod` is the summary of `raw`."""
    return [*_resources(raw["spec"], pod, admission), *_annotations(raw["metadata"], admission)]


def _resources(spec: Json, pod: Pod, admission: Admission) -> list[Json]:
    operations, before, sizes = [], pod.sizes, admission.boosted or admission.sizes
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group) or ()):
            name = container["name"]
            if name in sizes and sizes[name] != before[name]:
                resources = dict(container.get("resources") or {})
                for side, values in sizes[name].changed_from(before[name]).to_resources().items():
                    resources[side] = (resources.get(side) or {}) | values
                # A second call can take back a value that the first has added.
                for (resource, side), old, new in zip(FIELDS, before[name], sizes[name], strict=True):
                    if new is None and old is not None:
                        resources[side] = {key: value for key, value in resources[side].items() if key != resource}
                operations.append({"op": "add", "path": f"/spec/{group}/{index}/resources", "value": resources})
    return operations


def _annotations(metadata: Json, admission: Admission) -> list[Json]:
    present = metadata.get("annotations") or {}
    changes = {key: value for key, value in admission.annotations.items() if present.get(key) != value}
    if changes and not present:
        return [{"op": "add", "path": "/metadata/annotations", "value": changes}]
    paths = {f"/metadata/annotations/{key.replace('/', '~1')}": value for key, value in changes.items()}
    return [
        {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
        for path, value in paths.items()
    ]


def noted_sizes(raw: Json) -> Sizes | None:
    """What each container came with, if an earlier call has sized or boosted this very pod."""
    message = (raw.get("status") or {}).get("message") or ""
    try:
        return _SIZES.validate_json(message.removeprefix(_PREFIX)) if message.startswith(_PREFIX) else None
    except ValidationError:
        return None


def note_patch(raw: Json, pod: Pod, admission: Admission) -> list[Json]:
    """Leaves a note in the pod's status, which tells a second call for this pod from a first call for its copy.

    Nothing else ties a review to an earlier one. The API server shows the note to later calls, whichever replica they
    reach, and discards it before it stores the pod, so no template and no copy has one.
    """
    if not (admission.annotations.get(keys.LAST_CHANGE) or admission.boosted):
        return []
    own = without_boost(pod._replace(annotations={})).sizes | (noted_sizes(raw) or {})
    status = (raw.get("status") or {}) | {"message": _PREFIX + _SIZES.dump_json(own).decode()}
    return [{"op": "add", "path": "/status", "value": status}]
