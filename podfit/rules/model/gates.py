"""Gates: PromQL checks that an operator defines and a VPA picks by name, and what passes between them and the rules."""

import re
from typing import NamedTuple

from podfit.api.meta import Ref

MOST_GATES = 8
"""Of one VPA."""
NAME = r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}"


class Gate(NamedTuple):
    """Higher is worse."""

    name: str
    query: str
    most: float | None = None
    tolerance: float = 0.2
    """How much worse than the pods without the change those with it may be."""
    ignore_below: float = 0


class Probe(NamedTuple):
    """What to ask Prometheus about a change that is being watched."""

    namespace: str
    workload: Ref
    gates: tuple[str, ...]
    throttled: tuple[str, ...]
    """The containers whose CPU limit was cut."""
    changed: tuple[str, ...]
    unchanged: tuple[str, ...]
    """If there are none, the workload as it was at `began` stands in."""
    began: int
    window: int
    """Seconds for which the changed pods have run the new size."""
    round: int = 0
    """Goes up each time that a reading is due again."""


class Reading(NamedTuple):
    gate: str
    """Empty for the throttling of `container`."""
    container: str = ""
    changed: float | None = None
    unchanged: float | None = None
    problem: str = ""
    """Why a value is missing. Without one, Prometheus has answered that it has no such series."""


def parse_gate_names(text: str, known: tuple[Gate, ...] | None) -> tuple[str, ...]:
    """`known` is None in a process that does not read the file."""
    names = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if len(names) > MOST_GATES or not all(re.fullmatch(NAME, name) for name in names):
        raise ValueError(f"{text[:60]!r} is not a list of at most {MOST_GATES} gates' names, such as 'errors,latency'")
    defined = names if known is None else [each.name for each in known]
    if unknown := next((name for name in names if name not in defined), None):
        raise ValueError(f"--gates-file has no gate {unknown}; it has {', '.join(defined)[:200] or 'none'}")
    return names
