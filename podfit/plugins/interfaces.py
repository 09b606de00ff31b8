"""What an indicator plugin and a recommender implement, and what each is handed."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from podfit.api.katalyst_vpa import ContainerPolicy
from podfit.api.quantity import Quantity
from podfit.api.recommendation import RecommendationSpec
from podfit.api.spd import Declaration, Indicators, Spd


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One SPD and its workload's pods. Read it; do not change it."""

    namespace: str
    name: str
    spd: Spd
    labels: Mapping[str, str] = field(default_factory=dict)
    """The SPD's labels. One that podfit creates starts with its workload's."""
    pod_names: Sequence[str] = ()
    """The pods that have not terminated."""
    has_namesake: bool = False
    """In a poll, whether another workload's pods are named as these are."""
    pod_uids: Mapping[str, str] = field(default_factory=dict)
    """By name, of all the workload's pods."""


class IndicatorPlugin(ABC):
    """Register a subclass in the entry point group `podfit.indicator_plugins`.

    It is built once, with no arguments, and called in a thread of its own, so it may block.
    """

    declaration: Declaration
    """What it may write. Anything else that it yields is left out, with a warning."""
    interval: timedelta = timedelta(minutes=1)
    """The pause between polls. New SPDs are polled sooner, by themselves."""
    timeout: timedelta = timedelta(minutes=1)
    """A poll that yields nothing for this long is abandoned, and the next may start beside it."""

    @abstractmethod
    def poll(self, profiles: Sequence[Profile]) -> Iterable[tuple[Profile, Indicators]]:
        """Yields the present values for any of the profiles. What it yields before an exception counts."""

    def is_material(self, profile: Profile, fresh: Indicators) -> bool:
        """Whether values that differ from those in `profile.spd` are worth a write.

        Each write makes every node that runs the workload fetch the SPD again. Recommenders see the
        fresh values either way.
        """
        return True


@dataclass(frozen=True)
class ContainerSize:
    requests: Mapping[str, Quantity] = field(default_factory=dict)
    limits: Mapping[str, Quantity] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The workload of one VPA. Containers and native sidecars are keyed by name."""

    now: datetime
    profile: Profile
    """Its SPD, with the plugins' latest values in it, whether or not they were worth a write."""
    pods: Mapping[str, Mapping[str, ContainerSize]] = field(default_factory=dict)
    """By name, oldest first."""
    template: Mapping[str, ContainerSize] = field(default_factory=dict)
    policies: Mapping[str, ContainerPolicy] = field(default_factory=dict)
    """podfit crops the recommendation by these afterwards."""
    previous: RecommendationSpec = field(default_factory=RecommendationSpec)
    """What is recommended now. Returning it again costs no write."""
    plugin_failures: Mapping[str, str] = field(default_factory=dict)
    """Why a plugin's last poll did not reach this profile, by the plugin's name."""


class CannotRecommend(Exception):
    """Leaves the pods as they are, and shows the reason and message in a condition of the VPA."""

    def __init__(self, reason: str, message: str) -> None:
        if not re.fullmatch(r"[A-Z][A-Za-z0-9]{0,63}", reason):
            raise ValueError(f"the reason {reason[:80]!r} is not one CamelCase word")
        super().__init__(message)
        self.reason = reason


class Recommender(ABC):
    """Register a subclass in the entry point group `podfit.recommenders`, under the name that VPAs use.

    It is built once, with no arguments, and called in a thread of its own, so it may block.
    """

    timeout: timedelta = timedelta(seconds=30)
    """A call that takes longer is abandoned, and the next may start beside it."""

    @abstractmethod
    def recommend(self, subject: Subject) -> RecommendationSpec:
        """The whole recommendation: a container that it leaves out has no target. See `CannotRecommend`."""
