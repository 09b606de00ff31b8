import sys

import pytest

from podfit.errors import PodfitError
from podfit.usage.access import Access
from podfit.usage.options import PrometheusOptions


def test_only_signing_needs_the_extra_aws(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    plain = Access(PrometheusOptions(url="http://prometheus.test", bearer_token="any"))
    assert plain.auth_headers("", b"").headers["Authorization"] == "Bearer any"
    with pytest.raises(PodfitError, match="--prometheus-sigv4-region needs botocore; install podfit with its extra"):
        Access(PrometheusOptions(url="http://prometheus.test", sigv4_region="eu-west-1"))
