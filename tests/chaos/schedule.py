"""What happens in a seed, and when. It depends on nothing but the seed."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from tests.chaos.cast import BYSTANDERS, CPU_NEED, EXTRAS, FIRST_TARGET, GUESTS, NEED, REGULARS, Role

SECONDS = 5
# Seeds take these in turn, so any three in a row meet every fault.
HANDS = (
    ("kill-worker", "wipe-temporal", "409", "slow-node", "kill-webhook"),
    ("kill-api-server", "compact-etcd", "429", "lost-replies"),
    ("kill-bridge", "kill-temporal", "5xx", "stalled-watches"),
)
FAULTS = tuple(fault for hand in HANDS for fault in hand)
_EXTRA_TARGETS = 6
_CHURNS = 8
# A person's values are odd and a target's are even, so a pod's size tells who chose it.
_CPUS = [cpu for cpu in range(20, 490, 4) if cpu != FIRST_TARGET[0]]
_MEMORIES = [memory for memory in range(32, 500, 4) if memory != FIRST_TARGET[1]]
_TOO_LITTLE = range(16, NEED // 2, 2)
_ENOUGH = [memory for memory in range(NEED // 2, 200, 2) if memory != FIRST_TARGET[1]]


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
    workload: str | None
    value: object = ""

    def __str__(self):
        return f"{self.kind} {self.workload or 'all'} {self.value}"


@dataclass(frozen=True)
class Schedule:
    seed: int
    roles: tuple[Role, ...]
    faults: list[Fault]
    acts: list[Act]

    def __str__(self):
        steps = sorted([*self.faults, *self.acts], key=lambda step: step.at)
        return "\n".join(f"  {step.at:4.1f} s  {step}" for step in steps)


def schedule_for(seed):
    dice, guests = random.Random(seed), GUESTS[seed % len(GUESTS)]
    acts = [*_targets(dice), *_churn(dice), *(act for role in guests for act in _guest_acts(dice, role))]
    # Any three seeds from the first on have all of them, and nine have each with each hand.
    extras = EXTRAS[(seed + (seed - 1) // len(HANDS)) % len(EXTRAS)]
    acts = [*acts, *_pause(dice, acts), *_extra_acts(dice, extras)]
    acts.sort(key=lambda act: act.at)
    kinds = [*HANDS[seed % len(HANDS)], dice.choice(FAULTS)]
    # Each begins around a new target, when podfit has work that can be spoilt.
    moments = [act.at for act in acts if act.kind == "set-target"]
    faults = [
        Fault(max(dice.choice(moments) - dice.uniform(0, 0.3), 0), kind, dice.uniform(0.5, 3), dice.getrandbits(32))
        for kind in kinds
    ]
    return Schedule(seed, (*REGULARS, *guests, *extras), sorted(faults), acts)


def _targets(dice):
    roles = [*REGULARS, *dice.choices(REGULARS, k=_EXTRA_TARGETS)]
    # No two are alike, so a pod's size tells which target it was given.
    targets = zip(dice.sample(_CPUS, len(roles)), dice.sample(_MEMORIES, len(roles)), strict=True)
    for role, target in zip(roles, targets, strict=True):
        yield Act(dice.uniform(0, SECONDS), "set-target", role.name, target)


def _churn(dice):
    names = [*(role.name for role in REGULARS), *BYSTANDERS]
    for _ in range(_CHURNS):
        kind = dice.choice(["delete-pod", "delete-pod", "touch-pod"])
        yield Act(dice.uniform(0, SECONDS), kind, dice.choice(names), dice.randrange(12))
    # Only where no budget depends on the number of replicas.
    yield Act(dice.uniform(0, SECONDS), "scale", dice.choice(["web", "standard"]), dice.randint(2, 5))
    yield Act(dice.uniform(0, SECONDS), "delete-spd", "web")


def _guest_acts(dice, role):
    first = dice.uniform(0, SECONDS / 2)
    if role.grows:
        # One raise or two are needed.
        yield Act(first, "need", role.name, dice.randint(130, 320))
    else:
        too_little, enough = dice.sample(_TOO_LITTLE, 3), dice.sample(_ENOUGH, 2)
        memories = [too_little.pop(), *dice.sample([*too_little, *enough], dice.randint(0, 2))]
        if dice.random() < 0.3:
            dice.shuffle(memories)
        times = [first, *sorted(dice.uniform(first, SECONDS) for _ in memories[1:])]
        for at, cpu, memory in zip(times, dice.sample(_CPUS, len(memories)), memories, strict=True):
            yield Act(at, "set-target", role.name, (cpu, memory))
    later = dice.uniform(first + 0.3, SECONDS)
    if role.edited == "pod":
        yield Act(later, "raise-pod", role.name, (dice.randrange(491, 500, 2), dice.randrange(301, 400, 2)))
    elif role.edited == "template":
        yield Act(later, "raise-template", role.name, (dice.randrange(121, 400, 2), dice.randrange(81, 200, 2)))
    elif not role.evicts:
        yield Act(later, "scale", role.name, role.replicas + 1)
    if role.has_need and not role.edited and dice.random() < 0.5:
        yield Act(dice.uniform(first, SECONDS), "delete-killed-pod", role.name)


def _extra_acts(dice, roles):
    # Workloads that share a budget want it at the same moment.
    first = dice.uniform(0, SECONDS / 2)
    for role in roles:
        # Under the template's size, and within the largest step of a generated VPA.
        cpu, memory, later = (
            dice.randrange(52, CPU_NEED - 8, 2),
            dice.randrange(34, 56, 2),
            dice.uniform(first, SECONDS),
        )
        match role.plot:
            case "leak":
                # CPU grows, because a pod that is down from a kill is not cut.
                yield Act(first, "set-target", role.name, (2 * cpu, FIRST_TARGET[1]))
                yield Act(first, "leak", role.name)
            case "crash":
                # Memory grows, so only CPU can take the blame.
                yield Act(first, "set-target", role.name, (cpu, 2 * memory))
            case "delete-vpa":
                yield Act(first, "need", role.name, dice.randint(130, 220))
                yield Act(later, "delete-vpa", role.name)
                yield Act(later, "set-target", role.name, (2 * cpu + 10, memory))
            case _:
                yield Act(first, "set-target", role.name, (cpu, memory))
                if role.plot:
                    yield Act(later, role.plot, role.name)


def _pause(dice, acts):
    """It begins around a new target, and outlasts what may be in flight."""
    target = dice.choice([act for act in acts if act.kind == "set-target"])
    start, workload = max(target.at + dice.uniform(-1, 0.5), 0), dice.choice([target.workload] * 2 + [None])
    yield Act(start, "pause", workload)
    yield Act(start + dice.uniform(3, 5), "resume", workload)
