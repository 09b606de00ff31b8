"""Comparisons between sizes: which way a change goes, and whether it is more than a nudge."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from math import inf

from podfit.api.pod import Pod
from podfit.api.size import FIELDS, RESOURCES, UNSET, Resource, Size, Sizes


def moved(old: Sizes, new: Sizes, tolerance: float) -> bool:
    return any(size_moved(old.get(name, UNSET), new.get(name, UNSET), tolerance) for name in old.keys() | new.keys())


def size_moved(old: Size, new: Size, tolerance: float) -> bool:
    return any(
        before != after and (before is None or after is None or abs(after - before) >= tolerance * min(before, after))
        for before, after in zip(old, new, strict=True)
    )


def differing(old: Sizes, new: Sizes) -> list[tuple[str, Resource]]:
    """Each (container, resource) that both have, and that is not the same."""
    return [
        (name, resource)
        for name, size in new.items()
        if old.get(name, size) != size
        for resource in RESOURCES
        if old[name].of_resource(resource) != size.of_resource(resource)
    ]


def restarted_by(pod: Pod, sizes: Sizes) -> frozenset[str]:
    """The containers that restart on the way from what they run with to these sizes."""
    running = [each for each in pod.resizable if each.restarts_for and each.running]
    changes = set(differing(pod.current_sizes, sizes) if running else ())
    return frozenset(each.name for each in running if any((each.name, r) in changes for r in each.restarts_for))


def cuts(old: Sizes, new: Sizes) -> Sizes:
    """The new values that are lower than the old."""
    lower = {name: size.lower_than(old[name]) for name, size in new.items() if old.get(name, size) != size}
    return {name: size for name, size in lower.items() if size != UNSET}


def mixed(base: Sizes, source: Sizes, parts: Iterable[tuple[str, str]]) -> Sizes:
    """`base`, with each (container, resource) in `parts` taken from `source`."""
    sizes = dict(base)
    for name, resource in parts:
        sizes[name] = sizes[name].taking(resource, source[name])
    return sizes


def most_common(all_sizes: Iterable[Sizes]) -> Sizes:
    """By container, the size that occurs most; in a tie, the first."""
    counts: defaultdict[str, Counter[Size]] = defaultdict(Counter)
    for sizes, run in groupby(all_sizes):
        times = len(list(run))
        for name, size in sizes.items():
            counts[name][size] += times
    return {name: count.most_common(1)[0][0] for name, count in counts.items()}


def memory_of(size: Size) -> int:
    """What an OOM kill shows to be too little: the limit, and failing that the request."""
    return size.memory_limit or size.memory_request or 0


def memory_rank(size: Size) -> tuple[float, int]:
    """Orders sizes by their memory. No limit is the most."""
    return (size.memory_limit or inf, size.memory_request or 0)


def without_shrinking(old: Size, new: Size) -> Size:
    """No limit is the largest limit."""
    values: list[int | None] = []
    for (_, side), before, after in zip(FIELDS, old, new, strict=True):
        if side == "limits" and not (before and after):
            values.append((after or before) if before else before)
        else:
            values.append(after if before is None else max(before, after or 0))
    return Size(*values)


def growth_only(old: Sizes, new: Sizes) -> Sizes:
    return {name: without_shrinking(old[name], size) for name, size in new.items()}


def retreat(has: Sizes, wanted: Sizes, way_back: Sizes) -> Sizes:
    """As near to `wanted` as a pod gets by only going back along the way that it came."""

    def between(values: tuple[int | None, ...]) -> int | None:
        known = sorted(value for value in values if value is not None)
        return known[1] if len(known) == 3 else values[0]

    return {
        name: Size(*map(between, zip(size, wanted[name], way_back.get(name, size), strict=True)))
        for name, size in has.items()
    }


def any_lower(old: Sizes, new: Sizes) -> bool:
    """Whether some request is lower, which is what might let an infeasible size fit."""
    return any(size.cpu_request is not None or size.memory_request is not None for size in cuts(old, new).values())
