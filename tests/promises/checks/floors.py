"""Promise 4: a floor holds until it expires or a person lifts it."""

from tests.promises.checks.base import Check
from tests.promises.checks.causes import ROUNDING
from tests.promises.model.sizes import deciding
from tests.promises.model.stored import floors_of


class FloorsHold(Check):
    name = "promise 4 (floors hold)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._stored = {}
        """Each floor that was ever stored, and since when. One that podfit forgets still counts."""

    def on_state(self, before):
        for floor in set(floors_of(self.cluster.state)) - set(floors_of(before)):
            self._stored[floor] = self.cluster.now
            if not any(
                each.at + self.options.floor_lifetime <= floor.until
                for each in self.ledger.recent_failures()[:1] or self.ledger.failures
            ):
                self.fail(f"the floor on {floor.field} is stored with less than its lifetime")

    def on_change(self, change):
        pod = change.pod
        # A pause leaves a new pod as its template has it.
        if self.cluster.paused:
            return
        for field, too_little in self._floors_for(pod, change.after):
            value = change.after[field]
            if value > too_little or (field.resource == "memory" and self.most_memory(field) <= too_little * ROUNDING):
                continue
            if change.how == "resizes":
                # The pod has it already: its resize is about something else, or is taken back.
                lowered = value != change.before[field] and value != pod.running[field]
            else:
                lowered = not (field.container == "sidecar" and self.scenario.sidecar == "injected")
            if lowered:
                self.fail(f"{change}, though {field} of {field.show(too_little)} is known to be too little")

    def _floors_for(self, pod, size):
        """A pod with a target of its own neither sets a floor for the others nor is bound by theirs."""
        cluster = self.cluster
        shares = pod.name not in cluster.pod_targets
        kills = {(e.pod, e.container, e.memory, e.own_target): e for e in self.ledger.standing_kills()}
        for kill in (each for each in kills.values() if size[deciding(each.container, "memory")] <= each.memory):
            if shares if self.ledger.binds_others(kill) else kill.pod.name == pod.name:
                yield deciding(kill.container, "memory"), kill.memory
        for floor, since in self._stored.items():
            binds = floor.pod == pod.name if floor.pod else shares
            if binds and self.ledger.forced_at < since and cluster.now < floor.until:
                yield floor.field, floor.too_little
