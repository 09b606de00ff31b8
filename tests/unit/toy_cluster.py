"""One StatefulSet and its Katalyst VPA in memory, for running the planner pass after pass on a chosen clock."""

import copy
import json

from podfit.api import annotations as keys
from podfit.api.kinds import STATEFUL_SET
from podfit.api.records.reading import read_state
from podfit.api.times import format_time
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action
from podfit.rules.planner import plan
from tests.harness import objects
from tests.unit.standard_cases import state_after

START = 1_800_000_000


class ToyCluster:
    def __init__(self, replicas=4, annotations=None, options=None, **container):
        self.now = START
        self.options = options or Options()
        self.state = ClusterState()
        workload = objects.workload(STATEFUL_SET, replicas=replicas)
        workload["metadata"]["uid"] = "web"
        self.state.workloads[STATEFUL_SET].add(workload)
        self.vpa = objects.katalyst_vpa("web", workload)
        self.vpa["metadata"] |= {"uid": "vpa", "annotations": dict(annotations or {})}
        self.pods = {}
        for index in range(replicas):
            pod = objects.pod(f"web-{index}", labels={"app": "web"}, owner=workload, **container)
            pod["metadata"] |= {
                "uid": f"uid-{index}",
                "creationTimestamp": format_time(START - 86400),
                "annotations": {},
            }
            status = {"name": "app", "state": {"running": {}}, "restartCount": 0}
            pod["status"] = {"phase": "Running", "containerStatuses": [status]}
            self.pods[f"web-{index}"] = copy.deepcopy(pod)
            self.set_ready(f"web-{index}", True)
        self.kubelet()
        self.notices = []

    def target(self, **sides):
        self.vpa["status"] = {"containerResources": [objects.katalyst_target(**sides)]}

    def plan(self):
        for pod in self.pods.values():
            self.state.pods.add(pod)
        self.vpa["metadata"]["resourceVersion"] = str(self.now)
        vpa = self.state.vpas[Flavor.KATALYST].add(self.vpa)
        return plan(*gather(vpa, self.state, self.options, self.now), self.options, self.now)

    def sync(self, *, after=0, kubelet=True, lose_resizes=False):
        """One pass. Returns the names of the pods that it resized."""
        self.now += after
        decided = self.plan()
        self.notices += [notice.reason for notice in decided.notices]
        self.vpa["metadata"]["annotations"] |= state_after(decided, self.vpa)
        for step in decided.steps:
            self.pods[step.pod]["metadata"]["annotations"] |= step.annotations or {}
            for change in step.containers if not lose_resizes else ():
                for side, values in change.size.to_resources().items():
                    self.resources(step.pod).setdefault(side, {}).update(values)
        if kubelet:
            self.kubelet()
        return [step.pod for step in decided.steps if step.action is not Action.NOTE]

    def kubelet(self):
        for name in self.pods:
            self.status(name)["resources"] = copy.deepcopy(self.resources(name))

    def resources(self, name):
        return self.pods[name]["spec"]["containers"][0]["resources"]

    def status(self, name):
        return self.pods[name]["status"]["containerStatuses"][0]

    def values(self, side, resource):
        return [self.resources(name)[side][resource] for name in self.pods]

    def reasons(self):
        return [str(verdict.reason) for verdict in self.plan().verdicts]

    @property
    def remembered(self):
        return json.loads(self.vpa["metadata"]["annotations"].get(keys.STATE, "{}"))

    def change_state(self, change):
        """As `podfit undo` and `podfit sync --force` do."""
        annotations = self.vpa["metadata"]["annotations"]
        annotations[keys.STATE] = change(read_state(annotations.get(keys.STATE, "{}"))).encode()

    def force(self):
        self.change_state(lambda state: state.forced(self.now))

    def kill(self, name, reason="OOMKilled"):
        self.now += 1
        self.status(name)["restartCount"] += 1
        self.status(name)["lastState"] = {"terminated": {"reason": reason, "finishedAt": format_time(self.now)}}

    def set_ready(self, name, ready):
        self.set_condition(name, type="Ready", status=str(ready))

    def set_condition(self, name, **condition):
        status = self.pods[name]["status"]
        others = [each for each in status.get("conditions", []) if each["type"] != condition["type"]]
        status["conditions"] = [*others, {"status": "True", "lastTransitionTime": format_time(self.now), **condition}]
