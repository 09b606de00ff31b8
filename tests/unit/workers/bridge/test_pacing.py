from activities.key import Key
from workers.bridge.controller import Need
from workers.bridge.pacing import Pacing


def need(intent="a", work=("pods:resize",), pods=("p1", "p2"), **fields):
    return Need(cause="", intent=intent, work=frozenset(work), pods=frozenset(pods), **fields)


def test_the_same_need_is_repeated_at_growing_intervals_whatever_its_pods():
    pacing, times = Pacing(since=0), []
    for churned in range(9):
        each = need(pods=[f"p{churned}"])
        times.append(pacing.send_at(each))
        pacing.sent(each, times[-1])
    assert times == [0, 5, 15, 35, 75, 155, 315, 635, 1275]


def test_a_key_in_a_burst_gets_longer_before_its_first_repeat():
    pacing = Pacing(since=0)
    pacing.sent(need(), 0, others=500)
    assert pacing.send_at(need()) == 55


def test_news_goes_at_once():
    pacing = Pacing(since=0)
    pacing.sent(need(), 0)
    assert pacing.send_at(need(intent="b")) == pacing.send_at(need(work=["pods:evict"])) == 0
    assert pacing.send_at(need(work=[])) == 5


def test_a_target_that_comes_back_is_news():
    pacing = Pacing(since=0)
    for intent in "ab":
        pacing.sent(need(intent), 0)
    assert pacing.send_at(need("a")) == 0


def test_progress_postpones_and_completion_makes_the_next_pods_news():
    pacing = Pacing(since=0)
    pacing.sent(need(), 0)
    pacing.progressed("p1", 4)
    assert pacing.send_at(need(pods=["p2"])) == 9
    pacing.progressed("p2", 6)
    assert pacing.send_at(need(pods=["p3"])) == 0


def test_long_workflow_ids_are_shortened_and_stay_distinct():
    ids = {Key("kvpa", "n" * 63, "x" * 252 + last).workflow_id("prod") for last in "ab"}
    assert [len(each) for each in ids] == [255, 255]
    assert Key("cnc", "", "node-1").workflow_id("prod") == "prod/cnc/node-1"


def test_a_reading_is_asked_for_once_in_each_round():
    first, second = (Need(cause="", work=frozenset({f"reading:{each}"}), once=True) for each in (1, 2))
    pacing = Pacing(since=0)
    pacing.sent(first, 0)
    assert (pacing.send_at(first), pacing.send_at(second)) == (float("inf"), 0)
