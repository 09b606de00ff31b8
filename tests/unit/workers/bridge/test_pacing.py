from collections import Counter

import pytest

from activities.key import Key
from workers.bridge.controller import QUOTA_ROOM, SyncRequest
from workers.bridge.pacing import FlapGuard, Pacing


def request(intent="a", work=("pods:resize",), pods=("p1", "p2"), **fields):
    return SyncRequest(cause="", intent=intent, work=frozenset(work), pods=frozenset(pods), **fields)


def test_the_same_need_is_repeated_at_growing_intervals_whatever_its_pods():
    pacing, times = Pacing(since=0), []
    for churned in range(9):
        each = request(pods=[f"p{churned}"])
        times.append(pacing.send_at(each))
        pacing.sent(each, times[-1])
    assert times == [0, 5, 15, 35, 75, 155, 315, 635, 1275]


def test_a_key_in_a_burst_gets_longer_before_its_first_repeat():
    pacing = Pacing(since=0)
    pacing.sent(request(), 0, others=500)
    assert pacing.send_at(request()) == 55


def test_news_goes_at_once():
    pacing = Pacing(since=0)
    pacing.sent(request(), 0)
    assert pacing.send_at(request(intent="b")) == pacing.send_at(request(work=["pods:evict"])) == 0
    assert pacing.send_at(request(work=[])) == 5


def test_a_target_that_comes_back_is_new():
    pacing = Pacing(since=0)
    for intent in "ab":
        pacing.sent(request(intent), 0)
    assert pacing.send_at(request("a")) == 0


def test_progress_postpones_and_completion_makes_the_next_pods_news():
    pacing = Pacing(since=0)
    pacing.sent(request(), 0)
    pacing.progressed("p1", 4)
    assert pacing.send_at(request(pods=["p2"])) == 9
    pacing.progressed("p2", 6)
    assert pacing.send_at(request(pods=["p3"])) == 0


def test_long_workflow_ids_are_shortened_and_stay_distinct():
    ids = {Key("kvpa", "n" * 63, "x" * 252 + last).workflow_id("prod") for last in "ab"}
    assert [len(each) for each in ids] == [255, 255]
    assert Key("cnc", "", "node-1").workflow_id("prod") == "prod/cnc/node-1"


def test_a_reading_is_asked_for_once_in_each_round():
    first, second = (SyncRequest(cause="", work=frozenset({f"reading:{each}"}), once=True) for each in (1, 2))
    pacing = Pacing(since=0)
    pacing.sent(first, 0)
    assert (pacing.send_at(first), pacing.send_at(second)) == (float("inf"), 0)


def test_a_week_of_being_blocked_costs_under_100_actions_a_day():
    """A repeat is a signal, two tasks of local steps, a batch and a timer."""
    pacing, days = Pacing(since=0), Counter()
    while (now := pacing.send_at(request())) < 7 * 86400:
        pacing.sent(request(), now)
        days[now // 86400] += 5
    assert max(days.values()) <= 100 and days[6] == 40


def test_a_run_that_stays_busy_is_asked_after_every_five_minutes():
    pacing, now = Pacing(since=0), 0
    for _ in range(50):
        before, now = now, pacing.send_at(request())
        pacing.sent(request(), now)
        pacing.was_busy(now)
    assert now - before == 300
    pacing.sent(request(), now)
    assert pacing.send_at(request()) - now < 700


def test_room_in_a_quota_is_new_each_time_that_it_comes():
    pacing, full, roomy = Pacing(since=0), request(), request(work=["pods:resize", QUOTA_ROOM])
    pacing.sent(full, 0)
    for now in (100, 200):
        pacing.saw(full)
        assert not pacing.is_new(full) and pacing.is_new(roomy)
        pacing.sent(roomy, now)
        pacing.saw(roomy)
        assert not pacing.is_new(roomy)


def signalled_at(rewritten_at, until=120):
    rewrites, pending, sent = FlapGuard(), False, []
    for now in (tick / 10 for tick in range(10_000, 10_000 + until * 10)):
        if round(now - 1000, 1) in rewritten_at:
            rewrites.count(now)
            pending = True
        each = request(flapping=rewrites.is_flapping(now))
        if pending and now >= rewrites.send_at(each):
            rewrites.sent(each, now)
            pending, sent = False, [*sent, round(now - 1000, 1)]
    return sent


@pytest.mark.parametrize("times", [[0, 0.1, 0.2, 0.3, 0.4], list(range(0, 100, 5))])
def test_a_few_quick_rewrites_or_steady_slow_ones_go_at_once(times):
    assert signalled_at(set(times)) == times


def test_a_flapping_target_is_signalled_three_times_a_minute_and_soon_after_it_stops():
    sent = signalled_at({tick / 10 for tick in range(700)})
    assert sent == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 20.5, 40.5, 60.5, 74.9]


def test_a_rescue_does_not_wait_for_a_flapping_target():
    rewrites = FlapGuard()
    for _ in range(10):
        rewrites.count(1000)
    rewrites.sent(request(flapping=True), 1000)
    assert rewrites.send_at(request(flapping=True)) > 1000
    assert rewrites.send_at(request(flapping=True, urgent=True)) == 0
