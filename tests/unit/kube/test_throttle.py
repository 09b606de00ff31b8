import pytest

from podfit.kube.throttle import Throttle, urgency


def test_requests_past_the_burst_wait_their_turn():
    throttle = Throttle(10, 2)
    assert [throttle.reserve(100) for _ in range(4)] == pytest.approx([0, 0, 0.1, 0.2])


def test_urgent_requests_queue_only_behind_each_other_and_the_rest_pay_for_them():
    throttle = Throttle(10, 2)
    for _ in range(12):
        throttle.reserve(100)
    with urgency(True):
        assert [throttle.reserve(100) for _ in range(3)] == pytest.approx([0, 0, 0.1])
    assert throttle.reserve(100) == pytest.approx(1.4)
