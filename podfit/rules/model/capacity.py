"""How much one VPA may ask of the planner, which holds up every other VPA while it runs.

No message has a count in it, so that pods can come and go without another event or write.
"""

from collections.abc import Collection

from podfit.api.pod import Pod
from podfit.api.vpa import Vpa

MOST_PODS = 10_000
# Room for 5,000 pods of 10 containers while a rolling update adds a quarter.
MOST_IN_ALL = 65_000
MOST_UNLIKE = 5_000

_PODS = f"it has over {MOST_PODS:,} pods, the most that podfit plans for one VPA"
_IN_ALL = f"its pods have over {MOST_IN_ALL:,} containers in all, the most that podfit plans for one VPA"
_UNLIKE = (
    f"its pods that differ in size or target have over {MOST_UNLIKE:,} containers, "
    "the most that podfit plans for one VPA"
)
TOO_LARGE = (_PODS, _IN_ALL, _UNLIKE)


def why_too_large(vpa: Vpa, pods: Collection[Pod]) -> str:
    """Once some of a VPA's pods are too many, all of them are."""
    if len(pods) > MOST_PODS:
        return _PODS
    in_all = sum(len(pod.containers) for pod in pods)
    if in_all > MOST_IN_ALL:
        return _IN_ALL
    return _UNLIKE if in_all > MOST_UNLIKE and _count_unlike(vpa, pods) > MOST_UNLIKE else ""


def _count_unlike(vpa: Vpa, pods: Collection[Pod]) -> int:
    """The containers that have to be sized: those of one live pod of each size, and of each with its own target."""
    live = [pod for pod in pods if pod.live]
    shapes = {pod.containers for pod in live if pod.name not in vpa.pod_targets}
    sizes = {tuple((each.name, each.spec) for each in shape) for shape in shapes}
    return sum(map(len, sizes)) + sum(len(pod.containers) for pod in live if pod.name in vpa.pod_targets)
