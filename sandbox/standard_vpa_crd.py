"""A stand-in for the standard VerticalPodAutoscaler's CRD, which validates nothing and keeps every field."""

from podfit.api.base import Json
from podfit.api.kinds import CRD, STANDARD_VPA, Kind


def standard_vpa_crd(kind: Kind = STANDARD_VPA) -> Json:
    """Or its checkpoint's, which has no status subresource."""
    is_vpa = kind == STANDARD_VPA
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if is_vpa else {},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {
            "name": kind.full_name,
            # The API server refuses a CRD in a k8s.io group without this annotation.
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for a local sandbox"},
        },
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": ["vpa"] if is_vpa else []},
            "versions": [version],
        },
    }
