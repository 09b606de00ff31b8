"""Promise 13: harm that was seen is never lost, and neither is a floor or a way back.

That no pod is given a size under such a floor is the fourth promise's check.
"""

from itertools import takewhile

from tests.promises.checks.base import Check
from tests.promises.model.sizes import Field, deciding, differing
from tests.promises.model.stored import floors_of, proven_size

_NUDGE = 1.1


class NothingIsLost(Check):
    name = "promise 13 (nothing is lost)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._vpa, self._state = None, {}
        """As podfit last left them."""
        self._was_restored = False

    def on_plan(self, plan):
        cluster = self.cluster
        if self._vpa not in (None, cluster.vpa["metadata"]["uid"]):
            self._expect_the_former_state()
        self._vpa, self._state = cluster.vpa["metadata"]["uid"], cluster.state
        self._was_restored = False

    def on_restored(self, named):
        self._was_restored = True

    def on_state(self, before):
        self._state, earlier = self.cluster.state, proven_size(before)
        for field, value in differing(earlier, proven_size(self._state)).items() if self.scenario.prometheus else ():
            restored = self.ledger.rescue == "restore" and value >= self.cluster.controller.templates[0][field]
            if field[1:] == ("cpu", "limits") and value < earlier.get(field, 0) and not restored:
                self._expect_a_good_reading(field, value)

    def at_rest(self, plan):
        if self.cluster.paused:
            return
        for kill in (each for each in self.ledger.standing_kills() if not (each.pod.live or each.own_target)):
            field = deciding(kill.container, "memory")
            for pod in self.cluster.live_pods if kill.memory < self.way_home(kill.pod, field) else ():
                if pod.asked[field] <= kill.memory and not self._cannot_change(pod, field):
                    what = f"{kill.pod.name} was OOM-killed with {field.show(kill.memory)} before it went"
                    self.fail(f"{what}, and {pod.name} is left with {field.show(pod.asked[field])}")
        for container in self.scenario.containers if self.scenario.prometheus else ():
            self._expect_a_rollback(Field(container, "cpu", "limits"))

    def _expect_the_former_state(self):
        cluster, former = self.cluster, self._state
        for floor in set(floors_of(former)) - set(floors_of(cluster.state)):
            if cluster.now < floor.until and self.ledger.forced_at <= former.get("forcedAt", 0):
                self.fail(f"the floor on {floor.field} at {floor.field.show(floor.too_little)} went with the VPA")
        if former.get("history") and not cluster.state.get("history"):
            self.fail("the history went with the VPA")
        if proven_size(former) and not proven_size(cluster.state) and not self._was_restored:
            self.fail("the way back went with the VPA")

    def _expect_a_good_reading(self, field, value):
        readings = (each for each in self.ledger.readings if each.container == field.container)
        # Taking back what a kubelet has refused is no cut.
        changes = (each for each in self.ledger.changes if not each.pod.was_refused)
        was_cut = any(each.after[field] == value < each.before[field] for each in changes)
        if was_cut and not any(min(each.limits) <= value * _NUDGE and not each.harmed for each in readings):
            self.fail(f"{field} of {field.show(value)} is stored as proven, and no reading ever showed it to be well")

    def _expect_a_rollback(self, field):
        """After two bad readings, however many failed between them."""
        oldest = max(self.ledger.forced_at, self.ledger.undone_until)
        readings = [each for each in self.ledger.readings[-40:] if each.container == field.container]
        readings = [each for each in readings if each.at > oldest]
        for pod in readings[-1].harmed if readings and readings[-1].at == self.cluster.now else ():
            bad = list(takewhile(lambda each, pod=pod: pod in each.harmed, reversed(readings)))
            since = [each.at for each in bad if each.at > pod.applied_at[field] and each.limits == bad[0].limits]
            lasted = since and since[0] - since[-1] >= 2 * self.watch / 5
            if lasted and pod.asked[field] == pod.running[field] and not self._cannot_change(pod, field):
                self.fail(f"{pod.name} was read as throttled {len(since)} times, and keeps its cut")

    def _cannot_change(self, pod, field):
        blocked = self.awaits_its_turn(pod, field.resource) or self.is_spared(pod, field.resource)
        own = pod.name in self.cluster.pod_targets
        return blocked or own or pod.was_refused or self.out_of_reach(pod, field.container)
