"""One check for each promise, and one that podfit comes to rest. None of them calls a rule of podfit's."""

from tests.promises.checks.base import Broken
from tests.promises.checks.blame import Blame
from tests.promises.checks.floors import FloorsHold
from tests.promises.checks.growth import BoundedGrowth
from tests.promises.checks.honesty import Honesty
from tests.promises.checks.leaving import SafeLeaving
from tests.promises.checks.limits import Limits
from tests.promises.checks.losses import NothingIsLost
from tests.promises.checks.obstacles import Obstacles
from tests.promises.checks.oom_kills import OomKills
from tests.promises.checks.pacing import Pacing
from tests.promises.checks.people import PeopleWin
from tests.promises.checks.reporting import Reporting
from tests.promises.checks.settling import Settling
from tests.promises.checks.template import TemplateIsAWayBack
from tests.promises.checks.wanted import OnlyWanted
from tests.promises.checks.way_back import WayBack

PROMISES = (WayBack, Blame, OomKills, FloorsHold, OnlyWanted, PeopleWin, Obstacles, Reporting, Honesty, Pacing)
PROMISES += (Limits, TemplateIsAWayBack, NothingIsLost, BoundedGrowth, SafeLeaving)
CHECKS = (*PROMISES, Settling)

__all__ = ["CHECKS", "PROMISES", "Broken"]
