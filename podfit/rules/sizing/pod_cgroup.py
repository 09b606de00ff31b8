"""The adjustment for a kubelet that raises the memory limit of a container that is down, but not that of its pod.

Kubelet 1.34.3 does so: the status shows the new limit, and the kernel still kills at the old one. A further resize
while the container runs mends that. Until then no kill can be told from one at the new limit, so raises are counted.
"""

from collections.abc import Iterator

from podfit.api.pod import Pod
from podfit.api.records.last_change import LastChange
from podfit.api.records.state import VpaState
from podfit.api.size import Size, Sizes
from podfit.rules.model.controls import asks_by_annotation
from podfit.rules.sizing.floors import ceiling_on_memory
from podfit.rules.sizing.given import Amendment, Given

MOST_RAISES_IN_A_ROW = 8
_EXTRA_BYTES = 2**20
# A run that lasted this long after a resize that it saw has had that size.
_SURELY_APPLIED_SECONDS = 10


def raise_again_while_running(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """One more mebibyte, which the container then keeps for as long as its memory would otherwise be the same."""
    due, kept = containers_to_raise_again(given), given.record.raised_again if given.record else ()
    for name, has in given.pod.sizes.items() if due or kept else ():
        wanted, has = sizes[name].of_resource("memory"), has.of_resource("memory")
        if (name in due and wanted == has) or (name in kept and _with_extra(wanted) == has):
            yield Amendment(name, "memory", _with_extra(wanted))


def containers_to_raise_again(given: Given) -> list[str]:
    """Only once a raise has not helped, so that on a sound kubelet the first is exact."""
    record, inputs = given.record, given.inputs
    if record is None or record.raises < 2 or asks_by_annotation(inputs.vpa, inputs.options):
        return []
    return [
        each.name
        for each in given.pod.resizable
        if each.name in record.raised_while_down and each.running and each.applied
        if ceiling_on_memory(given, each.name, _with_extra(each.spec))[0] == 1
    ]


def with_raises_counted(record: LastChange, earlier: LastChange, pod: Pod, again: list[str]) -> LastChange:
    """`record` is of the change that is about to be made."""
    moved = [each for each in pod.resizable if each.spec.memory_limit != record.to[each.name].memory_limit]
    if not moved:
        return record.but(**{name: getattr(earlier, name) for name in ("raises", "raised_while_down", "raised_again")})
    raised = [each for each in moved if (record.to[each.name].memory_limit or 0) > (each.spec.memory_limit or 0)]
    repeated = tuple(
        each.name for each in raised if each.name in again and record.to[each.name] == _with_extra(each.spec)
    )
    if repeated or not any(each.oom_killed for each in raised):
        return record.but(raises=earlier.raises if repeated else 0, raised_again=repeated)
    down = tuple(each.name for each in raised if not each.running)
    lost = earlier.raises > 0 and pod.sizes == earlier.before
    raises = earlier.raises if lost else 1 if _had_its_raise(pod, earlier) else earlier.raises + 1
    return record.but(raises=raises, raised_while_down=down)


def raises_are_spent(pod: Pod, record: LastChange | None, state: VpaState) -> bool:
    """Whether it has been killed again after so many raises that they cannot be reaching it."""
    if record is None or record.raises < MOST_RAISES_IN_A_ROW or record.at <= state.forced_at:
        return False
    return pod.last_oom > record.oom and not _had_its_raise(pod, record)


def _had_its_raise(pod: Pod, record: LastChange) -> bool:
    return not record.raised_while_down and pod.last_oom >= record.at + _SURELY_APPLIED_SECONDS


def _with_extra(size: Size) -> Size:
    request, limit = size.memory_request, size.memory_limit
    if limit is None:
        return size
    return size.with_resource("memory", limit + _EXTRA_BYTES if request == limit else request, limit + _EXTRA_BYTES)
