"""Which statuses mean that a workload is replacing its own pods."""

import pytest

from podfit.api.kinds import DAEMON_SET, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, Kind
from podfit.api.workload import summarize_workload
from tests.harness import objects

ROLLOUT = Kind("argoproj.io", "v1alpha1", "rollouts", "Rollout")
NOON = "2026-01-01T12:00:00Z"
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}}


def ordered(current, updated, revision="b"):
    return {"currentRevision": "a", "updateRevision": revision, "currentReplicas": current, "updatedReplicas": updated}


def daemons(desired, current, updated):
    return {"desiredNumberScheduled": desired, "currentNumberScheduled": current, "updatedNumberScheduled": updated}


CASES = {
    "deployment: new": (DEPLOYMENT, {}, {}, False),
    "deployment: at rest": (DEPLOYMENT, {}, {"replicas": 4, "updatedReplicas": 4}, False),
    "deployment: scaling up, or after an eviction": (DEPLOYMENT, {}, {"replicas": 3, "updatedReplicas": 3}, False),
    "deployment: scaling down": (DEPLOYMENT, {}, {"replicas": 6, "updatedReplicas": 6}, False),
    "deployment: just begun": (DEPLOYMENT, {}, {"replicas": 4}, True),
    "deployment: one old pod left": (DEPLOYMENT, {}, {"replicas": 5, "updatedReplicas": 4}, True),
    "deployment: paused halfway": (DEPLOYMENT, {"paused": True}, {"replicas": 5, "updatedReplicas": 2}, True),
    "deployment: paused at rest": (DEPLOYMENT, {"paused": True}, {"replicas": 4, "updatedReplicas": 4}, False),
    "deployment: edited in a pause": (DEPLOYMENT, {"paused": True}, {"replicas": 4}, False),
    "stateful set: new": (STATEFUL_SET, {}, {}, False),
    "stateful set: scaling up, or after an eviction": (STATEFUL_SET, {}, ordered(3, 3, "a"), False),
    "stateful set: halfway": (STATEFUL_SET, {}, ordered(2, 2), True),
    "stateful set: the last pod is not ready": (STATEFUL_SET, {}, ordered(0, 4), False),
    "stateful set: on delete": (STATEFUL_SET, ON_DELETE, ordered(2, 2), False),
    "stateful set: above its partition": (STATEFUL_SET, PARTITION, ordered(3, 1), True),
    "stateful set: at its partition": (STATEFUL_SET, PARTITION, ordered(2, 2), False),
    "stateful set: an eviction at its partition": (STATEFUL_SET, PARTITION, ordered(2, 1), False),
    "stateful set: scaling down to its partition": (STATEFUL_SET, PARTITION | {"replicas": 2}, ordered(4, 0), False),
    "daemon set: halfway": (DAEMON_SET, {}, daemons(4, 4, 2), True),
    "daemon set: a new node, or after an eviction": (DAEMON_SET, {}, daemons(4, 3, 3), False),
    "daemon set: on delete": (DAEMON_SET, ON_DELETE, daemons(4, 4, 2), False),
    "rollout: new": (ROLLOUT, {}, {"currentPodHash": "a"}, False),
    "rollout: at rest": (ROLLOUT, {}, {"stableRS": "a", "currentPodHash": "a"}, False),
    "rollout: not promoted": (ROLLOUT, {}, {"stableRS": "a", "currentPodHash": "b"}, True),
    "rollout: aborted": (ROLLOUT, {}, {"stableRS": "a", "currentPodHash": "b", "abort": True}, False),
    "rollout: restarting": (ROLLOUT, {"restartAt": NOON}, {"restartedAt": "2026-01-01T09:00:00Z"}, True),
    "rollout: restarted": (ROLLOUT, {"restartAt": NOON}, {"restartedAt": NOON}, False),
    "replica set": (REPLICA_SET, {}, {"replicas": 4}, False),
    "a namesake": (Kind("example.com", "v1", "deployments", "Deployment"), {}, {"replicas": "4"}, False),
}


@pytest.mark.parametrize(("kind", "spec", "status", "rolling"), CASES.values(), ids=CASES)
def test_rolling_out(kind, spec, status, rolling):
    raw = objects.workload(kind, replicas=4, spec=spec) | {"status": status}
    assert summarize_workload(kind, raw).rolling_out is rolling
