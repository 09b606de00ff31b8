"""What a restore or an undo has really come to, in words for a terminal or an event."""

from collections import defaultdict
from collections.abc import Iterator

from podfit.rules.restore.rounds import Round, Standing

_HEADINGS = {
    Standing.NEEDS_RESTART: "Restart",
    Standing.UNDER_WAY: "Not done:",
    Standing.ANOTHERS: "Left alone:",
    Standing.DONE: "Larger:",
}


def describe_round(last: Round, size: str, most: int | None = None) -> Iterator[str]:
    """Pods with the same story share a line, which names the first `most`."""
    yield f"{len(last.having(Standing.DONE))} of {len(last.pods)} pods have at least {size}"
    for standing, heading in _HEADINGS.items():
        by_detail = defaultdict[str, list[str]](list)
        for each in last.having(standing):
            by_detail[each.detail].append(each.pod)
        for detail, pods in ((detail, pods) for detail, pods in by_detail.items() if detail):
            more = f" and {len(pods) - most} more" if most and len(pods) > most else ""
            yield f"{heading} {'pod' if len(pods) == 1 else 'pods'} {', '.join(pods[:most])}{more} ({detail})"
