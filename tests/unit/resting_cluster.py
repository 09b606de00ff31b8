"""One StatefulSet and its VPA in memory, whose pods go through their lives one event at a time."""

from podfit.api import annotations as keys
from podfit.api.kinds import STATEFUL_SET
from podfit.api.pod import summarize_pod
from podfit.api.times import format_time
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import conditions_for, status_patch
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.planner import plan
from podfit.rules.pod.calm import calm_after
from tests.harness import objects
from tests.unit.standard_cases import state_after
from tests.unit.toy_cluster import START
from workers.bridge.vpa_need import need_of


class RestingCluster:
    def __init__(self, *, standard=True, mode="InPlace", cpu="100m", replicas=3, cpus=None, annotations=None):
        """`cpu` is the target, and `cpus` what the pods request."""
        self.now, self.options, self.state, self.pods = START - 3600, Options(), ClusterState(), {}
        self.flavor = Flavor.STANDARD if standard else Flavor.KATALYST
        self.workload = objects.workload(STATEFUL_SET, annotations={} if standard else {keys.VPA_NAME: "web"})
        self.workload["metadata"]["uid"] = "web"
        self.state.workloads[STATEFUL_SET].add(self.workload)
        if standard:
            self.vpa = objects.standard_vpa("web", self.workload, mode=mode)
            advice = [objects.recommendation({"cpu": cpu}, lower={"cpu": "90m"}, upper={"cpu": "140m"})] if cpu else []
            if cpu in ("20m", "500m"):
                advice = [objects.recommendation({"cpu": cpu})]
            self.vpa["status"] = {"recommendation": {"containerRecommendations": advice}}
        else:
            self.vpa = objects.katalyst_vpa("web", self.workload)
            self.vpa["status"] = {"containerResources": [objects.katalyst_target(requests={"cpu": cpu})]}
        self.vpa["metadata"] |= {"uid": "vpa", "annotations": dict(annotations or {})}
        self._store_vpa()
        for index, request in enumerate(cpus or ["100m"] * replicas):
            for event in (("create", request), ("schedule",), ("start",), ("ready", True)):
                self.change(f"web-{index}", *event)
        self.now = START

    def plan(self):
        self._inputs = gather(self._summary, self.state, self.options, self.now)
        return plan(*self._inputs, self.options, self.now)

    def need(self, decided):
        return need_of(*self._inputs, decided, self.state, self.options, self.now, dry_run=False)

    def settle(self):
        """Writes what passes would write to the VPA, but changes no pod. None if that brings no rest."""
        for _ in range(4):
            decided = self.plan()
            context, pods = self._inputs
            if decided.steps or not self.need(decided):
                return calm_after(decided, context, pods.pods, self.options)
            self.vpa["metadata"]["annotations"] |= state_after(decided, self.vpa)
            if self.flavor is Flavor.KATALYST:
                conditions = conditions_for(context, decided, self.options)
                self.vpa["status"] |= status_patch(
                    context, conditions, resource_lists(context.vpa, pods.pods), self.now
                )
            self._store_vpa()
        return None

    def change(self, name, event, *arguments):
        """Returns the pod's summaries from before and after."""
        if event == "create":
            self.pods[name] = self._new_pod(name, *arguments)
        elif event == "remove":
            del self.pods[name]
        else:
            getattr(self, f"_{event}")(self.pods[name], *arguments)
        new = summarize_pod(self.pods[name]) if name in self.pods else None
        return self.state.pods.put(("", name), new), new

    def _store_vpa(self):
        self._summary = self.state.vpas[self.flavor].add(self.vpa)

    def _new_pod(self, name, cpu="100m", record=None):
        pod = objects.pod(name, labels={"app": "web"}, owner=self.workload)
        pod["metadata"] |= {"uid": f"{name}-{self.now}", "creationTimestamp": format_time(self.now)}
        pod["metadata"]["annotations"] = {keys.LAST_CHANGE: record} if record else {}
        self._resize(pod, cpu)
        return pod | {"status": {"phase": "Pending"}}

    def _resize(self, pod, cpu):
        requests = objects.DEFAULT_REQUESTS | {"cpu": cpu}
        pod["spec"]["containers"][0]["resources"] = objects.resources(requests, objects.DEFAULT_LIMITS)

    def _relabel(self, pod):
        pod["metadata"]["labels"] = {"app": "other"}

    def _schedule(self, pod):
        pod["spec"]["nodeName"] = "node"

    def _start(self, pod):
        status = {"name": "app", "restartCount": 0, "resources": pod["spec"]["containers"][0]["resources"]}
        statuses = [status | {"state": {"running": {}}}]
        pod["status"] = {"phase": "Running", "startTime": format_time(self.now), "containerStatuses": statuses}
        self._ready(pod, False)

    def _ready(self, pod, ready, ago=0):
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": format_time(self.now - ago)}
        pod["status"]["conditions"] = [condition]

    def _restart(self, pod, reason="Error"):
        status = pod["status"]["containerStatuses"][0]
        run = {"reason": reason, "startedAt": format_time(self.now - 5), "finishedAt": format_time(self.now)}
        status |= {"restartCount": status["restartCount"] + 1, "lastState": {"terminated": run}}

    def _back_off(self, pod):
        pod["status"]["containerStatuses"][0]["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}

    def _terminate(self, pod):
        pod["metadata"]["deletionTimestamp"] = format_time(self.now)

    def _stop(self, pod):
        pod["status"]["phase"] = "Failed"
