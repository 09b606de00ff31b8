"""Every flag. Each is also a `PODFIT_*` variable; the flag wins."""

from dataclasses import replace

from podfit.api.advised import DEFAULT_NAME, OWN_NAME
from podfit.errors import PodfitError
from podfit.rules.model.controls import parse_stages
from podfit.rules.model.options import Options
from podfit.rules.onboarding.generated import OnboardingOptions
from workers.runtime.gates_file import read_gates_file
from workers.runtime.settings.planning import PlanningSettings
from workers.runtime.settings.profiles import ProfileSettings
from workers.runtime.settings.recommender import RecommenderSettings
from workers.runtime.settings.serving import ServingSettings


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
