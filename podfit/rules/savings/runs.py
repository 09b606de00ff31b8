"""The share of the time for which a CronJob's pods hold room, from the runs that Kubernetes has kept."""

from collections.abc import Iterable

from podfit.api.pod import Pod

UNKNOWN_HOURS = (
    "fewer than two of its runs are kept, so the hours that it runs are not known, and it counts for nothing"
)


def shares_of_time(pods: Iterable[Pod]) -> list[tuple[Pod, float]]:
    """Between the first run's start and the last one's, so that it does not matter when one looks."""
    ran = sorted((pod for pod in pods if pod.started), key=lambda pod: pod.started)
    # A failed run is kept long after those that came next are gone.
    first = next((pod.started for pod in ran if pod.phase == "Succeeded"), ran[0].started if ran else 0)
    last = max({pod.owner: pod.started for pod in reversed(ran)}.values(), default=0)
    return [
        (pod, max((last if pod.active else _ended(pod)) - pod.started, 0) / (last - first))
        for pod in ran
        if first <= pod.started < last
    ]


def _ended(pod: Pod) -> int:
    return max(each.ended_at for each in pod.containers)
