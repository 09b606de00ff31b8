"""The cluster in memory under `podfit.dev/mode=apply`, and what befalls its pods."""

import json

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.records.reading import read_state
from podfit.api.times import format_time
from tests.unit.standard_cases import World, resources_of

NAME = "podfit-deployment-web"
BRAKES = {keys.STAGES: "1,25%,100%", keys.MAX_STEP: "50%"}


class Labelled(World):
    """With `generated=False` it has a VPA that a person wrote."""

    def __init__(self, replicas, target, *, generated=True, peak=None, vpa=None, **template):
        super().__init__(replicas, **template)
        annotations = {keys.GENERATED: "apply", **BRAKES} if generated else {}
        self.vpa("InPlace", target, name=NAME, annotations=annotations, **(vpa or {}))
        if peak:
            self.annotate_vpa({keys.KNOWN_PEAKS: json.dumps({"app": peak})})

    def plan(self, name=None, readings=None, **options):
        return super().plan(NAME, readings, **options)

    def prove(self, **options):
        """Through every step, stage and watch."""
        for _ in range(40):
            self.settle(**options)
            self.wait(601)
            if not (self.settle(**options) or self.remembered.trial):
                return self
        raise AssertionError("nothing is ever proven")

    @property
    def remembered(self):
        return read_state(self.raw_vpa["metadata"]["annotations"].get(keys.STATE, "{}"))

    def sizes(self):
        return [resources_of(self.pods[pod.name]) for pod in self.state.pods.values() if pod.live]

    def release(self, **changes):
        """Changes the template. No pod is replaced yet."""
        self.template = self.template | changes
        self.deployment["spec"]["template"]["spec"] = self.new_pod()["spec"]
        self.put(kinds.DEPLOYMENT, self.deployment)

    def replace(self, name, *, ready=True):
        self.state.pods.put(("shop", name), None)
        return self.run(self.admit(), ready=ready)["metadata"]["name"]

    def crash(self, name, after=30):
        self.wait(after)
        times = {"startedAt": format_time(self.now - after), "finishedAt": format_time(self.now)}
        status = self.pods[name]["status"]["containerStatuses"][0]
        status["lastState"] = {"terminated": {"reason": "Error", **times}}
        status["restartCount"] = status.get("restartCount", 0) + 1
        self.edit(name)

    def kill_while_under(self, name, need, **options):
        """Returns how many kills it took."""
        for kills in range(30):
            if self.state.pods.get("shop", name).sizes["app"].memory_limit >= need * 2**20:
                return kills
            self.wait(60)
            self.oom_kill(name, 50)
            self.settle(**options)
        return None
