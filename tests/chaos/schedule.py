"""What happens in a seed, and when. It depends on nothing but the seed."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from tests.chaos.cast import BYSTANDERS, ROLES

SECONDS = 5
# Seeds take these in turn, so any three in a row meet every fault.
HANDS = (
    ("kill-worker", "wipe-temporal", "409", "slow-node"),
    ("kill-api-server", "compact-etcd", "429", "lost-replies"),
    ("kill-bridge", "kill-temporal", "5xx", "stalled-watches"),
)
FAULTS = tuple(fault for hand in HANDS for fault in hand)
_EXTRA_TARGETS = 6
_CHURNS = 8


class Fault(NamedTuple):
    at: float
    kind: str
    seconds: float
    dice: int
    """Seeds the fault's own choices."""

    def __str__(self):
        return f"FAULT {self.kind} for {self.seconds:.1f} s"


class Act(NamedTuple):
    at: float
    kind: str
    workload: str
    value: object

    def __str__(self):
        return f"{self.kind} {self.workload} {self.value}"


@dataclass(frozen=True)
class Schedule:
    seed: int
    faults: list[Fault]
    acts: list[Act]

    def __str__(self):
        steps = sorted([*self.faults, *self.acts], key=lambda step: step.at)
        return "\n".join(f"  {step.at:4.1f} s  {step}" for step in steps)


def schedule_for(seed):
    dice = random.Random(seed)
    acts = sorted([*_targets(dice), *_churn(dice)], key=lambda act: act.at)
    kinds = [*HANDS[seed % len(HANDS)], dice.choice(FAULTS)]
    # Each begins around a new target, when podfit has work that can be spoilt.
    moments = [act.at for act in acts if act.kind == "set-target"]
    faults = [
        Fault(max(dice.choice(moments) - dice.uniform(0, 0.3), 0), kind, dice.uniform(0.5, 3), dice.getrandbits(32))
        for kind in kinds
    ]
    return Schedule(seed, sorted(faults), acts)


def _targets(dice):
    roles = [*ROLES, *dice.choices(ROLES, k=_EXTRA_TARGETS)]
    # No two are alike, so a pod's size tells which target it was given.
    cpus = dice.sample([cpu for cpu in range(20, 490, 5) if cpu != 100], len(roles))
    memories = dice.sample([memory for memory in range(32, 500, 4) if memory != 64], len(roles))
    for role, target in zip(roles, zip(cpus, memories, strict=True), strict=True):
        yield Act(dice.uniform(0, SECONDS), "set-target", role.name, target)


def _churn(dice):
    names = [*(role.name for role in ROLES), *BYSTANDERS]
    for _ in range(_CHURNS):
        kind = dice.choice(["delete-pod", "delete-pod", "touch-pod"])
        yield Act(dice.uniform(0, SECONDS), kind, dice.choice(names), dice.randrange(12))
    # Only where no budget depends on the number of replicas.
    yield Act(dice.uniform(0, SECONDS), "scale", dice.choice(["web", "standard"]), dice.randint(2, 5))
    yield Act(dice.uniform(0, SECONDS), "delete-spd", "web", "")
