"""Promise 15: a pod that podfit stops watching has its template's size, and no undo or restore takes what it needs."""

from math import inf

from tests.promises.checks.base import Check
from tests.promises.model.sizes import deciding


class SafeLeaving(Check):
    name = "promise 15 (leaving is safe)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._named = set()
        """The pods that a restore has said need a restart."""
        self._short_of_room = set()

    def on_change(self, change):
        pod, ledger = change.pod, self.ledger
        if self.cluster.kubelet.cpu_room < inf:
            self._short_of_room.add(pod)
        for field, value in () if change.how == "creates" else change.moved.items():
            # Taking back a resize that the kubelet never applied takes nothing.
            had = min(change.before[field], pod.running[field])
            if ledger.rescue == "restore":
                self._expect_the_template(change, field, had)
            elif value < had and self.cluster.now < ledger.undone_until:
                self._expect_only_growth_to_go(change, field)

    def on_restored(self, named):
        self._named = named
        for pod, field in self._short_pods():
            if pod.name not in named:
                self.fail(f"a restore ends with {field} of {pod.name} at {field.show(pod.running[field])}, unnamed")
            if field.resource == "memory" or not (pod.was_refused or pod in self._short_of_room):
                self.fail(f"a restore leaves {field} of {pod.name} at {field.show(pod.running[field])}, with room")

    def after_calm(self, writes):
        cluster = self.cluster
        if not self.scenario.generated or cluster.is_labelled:
            return
        for pod, field in self._short_pods():
            # A restart waits for the budget, and podfit for the restart.
            waits = cluster.vpa and any(self.awaits_its_turn(pod, each) for each in ("cpu", "memory"))
            if pod.name not in self._named and not waits:
                self.fail(f"the label is off, and {field} of {pod.name} stays at {field.show(pod.running[field])}")

    def _short_pods(self):
        for pod in self.cluster.live_pods:
            # The annotation method is judged by the spec.
            size = pod.spec if self.scenario.by_annotation else pod.running
            yield from ((pod, field) for field, value in size.items() if value < self.way_home(pod, field))

    def _expect_the_template(self, change, field, had):
        pod, value = change.pod, change.after[field]
        if value < min(had, needs := self._known_need(pod, field)):
            self.fail(f"{change}, in a restore, though {field} is known to need {field.show(needs)}")
        if value > max(change.before[field], pod.running[field], self.cluster.controller.template[field]):
            self.fail(f"{change}, in a restore, which is more than its template has")

    def _expect_only_growth_to_go(self, change, field):
        """A pod gives back no more than podfit has added to it."""
        changes = (each for each in self.ledger.changes if each.pod is change.pod)
        grown_from = (each.before[field] for each in changes if each.after[field] > each.before[field])
        if change.after[field] < min(grown_from, default=inf):
            self.fail(f"{change}, so an undo shrinks it")

    def _known_need(self, pod, field):
        kills = (each for each in self.ledger.standing_kills() if deciding(each.container, "memory") == field)
        killed = max((each.memory + 1 for each in kills if each.pod is pod), default=0)
        target = self.ledger.wanted(pod).get(field, 0) if field == deciding(*field[:2]) else 0
        # A generated VPA never lowers a limit that has risen. A restore may, if it only rose with its request.
        request = field._replace(side="requests")
        if self.scenario.generated and field != request and pod.spec[request] > self.way_home(pod, request):
            target = min(target, self.cluster.target.get(field, 0))
        return max(self.way_home(pod, field), self.cluster.demand.known.get(field, 0), killed, target)
