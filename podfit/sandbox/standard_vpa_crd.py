"""A stand-in for the standard VerticalPodAutoscaler's CRD, which validates nothing and keeps every field."""

from podfit.api.base import Json
from podfit.api.kinds import CRD, STANDARD_VPA


def standard_vpa_crd() -> Json:
    kind = STANDARD_VPA
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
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
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": ["vpa"]},
            "versions": [version],
        },
    }
