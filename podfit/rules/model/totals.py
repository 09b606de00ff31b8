"""What a pod's containers add up to, as the scheduler counts."""

from collections.abc import Iterable

from podfit.api.pod import Pod
from podfit.api.size import RESOURCES, Size, Sizes


def holds_room(pod: Pod) -> bool:
    """On a node. One that is being deleted has a successor, which counts in its place."""
    return pod.live and bool(pod.node)


def reserved(pod: Pod, sizes: Sizes) -> Size:
    """The requests that its node keeps for it, if its containers have these sizes."""
    totals, overhead = pod_totals(pod, sizes), pod.placement.overhead
    cpu, memory = ((totals.request(each) or 0) + (overhead.request(each) or 0) for each in RESOURCES)
    return Size(cpu, None, memory)


def allocated(pod: Pod) -> Sizes:
    """The sizes that count now. Growth takes room at once, unless it is infeasible; a cut frees it once applied."""
    has = pod.current_sizes
    if pod.applied or (pod.resize and pod.resize.reason == "Infeasible"):
        return has
    return {
        name: Size(*(max(one or 0, other or 0) or None for one, other in zip(size, has[name], strict=True)))
        for name, size in pod.sizes.items()
    }


def pod_totals(pod: Pod, sizes: Sizes) -> Size:
    """The most that runs at once, unless the pod has resources of its own."""
    every = [sizes.get(each.name, each.spec) for each in pod.containers]
    return Size(*(pod_total(pod, amounts) for amounts in zip(*every, strict=True))).overlaid(pod.pod_level)


def pod_total(pod: Pod, amounts: Iterable[int | None]) -> int:
    """Of one amount for each container, the most at once. An init container runs beside the sidecars before it."""
    running = sidecars = starting = 0
    for container, amount in zip(pod.containers, amounts, strict=True):
        if container.role == "init":
            starting = max(starting, sidecars + (amount or 0))
        elif amount:
            running += amount
            sidecars += amount if container.role == "sidecar" else 0
    return max(running, starting)
