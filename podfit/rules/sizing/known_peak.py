"""The adjustment that keeps a limit above the highest use that is known."""

from collections.abc import Iterator

from podfit.api.size import Sizes, format_amount
from podfit.rules.sizing.given import Amendment, Given


def cover_the_known_peak(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """Later adjustments keep to it too, through `Given.requesting`. This one puts it in the trail."""
    for name, resource in given.targeted() if given.inputs.vpa.standard and given.inputs.vpa.peaks else ():
        request = sizes[name].request(resource) or 0
        size, peak = given.requesting(name, resource, request), format_amount(resource, given.peak(name).of(resource))
        detail = f"the limit covers the known peak of {peak}"
        if size.request(resource) != request:
            detail += ", and the request equals the limit; a limit above the request in the template would save more"
        yield Amendment(name, resource, size, detail=detail)
