"""A cluster's state from the names of workloads and their pods."""

import uuid

from podfit.api.kinds import BUILT_IN_WORKLOADS, POD
from podfit.cache.cluster import ClusterState
from tests.harness import objects


def uid_of(pod):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, pod))


def state_with(*workloads, **resources):
    """Each is a kind's name, a name and its running pods' names, in the namespace `shop`."""
    state = ClusterState()
    for kind_name, name, pods in workloads:
        kind = next(each for each in BUILT_IN_WORKLOADS if each.name == kind_name)
        workload = objects.workload(kind, name, **resources)
        workload["metadata"] |= {"namespace": "shop", "uid": f"{kind_name}/{name}"}
        if kind_name == "CronJob":
            workload["spec"] = {"jobTemplate": {"spec": workload["spec"]}}
        state.store(kind).add(workload)
        for pod_name in pods:
            pod = objects.pod(pod_name, labels={"app": name}, owner=workload, **resources)
            pod["metadata"] |= {
                "namespace": "shop",
                "uid": uid_of(pod_name),
                "creationTimestamp": "2020-01-01T00:00:00Z",
            }
            running = {"name": "app", "ready": True, "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}
            state.store(POD).add(pod | {"status": {"phase": "Running", "containerStatuses": [running]}})
    return state
