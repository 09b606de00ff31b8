"""Everything that one run of the planner knows. No rule changes it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from podfit.api.pod import Pod
from podfit.api.size import Sizes
from podfit.api.vpa import Vpa
from podfit.rules.model.context import PodSet, Surroundings
from podfit.rules.model.controls import Controls
from podfit.rules.model.gates import Reading
from podfit.rules.model.options import Options


@dataclass(frozen=True, kw_only=True)
class PlanInput:
    vpa: Vpa
    template: Sizes
    """The sizes in the workload's pod template, as far as it has one."""
    surroundings: Surroundings
    pod_set: PodSet
    options: Options
    controls: Controls
    now: float
    workload_problem: str = ""
    """Why the VPA's target gives it no pods, if so."""
    rolling_out: bool = False
    """The workload is replacing its own pods."""
    boosted: dict[str, Pod] = field(default_factory=dict)
    """By name, the pods with a start-up boost as they really are. In `pod_set` they are as they will be without it."""
    readings: list[Reading] | None = None
    """None unless Prometheus has just been asked what the plan's probe says."""
    template_inits: Sizes = field(default_factory=dict)
    """The sizes of the template's plain init containers."""

    @property
    def tolerance(self) -> float:
        """The relative change that counts as material."""
        return self.options.pod_update_threshold

    @property
    def paused(self) -> bool:
        """On the VPA, its workload, its namespace or the whole cluster."""
        return self.controls.paused or self.surroundings.paused

    @cached_property
    def window_open(self) -> bool:
        return self.controls.window is None or self.controls.window.is_open(self.now)

    @cached_property
    def live_pods(self) -> Counter[str]:
        """By controller."""
        return Counter(str(pod.owner) for pod in self.pod_set.pods if pod.live)

    @cached_property
    def newest_pod(self) -> Pod:
        return max(self.pod_set.pods, key=lambda pod: pod.created)

    @cached_property
    def containers(self) -> set[str]:
        return {each.name for pod in self.pod_set.pods for each in pod.containers if each.role != "init"}
