"""The timing of a crash loop, on a clock that the test moves."""

from itertools import pairwise

import pytest

from sandbox.node.faults import Faults
from sandbox.node.kubelet import NODE_NAME, next_step
from sandbox.node.room import Room
from tests.harness import container_status, objects

ROOM = Room({"cpu": 10**6, "memory": 2**40}, {})


def kills(count, raise_after=None):
    """The time and the restart count of each kill of a pod that never has enough memory."""
    pod = objects.pod("solo") | {"status": {"phase": "Pending"}}
    pod["metadata"]["uid"], pod["spec"]["nodeName"] = "1", NODE_NAME
    now, allocation, seen = 0.0, None, {}
    while len(seen) < count:
        step = next_step(pod, allocation, room=ROOM, faults=Faults(memory_need="1Gi"), minor_version=34, now=now)
        allocation, pod["status"] = step.allocation, step.status or pod["status"]
        status = container_status(pod)
        if status["state"].get("waiting", {}).get("reason") == "CrashLoopBackOff":
            seen.setdefault(status["restartCount"], now)
        if not step.status and len(seen) == raise_after:
            app = pod["spec"]["containers"][0]
            app["resources"] = app["resources"] | {"limits": {"memory": "512Mi"}}
            raise_after = None
        elif not step.status:
            now += step.again_in + 1e-6
    return seen


def gaps(seen):
    return pytest.approx([later - earlier for earlier, later in pairwise(seen.values())], abs=0.01)


def test_the_back_off_doubles_up_to_a_limit_and_only_starts_are_counted():
    seen = kills(8)
    assert list(seen) == list(range(8))
    assert gaps(seen) == [1.1, 2.2, 4.4, 8.8, 17.6, 30, 30]


def test_a_new_size_ends_a_long_back_off():
    assert gaps(kills(6, raise_after=4)) == [1.1, 2.2, 4.4, 1.1, 1.1]
