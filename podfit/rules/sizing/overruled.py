"""The adjustment for a cluster that changes sizes after podfit, as GKE Autopilot does to meet its minimums.

Asking again would get the same answer, and by eviction would never end.
"""

from collections.abc import Iterator
from itertools import product

from podfit.api.size import RESOURCES, Size, Sizes
from podfit.rules.model.compare import differing, mixed, size_moved
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given


def accept_what_admission_gave(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    asked, has = _asked_for(given), given.pod.sizes
    for name, resource in differing(asked, has):
        values = (each[name].of_resource(resource) for each in (asked, has, sizes))
        if all(_is_in_vain(a, b, c, given.inputs.tolerance) for a, b, c in zip(*values, strict=True)):
            wanted, got = (each[name].of_resource(resource).describe() for each in (asked, has))
            detail = f"podfit asked for {wanted or 'none'}, and another admission controller made that {got or 'none'}"
            yield Amendment(name, resource, has[name], Reason.OVERRULED, detail)


def _asked_for(given: Given) -> Sizes:
    """Empty unless what the pod has is the API server's answer to it."""
    pod, record = given.pod, given.record
    if record is None or given.new or record.at <= given.state.forced_at:
        return {}
    if record.refusal and record.refusal.reason == Reason.OVERRULED and pod.sizes == record.to:
        asked = record.refusal.sizes
        return mixed(
            pod.sizes, asked, product(asked.keys() & pod.sizes.keys(), set(RESOURCES) & set(record.refusal.resources))
        )
    return {} if record.before or pod.resizers.resized_at else record.to


def _is_in_vain(asked: int | None, got: int | None, wanted: int | None, tolerance: float) -> bool:
    """A value further from the answer may be rounded otherwise. Each such try doubles the distance for the next."""
    if not size_moved(Size(asked), Size(wanted), tolerance):
        return True
    if asked is None or got is None or wanted is None:
        return wanted == got
    return min(got, 2 * asked - got) <= wanted <= max(got, 2 * asked - got)
