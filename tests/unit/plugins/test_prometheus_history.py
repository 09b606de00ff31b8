"""What the prometheus plugin makes of start-ups and of old usage."""

import numpy as np
import pytest

from podfit.plugins.prometheus import SETTLED_CPU, History

MI, STEP = 2**20, 300


def peaks(points, starting):
    """A start-up takes 2 cores and 500Mi."""
    history, starts = History(STEP, 0, points - 1), np.isin(range(points), starting)
    history.record("app", "cpu", 0, np.where(starts, 2, 0.1))
    history.record("app", "memory", 0, np.where(starts, 500, 100) * MI)
    history.record("app", SETTLED_CPU, 0, np.where(starts, np.nan, 0.1))
    return history.summary()[1].items[0].containers[0].to_json()["usage"]


@pytest.mark.parametrize(
    ("points", "starting", "cpu"), [(100, 25, "100m"), (100, 26, "2"), (7, 6, "100m"), (8, 7, "2"), (2, 2, "2")]
)
def test_the_percentile_leaves_start_ups_out_unless_there_is_little_else(points, starting, cpu):
    assert peaks(points, range(starting))["cpu_p95"] == cpu


@pytest.mark.parametrize(("last", "memory"), [(1, ["500Mi"]), (3, ["500Mi"]), (4, ["100Mi"]), (6, []), (60, [])])
def test_usage_counts_until_it_leaves_the_window(last, memory):
    history = History(STEP, 0, 2)
    history.record("app", "cpu", 0, np.ones(3))
    history.record("app", "memory", 0, np.array([100, 500, 100]) * MI)
    history.slide_to(last)
    assert [each.items[0].containers[0].to_json()["usage"]["memory"] for each in history.summary()[1:]] == memory
