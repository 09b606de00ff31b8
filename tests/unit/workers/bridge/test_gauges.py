"""The cap on the series that name a VPA."""

from activities.key import Key
from podfit.rules.model.plan import Count
from podfit.rules.model.reasons import Reason
from workers.bridge.gauges import PodGauges


def test_the_cap_drops_settled_pods_first_and_leaves_the_totals_whole():
    tallies = {Key("kvpa", "shop", name): {Reason.ON_TARGET: Count(2)} for name in "abz"}
    tallies[Key("kvpa", "shop", "z")][Reason.INFEASIBLE] = Count(1)

    gauges = {
        family.name: {tuple(sample.labels.values()): sample.value for sample in family.samples}
        for family in PodGauges([tallies], most_series=2).collect()
    }

    assert gauges == {
        "podfit_pods": {("kvpa", "OnTarget"): 6, ("kvpa", "Infeasible"): 1},
        "podfit_vpas": {("kvpa", "OnTarget"): 3, ("kvpa", "Infeasible"): 1},
        "podfit_vpa_pods": {("kvpa", "shop", "z", "Infeasible"): 1, ("kvpa", "shop", "a", "OnTarget"): 2},
        "podfit_vpa_pods_omitted": {(): 2},
    }
