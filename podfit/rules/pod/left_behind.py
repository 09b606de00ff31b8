"""A boost whose VPA was deleted has no duration left to wait for, and no other VPA to end it."""

from podfit.api.pod import Pod
from podfit.cache.cluster import ClusterState
from podfit.rules.model.boosted import as_steady
from podfit.rules.model.compare import restarted_by
from podfit.rules.model.context import all_are_paused
from podfit.rules.model.matching import winning_vpa
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action, Step
from podfit.rules.model.reasons import Reason
from podfit.rules.pod.steps import container_changes


def is_left_behind(pod: Pod, vpa_name: str, state: ClusterState, options: Options) -> bool:
    """With no VPA there is no budget either, so a container that the resize would restart keeps its boost."""
    if pod.boosted_for != vpa_name or not pod.live or not _marks(pod) or restarted_by(pod, as_steady(pod).sizes):
        return False
    heir = winning_vpa(pod, state)
    return not all_are_paused(state, options) and (heir is None or (heir.standard and heir.name == vpa_name))


def step_for_left_behind(pod: Pod) -> Step:
    steady = as_steady(pod).sizes
    sizes = {each.name: steady[each.name] for each in pod.resizable if each.boost and not each.boost.by_operator}
    step = Step(Action.RESIZE, pod.name, pod.uid, pod.version, Reason.END_BOOST)
    return step._replace(containers=container_changes(pod, sizes), annotations=_marks(pod))


def _marks(pod: Pod) -> dict[str, str | None]:
    return {each.boost.annotation: None for each in pod.resizable if each.boost and not each.boost.by_operator}
