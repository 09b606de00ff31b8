"""One seed: a workload and its VPA live through random steps, and then through calm."""

import traceback
from random import Random
from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.rules.model.gates import Gate
from podfit.rules.model.options import Options, ResizeMethod
from tests.promises.checks import CHECKS, Broken
from tests.promises.driver import Driver
from tests.promises.model import objects
from tests.promises.model.cluster import Cluster
from tests.promises.model.prometheus import GATE
from tests.promises.model.scenario import Scenario
from tests.promises.model.sizes import DAY, HOUR, START
from tests.promises.moves import Moves
from tests.promises.story import tell

STEPS = 25
FIRST_SEED = 5001
"""Earlier ones have no releases, leaks, peaks or rescues, so that those which tests name keep their stories."""
_MOST_PASSES_AT_ONCE = 12
_LINES_TOLD = 45


class Outcome(NamedTuple):
    seed: int
    scenario: Scenario
    steps: list
    """Those that were taken."""
    story: list
    passes: int
    check: str = ""
    """The one that failed, if any."""
    problem: str = ""

    def report(self, lines=_LINES_TOLD):
        heading = [f"Seed {self.seed} breaks {self.check}: {self.problem}", f"  {self.scenario}"]
        return "\n".join(
            [*heading, *tell(self.story, lines), f"Repeat it with: make promises ARGS='--seed {self.seed}'"]
        )


def live(seed, steps=range(STEPS), checks=CHECKS):
    """Each step has its own dice, so that leaving one out changes the others as little as can be."""
    scenario = Scenario.draw(dice := Random(seed))
    life, check, problem = _Life(scenario.put_in_production(dice) if seed >= FIRST_SEED else scenario, checks), "", ""
    taken = []
    try:
        life.wait(0)
        for step in steps:
            taken.append(step)
            life.wait(life.moves.make(Random(f"{seed}/{step}")))
        life.end()
    except Broken as broken:
        check, problem = broken.args
        life.cluster.tell("the check fails")
    except Exception:
        check, problem = "the run", traceback.format_exc()
    return Outcome(seed, life.cluster.scenario, taken, life.cluster.story, life.driver.passes, check, problem)


def shorten(outcome, checks=CHECKS):
    """The same failure without the steps that it does not need."""
    steps = outcome.steps
    for width in (6, 2, 1):
        for first in reversed(range(0, len(steps), width)):
            fewer = steps[:first] + steps[first + width :]
            if (shorter := live(outcome.seed, fewer, checks)).check == outcome.check:
                steps, outcome = fewer, shorter
    return outcome


class _Life:
    def __init__(self, scenario, checks):
        method = ResizeMethod.ANNOTATION if scenario.by_annotation else ResizeMethod.SUBRESOURCE
        options = Options(resize_method=method, watches_throttling=bool(scenario.prometheus), gates=(Gate(GATE, ""),))
        self.cluster = cluster = Cluster(scenario, options)
        self.driver = Driver(cluster)
        self.moves = Moves(cluster, self.driver)
        # The pods are a day older than their VPA.
        cluster.tick(self.driver.admit)
        cluster.now = cluster.next_event()
        cluster.tick(self.driver.admit)
        cluster.now = START
        if scenario.generated:
            cluster.controller.mark("labels", {keys.MODE: "apply"})
        else:
            cluster.create_vpa(objects.vpa(scenario, START))
        cluster.ledger.checks = [check(cluster, self.driver) for check in checks]

    def wait(self, seconds):
        cluster, driver = self.cluster, self.driver
        cluster.tick(driver.admit)
        end, passes = cluster.now + (seconds or 0), 0
        while seconds is not None:
            if driver.next_look <= cluster.now:
                if (passes := passes + 1) > _MOST_PASSES_AT_ONCE:
                    raise Broken("settling", "podfit makes pass after pass, though no time goes by")
                driver.sync()
            elif cluster.now == end:
                return
            else:
                cluster.now, passes = min(cluster.next_event(), driver.next_look, end), 0
            cluster.tick(driver.admit)

    def end(self):
        self.moves.calm_down()
        # Long enough for each hold to end, and for a young pod to be worth changing.
        self.wait(2 * DAY)
        writes = self.driver.server.writes
        self.wait(3 * HOUR)
        for check in self.cluster.ledger.checks:
            check.after_calm(self.driver.server.writes - writes)
