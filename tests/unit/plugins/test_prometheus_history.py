"""What the prometheus plugin makes of start-ups."""

import pytest

from podfit.plugins.prometheus import SETTLED_CPU, START_UP_MEMORY_KEY, History

MI, STEP = 2**20, 300


def peaks(points, starting, known=0):
    """A start-up takes 2 cores and 500Mi."""
    history, steps = History(STEP, 0, points - 1), range(points)
    history.record("app", "cpu", ((at * STEP, 2 if at in starting else 0.1) for at in steps))
    history.record("app", "memory", ((at * STEP, (500 if at in starting else 100) * MI) for at in steps))
    history.record("app", SETTLED_CPU, ((at * STEP, 0.1) for at in steps if at not in starting))
    history.record("app", START_UP_MEMORY_KEY, ((at * STEP, 500 * MI) for at in starting))
    return history.summary({"app": known * MI})[1].items[0].containers[0].to_json()["usage"]


@pytest.mark.parametrize(
    ("points", "starting", "cpu"), [(100, 25, "100m"), (100, 26, "2"), (7, 6, "100m"), (8, 7, "2"), (2, 2, "2")]
)
def test_the_percentile_leaves_start_ups_out_unless_there_is_little_else(points, starting, cpu):
    assert peaks(points, range(starting))["cpu_p95"] == cpu


@pytest.mark.parametrize(
    ("starting", "known", "memory"),
    [([], 0, None), ([], 900, "900Mi"), ([0], 900, "900Mi"), ([0], 200, "500Mi"), ([80], 900, "500Mi")],
)
def test_a_start_ups_memory_is_kept_until_a_recent_one_displaces_it(starting, known, memory):
    assert peaks(100, starting, known).get(START_UP_MEMORY_KEY) == memory
