"""What podfit must remember without Temporal, stored as JSON in two annotations.

Both are released formats: add fields with defaults, and raise `v` only with a migration.
Times are seconds since the epoch.
"""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from podfit.api import annotations as keys
from podfit.api.base import ApiModel
from podfit.api.pod import Pod
from podfit.api.size import Size, Sizes
from podfit.api.vpa import Targets

# Anyone who can edit the object can edit these.
Whole = Annotated[int, Field(ge=0, lt=2**36)]
Moment = Annotated[float, Field(ge=0, lt=2**36, allow_inf_nan=False)]


class Record(ApiModel):
    v: Literal[1] = 1

    def encode(self) -> str:
        fields = self.model_dump_json(exclude_defaults=True)[1:-1]
        return f'{{"v":{self.v}{"," if fields else ""}{fields}}}'


class Setback(ApiModel):
    """A resize that did not happen."""

    kind: Literal["withdrawn", "refused", "restoreRefused"]
    reason: str
    detail: str = ""
    sizes: Sizes
    """What was asked for."""
    at: Whole
    count: Whole = 1


class LastChange(Record):
    """On a pod: the last change that podfit made, and how the pod was doing just before."""

    at: Whole = 0
    change: str = ""
    """The rollout or memory cut that this pod is watched for, if any."""
    former: Sizes = Field(default_factory=dict)
    """The way back."""
    to: Sizes = Field(default_factory=dict)
    origin: Sizes = Field(default_factory=dict)
    """The first size seen, whose ratio of limit to request a standard VPA keeps."""
    restarts: dict[str, int] = Field(default_factory=dict)
    """The restart counts to expect once the change is applied."""
    oom: Whole = 0
    """The latest OOM kill before the change."""
    healthy: bool = True
    setback: Setback | None = None
    withdrawals: Whole = 0
    """How many resizes in a row were withdrawn before this one."""


class Rollout(ApiModel):
    id: str
    targets: Targets
    """The candidate, held still while the recommender nudges its target."""
    former: Sizes
    """The last proven size."""
    stage: Whole = 0
    soak_from: Moment | None = None
    superseded: Whole = 0
    growth_only: bool = False
    """Started outside the window, so it carries only the growth in the target."""


class Rejection(ApiModel):
    change: str
    targets: Targets
    former: Sizes
    at: Whole
    cause: str


class FatalCut(ApiModel):
    """A container's memory target that got it OOM-killed."""

    target: Size
    former: Size


class Wave(ApiModel):
    """Evictions whose replacements have yet to be seen."""

    at: Whole
    pods: list[str]
    """The UIDs of the pods to evict."""
    targets: Targets
    change: str = ""
    former: Sizes = Field(default_factory=dict)
    newest: Whole
    known: list[str] = Field(default_factory=list)
    """UID prefixes of the pods created in the second `newest`. Any pod after those is a newcomer."""
    healthy: bool = True
    """Whether the pods to evict were doing well. If not, a failing replacement says nothing about the change."""


class Unsized(ApiModel):
    pod: str
    created: Whole
    targets: Targets
    retry_at: Whole = 0
    """When one more wave may go, if any."""


class VpaState(Record):
    """On a VPA."""

    rollout: Rollout | None = None
    rejected: Rejection | None = None
    fatal_cuts: dict[str, FatalCut] = Field(default_factory=dict)
    """By container. They outlast a rejection that a move of some other value has ended."""
    wave: Wave | None = None
    unsized: Unsized | None = None
    reported: list[str] = Field(default_factory=list)
    """The standing notices that have had their event."""
    forced_at: Whole = 0
    """Setbacks up to this time are forgiven."""

    def forced(self, now: float) -> "VpaState":
        return self.model_copy(update={"rejected": None, "fatal_cuts": {}, "unsized": None, "forced_at": int(now)})


def last_change_of(pod: Pod) -> LastChange | None:
    text = pod.annotations.get(keys.LAST_CHANGE)
    return _last_change(text) if text else None


@lru_cache(maxsize=4096)
def _last_change(text: str) -> LastChange | None:
    try:
        return LastChange.model_validate_json(text)
    except ValidationError:
        return None
