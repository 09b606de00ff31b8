"""When the node deletes a pod that is terminating."""

import pytest

from sandbox.node.faults import Faults
from sandbox.node.kubelet import NODE_NAME, next_step
from sandbox.node.room import Room
from tests.harness import objects


@pytest.mark.parametrize(
    ("grace", "finalizers", "action"),
    [
        (30, [], "delete"),
        (30, ["example.com/hold"], "delete"),
        (0, ["example.com/hold"], None),
        pytest.param(0, [], "delete", id="the API server died halfway through the delete"),
    ],
)
def test_only_a_finalizer_keeps_a_terminating_pod(grace, finalizers, action):
    pod = objects.pod("solo") | {"status": {"phase": "Running"}}
    pod["spec"]["nodeName"] = NODE_NAME
    pod["metadata"] |= {
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "deletionGracePeriodSeconds": grace,
        "finalizers": finalizers,
    }
    room = Room({"cpu": 10**6, "memory": 2**40}, {})
    step = next_step(pod, None, room=room, faults=Faults(), minor_version=34, now=0)
    assert step.action == action
