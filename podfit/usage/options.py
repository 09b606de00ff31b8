"""Where Prometheus is, and how much to ask of it."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class PrometheusOptions:
    url: str
    bearer_token: str = field(default="", repr=False)
    bearer_token_file: Path | None = None
    username: str = ""
    password_file: Path | None = None
    sigv4_region: str = ""
    tenant: str = ""
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    selector: str = ""
    """PromQL label matchers that every query gets, such as `cluster="prod"`."""
    interval: timedelta = timedelta(minutes=2)
    history: timedelta = timedelta(days=7)
    step: timedelta = timedelta(minutes=5)
    tolerance: float = 0.1

    @property
    def has_identity(self) -> bool:
        """Whether requests say who asks."""
        token = self.bearer_token or self.bearer_token_file
        return any((token, self.username, self.sigv4_region, self.tenant, self.cert_file))
