"""What an indicator plugin implements, and what it is handed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from podfit.api.indicators import Declaration, Indicators
from podfit.api.spd import Spd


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
