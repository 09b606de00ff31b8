"""A workload with the sizes to export."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from podfit.api.base import Json
from podfit.api.size import Peak, Sizes
from podfit.api.workload import Workload
from podfit.rules.savings.prices import Requests


class Sized(NamedTuple):
    workload: Workload
    sizes: Sizes
    raw: Json
    """The object in the cluster."""
    reasons: Mapping[str, str] = {}
    peaks: Mapping[str, Peak] = {}
    saved_at: Callable[[Sizes], Requests] = lambda _: Requests()
    """What all its pods would save with these sizes. A container that is left out stays as it is."""

    @property
    def title(self) -> str:
        return f"{self.workload.ref.kind} {self.workload.namespace}/{self.workload.name}"
