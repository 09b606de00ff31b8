"""Promise 14: a leak ends in a clear state and an alert, and one replica's does not multiply every request."""

from tests.promises.checks.base import Check
from tests.promises.checks.causes import ROUNDING
from tests.promises.model.sizes import HOUR, MI, deciding

_MEMORY = deciding("app", "memory")
_REQUEST = _MEMORY._replace(side="requests")


class BoundedGrowth(Check):
    name = "promise 14 (bounded growth)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._asked_for = {}
        """By field, the most that a target or a person has ever asked for."""

    def on_plan(self, plan):
        self._note_what_is_asked_for()

    def on_change(self, change):
        self._note_what_is_asked_for()
        for field, value in change.moved.items():
            if field.resource != "memory" or value <= max(change.before[field], self._asked_for[field] * ROUNDING):
                continue
            bounded = "requests" if self.scenario.standard and self.scenario.max_memory else "limits"
            # A raise that came while the container was down is repeated with one more mebibyte.
            if field.side == bounded and value > self.most_memory(field) + MI:
                self.fail(f"{change}, beyond the bound of {field.show(self.most_memory(field))}")
            if field == _REQUEST and value >= 2 * self._asked_for[field]:
                kills = (each for each in self.ledger.failures if each.reason == "OOMKilled")
                killed = {each.pod.name for each in kills if each.memory > self._asked_for[_MEMORY]}
                if len(killed) == 1 and change.pod.name not in killed and self._can_raise_one_pod:
                    self.fail(f"{change}, though only {killed.pop()} has needed so much")

    def at_rest(self, plan):
        cluster = self.cluster
        if cluster.paused or self.scenario.max_memory:
            return
        for kill in self.ledger.standing_kills():
            pod, field = kill.pod, deciding(kill.container, "memory")
            at_the_bound = pod.live and self.most_memory(field) <= kill.memory == pod.asked[field]
            if not at_the_bound or pod.containers[kill.container].last.finished != kill.at:
                continue
            verdict = next(each for each in plan.verdicts if each.pod == pod.name)
            if cluster.now < kill.at + HOUR and not pod.ready and verdict.reason != "Leaking":
                self.fail(f"{pod.name} was OOM-killed at the bound, and reads {verdict.reason}")
            if not self.has_warned("Leaking", kill, plan):
                self.fail(f"{pod.name} was OOM-killed at the bound, and no event says that it leaks")

    @property
    def _can_raise_one_pod(self):
        return self.scenario.mode not in ("Recreate", "Initial")

    def _note_what_is_asked_for(self):
        cluster = self.cluster
        sizes = [cluster.controller.template, *(each.size for each in self.ledger.raises[-3:])]
        sizes.append({field: self.ledger.covering(field) for field in cluster.demand.known})
        for size in (*sizes, cluster.target, *cluster.pod_targets.values()):
            self._asked_for |= {field: value for field, value in size.items() if value > self._asked_for.get(field, 0)}
