"""A pod as it really is."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Ending(NamedTuple):
    reason: str
    started: int
    finished: int


class Answer(NamedTuple):
    """The kubelet's condition on a resize that it has not applied."""

    type: str
    reason: str
    since: int
    generation: int


@dataclass(eq=False)
class Container:
    name: str
    started: int | None
    """None while it waits to be restarted."""
    ready: bool = False
    restarts: int = 0
    last: Ending | None = None
    starts_at: int = 0
    crashes: int = 0
    """In a row, for want of a resource."""
    short_since: int | None = None
    is_up: bool = False
    """It has got through its start."""
    stalled: bool = False
    """It fails its readiness probe for want of CPU."""


@dataclass(eq=False, kw_only=True)
class Pod:
    name: str
    uid: str
    revision: int
    image: int
    created: int
    spec: dict
    running: dict
    """What the kubelet has applied."""
    applied_at: dict
    """By field, since when it runs with that value."""
    containers: dict[str, Container]
    annotations: dict[str, str] = field(default_factory=dict)
    managers: dict = field(default_factory=dict)
    """By field, who last resized it."""
    managed_at: dict[str, int] = field(default_factory=dict)
    version: int = 0
    generation: int = 1
    ready: bool = False
    ready_changed: int = 0
    answer: Answer | None = None
    was_refused: bool = False
    applies_at: int | None = None
    request: dict | None = None
    """What Katalyst's annotation asks for, until the cluster acts on it at `request_at`."""
    request_at: int | None = None
    failed: bool = False
    deleted: int | None = None
    gone_at: int | None = None

    @property
    def live(self):
        return not self.failed and self.deleted is None

    @property
    def asked(self):
        """The size that it is on its way to."""
        return self.spec | self.request if self.request else self.spec
