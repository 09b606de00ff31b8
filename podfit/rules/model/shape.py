"""What follows from a pod's containers alone is worked out once in a plan, for all pods that have the same."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from podfit.api.pod import Container, Pod
from podfit.api.size import Sizes


class _ShapedPod(Pod):
    """Each property here must read nothing but `containers`, and no rule may change what it returns."""

    @cached_property
    def resizable(self) -> list[Container]:
        return super().resizable

    @cached_property
    def sizes(self) -> Sizes:
        return super().sizes

    @cached_property
    def current_sizes(self) -> Sizes:
        return super().current_sizes

    @cached_property
    def applied(self) -> bool:
        return super().applied

    @cached_property
    def last_oom(self) -> int:
        return super().last_oom


def shaped(pods: Iterable[Pod]) -> Iterator[Pod]:
    """Equal pods. Those with the same containers keep their cached properties in one place."""
    shapes: dict[tuple[Container, ...], dict[str, Any]] = {}
    for pod in map(_ShapedPod._make, pods):
        pod.__dict__ = shapes.setdefault(pod.containers, {})
        yield pod
