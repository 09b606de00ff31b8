"""The CRDs that test sandboxes start with."""

import os
from pathlib import Path

import yaml

from podfit.api.crds import crds
from podfit.api.kinds import CHECKPOINT
from sandbox.standard_vpa_crd import standard_vpa_crd

# Optional reference material that lies beside the checkout.
SHARED = Path(__file__).resolve().parents[3] / "shared"


def all_crds():
    return [*crds(), *_standard_vpa_crds()]


def _standard_vpa_crds():
    files = sorted((SHARED / "reference-crds" / "standard-vpa").glob("*.yaml"))
    if not files or os.environ.get("PODFIT_TEST_MINIMAL_CRD"):
        return [standard_vpa_crd(), standard_vpa_crd(CHECKPOINT)]
    return [crd for file in files for crd in yaml.safe_load_all(file.read_text()) if crd]
