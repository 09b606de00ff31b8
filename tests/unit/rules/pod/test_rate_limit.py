"""Namespaces take turns at the cluster-wide limits."""

import heapq
from collections import Counter

import pytest

from podfit.rules.pod.rate_limit import Rate, appointment, take_in_turn

DEFAULT = Rate(0.5, 10)


def evict(vpas, rate=DEFAULT, workers=1):
    """Each VPA is (when it begins, its namespace, its pods). Gives the evictions and how many passes."""
    queue = [(at, index, *rest) for index, (at, *rest) in enumerate(vpas)]
    heapq.heapify(queue)
    full_at, waiting, made, evicted, passes = 0, {}, [[] for _ in range(workers)], [], 0
    while queue:
        now, index, namespace, pods = heapq.heappop(queue)
        passes += 1
        while pods:
            grant = take_in_turn(rate, full_at, waiting, namespace, 1, now)
            full_at, waiting = grant.full_at, grant.queue
            if not grant.tokens:
                own = made[index % workers]
                own[:] = [each for each in own if each.at > now]
                own.append(appointment(rate, grant, own, namespace, pods, now))
                heapq.heappush(queue, (max(own[-1].at, now + 0.25) + 0.05, index, namespace, pods))
                break
            pods -= 1
            evicted.append((now, namespace))
    return evicted, passes


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("burst", [1, 10])
@pytest.mark.parametrize("large", [[(0, "large", 100)], [(0, "large", 1)] * 100, [(0, "large", 10)] * 10])
def test_a_pod_does_not_wait_behind_another_namespaces_hundred(large, burst, workers):
    evicted, _ = evict([*large, (11, "small", 1)], Rate(0.5, burst), workers)
    since = [namespace for at, namespace in evicted if at >= 11]
    assert since.index("small") <= 1
    assert len(evicted) == 101 and evicted[-1][0] < 1.15 * (101 - burst) / 0.5 + 10, "few tokens go to waste"
    for first, (start, _) in enumerate(evicted):
        assert all(n + 1 <= burst + 0.5 * (at - start) + 1e-3 for n, (at, _) in enumerate(evicted[first:]))


def test_namespaces_get_equal_shares_however_many_vpas_they_have():
    evicted, _ = evict([*[(0, "many", 1)] * 100, (0, "one", 100), *[(0, "few", 20)] * 5])
    shares = Counter(namespace for _, namespace in evicted[10:130])
    assert len(shares) == 3 and max(shares.values()) - min(shares.values()) <= 6, shares


def test_hundreds_of_vpas_do_not_all_try_for_each_token():
    evicted, passes = evict([(0, f"team-{n % 30}", 1) for n in range(900)])
    assert passes < 4 * 900 and evicted[-1][0] < 1.1 * 900 / 0.5


def test_a_namespace_that_does_not_come_back_loses_its_place():
    rate, waiting = Rate(0.5, 1), {"gone": 110}
    assert [take_in_turn(rate, 0, waiting, "shop", 1, now).tokens for now in (109, 110)] == [0, 1]


def test_a_token_can_be_given_back_whoever_waits():
    assert take_in_turn(DEFAULT, 120, {"shop": 200}, "", -1, 100) == (-1, 118, 0, {"shop": 200})
