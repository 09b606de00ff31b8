"""A stand-in for the standard VerticalPodAutoscaler's CRD, which validates nothing and keeps every field."""

from podfit.api.base import Json
from podfit.api.crds import OPEN_OBJECT, definition
from podfit.api.kinds import STANDARD_VPA, Kind


def standard_vpa_crd(kind: Kind = STANDARD_VPA) -> Json:
    """Or its checkpoint's, which has no status subresource."""
    is_vpa = kind == STANDARD_VPA
    version = {"subresources": {"status": {}} if is_vpa else {}, "schema": {"openAPIV3Schema": dict(OPEN_OBJECT)}}
    return definition(kind, ["vpa"] if is_vpa else [], version)
