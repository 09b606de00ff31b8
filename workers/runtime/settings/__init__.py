"""Every flag. Each is also a `PODFIT_*` variable; the flag wins."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from podfit.api.advised import DEFAULT_NAME, OWN_NAME
from podfit.errors import PodfitError
from podfit.rules.model.controls import parse_stages
from podfit.rules.model.options import Options
from podfit.rules.onboarding.generated import OnboardingOptions
from workers.runtime.gates_file import read_gates_file
from workers.runtime.settings.base import Duration
from workers.runtime.settings.cluster import ClusterSettings
from workers.runtime.settings.planning import PlanningSettings
from workers.runtime.settings.profiles import ProfileSettings
from workers.runtime.settings.recommender import RecommenderSettings
from workers.runtime.settings.serving import ProcessSettings, ServingSettings


class Settings(ProfileSettings, PlanningSettings, ServingSettings, RecommenderSettings):
    """The bridge and the workers plan with the same rules, so they take, and need, the same flags."""

    def serving_options(self) -> Options:
        """With what only a process that can ask Prometheus plans by."""
        if self.gates_file and not self.prometheus_url:
            raise PodfitError("--gates-file needs --prometheus-url")
        gates = read_gates_file(self.gates_file) if self.gates_file else ()
        return replace(self.options(), gates=gates, watches_throttling=bool(self.prometheus_url))

    def onboarding_options(self) -> OnboardingOptions:
        return OnboardingOptions(
            recommender=OWN_NAME if self.recommender_name == DEFAULT_NAME else self.recommender_name,
            label_selector=self.label_selector,
            has_stages=bool(parse_stages(self.stages)),
            keep_sizes=self.keep_sizes,
        )


class WebhookSettings(ProfileSettings, PlanningSettings, ProcessSettings, ClusterSettings):
    """It sizes pods by the planner's rules, so it takes, and needs, the planner's flags.

    The standard admission controller's flags keep their names.
    """

    port: int = Field(8000, ge=1, le=65535)
    """The HTTPS port for admission reviews."""
    bind_address: str = ""
    """The address for that port. By default loopback, or in a pod all interfaces, over IPv4 and IPv6."""
    tls_cert_file: Path = Path("/etc/tls-certs/serverCert.pem")
    """The serving certificate and its chain, as PEM. A change is picked up without a restart."""
    tls_private_key: Path = Path("/etc/tls-certs/serverKey.pem")
    """The certificate's key, as PEM."""
    min_tls_version: Literal["tls1_2", "tls1_3"] = "tls1_2"
    """The oldest TLS version to accept: tls1_2 or tls1_3."""
    status_lease_update_interval: Duration = Field(10, gt=0)
    """How often to renew the Lease that tells an updater that new pods get sized."""
