"""The adjustment that leaves a runtime the heap that it will take, however little of it is in use now."""

from collections.abc import Iterator

from podfit.api.heap import Heap, Runtime
from podfit.api.pod import Container
from podfit.api.size import Size, Sizes, format_amount
from podfit.api.vpa import Mode
from podfit.rules.model.compare import without_shrinking
from podfit.rules.model.limits import UNIT, rounded_up
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given

# What a runtime needs beside its heap: this percentage of it, and at least so many mebibytes.
_OVERHEAD = {Runtime.JVM: (25, 128), Runtime.NODE: (25, 64), Runtime.GO: (10, 16)}


def leave_room_for_the_heap(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    for each in given.pod.resizable:
        name, heap = each.name, each.heap
        if heap is None or (heap.from_limit and not _misses_a_cut(given, each, sizes[name])):
            continue
        had = each.spec if heap.amount is None else without_shrinking(each.spec, given.origin[name])
        yield Amendment(name, "memory", with_room_for(heap, had, sizes[name]), Reason.HELD_FOR_HEAP, describe(heap))


def with_room_for(heap: Heap, had: Size, wanted: Size) -> Size:
    """It holds back a cut, and gives no container more than it had."""
    needed = _needed(heap.runtime, heap.amount) if heap.amount else None

    def kept(before: int | None, after: int | None) -> int | None:
        return after if after is None or before is None else max(after, min(before, needed or before))

    request, limit = kept(had.memory_request, wanted.memory_request), kept(had.memory_limit, wanted.memory_limit)
    if limit is not None and had.memory_limit is None:
        limit = max(limit, needed, request or 0) if needed else None
    # A request that rose to meet its limit could change the QoS class.
    if request == limit and limit and wanted.memory_request != wanted.memory_limit and had.memory_request:
        limit = max(limit, min(had.memory_limit or limit, limit * (had.memory_limit or 0) // had.memory_request))
    return wanted.with_resource("memory", request, limit)


def misses_resizes(container: Container) -> bool:
    """Whether its heap stays as it is when its memory limit is changed in place."""
    heap = container.heap
    return bool(heap and heap.from_limit and container.spec.memory_limit and "memory" not in container.restarts_for)


def describe(heap: Heap) -> str:
    if heap.from_limit:
        return (
            f"its {heap.runtime} heap was sized from the limit at start-up and does not follow a resize in place, "
            "so only new pods get less; the memory resizePolicy RestartContainer lets running ones follow"
        )
    if heap.amount is None:
        return f"its {heap.runtime} heap is set from a value that is not in the pod's spec, so memory is not cut"
    amount, needed = (format_amount("memory", each) for each in (heap.amount, _needed(heap.runtime, heap.amount)))
    return f"its {heap.runtime} heap may grow to {amount}, which needs {needed} in all; lower the heap to save more"


def _misses_a_cut(given: Given, container: Container, wanted: Size) -> bool:
    starts_anew = given.pod.phase == "Pending" or given.inputs.vpa.mode in (Mode.RECREATE, Mode.INITIAL)
    return not starts_anew and misses_resizes(container) and wanted.lower_than(container.spec).memory_limit is not None


def _needed(runtime: Runtime, heap: int) -> int:
    percent, least = _OVERHEAD[runtime]
    return rounded_up(heap + max(heap * percent // 100, least * UNIT["memory"]), "memory")
