"""The adjustment for a container that has once failed to start under a cut CPU limit. It outlasts that floor."""

from collections.abc import Iterator

from podfit.api.size import Sizes
from podfit.api.vpa import Mode
from podfit.rules.model.compare import without_shrinking
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given


def leave_cpu_to_start_with(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """Usage does not show what a start needs. Only a resize in place can take it away afterwards."""
    in_place = given.inputs.vpa.mode in (Mode.IN_PLACE, Mode.IN_PLACE_OR_RECREATE)
    for name in given.state.slow_starts if not (given.pod.ready and in_place) else ():
        if name in sizes:
            until = "until it is ready" if in_place else "in this mode"
            detail = f"container {name} once failed to start with less CPU, so it is not cut {until}"
            size = without_shrinking(sizes[name], given.pod.sizes[name])
            yield Amendment(name, "cpu", size, Reason.SLOW_START, detail)
