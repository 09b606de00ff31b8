"""Promise 5: no pod moves towards a size that is no longer wanted."""

from tests.promises.checks.base import Check
from tests.promises.checks.causes import ROUNDING, most_after_harm, most_by_people
from tests.promises.model.sizes import MI, differing
from tests.promises.model.stored import held_size, proven_size, ways_back_of

_NUDGE = 1.1


class OnlyWanted(Check):
    name = "promise 5 (only wanted sizes)"

    def on_change(self, change):
        pod = change.pod
        # Where a restore may lead is the fifteenth promise's check.
        for field, value in () if self.ledger.rescue == "restore" else change.moved.items():
            starts = [change.before[field], pod.running[field]]
            # A new pod is on no way yet. Without a target it has its template's size.
            if change.how == "creates":
                starts = [] if field in self.ledger.wanted(pod) else starts[:1]
            if not self._is_wanted(pod, field, value, starts, ROUNDING):
                self.fail(f"{change}, {self._against(pod, field)}")

    def at_rest(self, plan):
        """A resize that the node has yet to apply is a move too. A nudge is not worth sending it again."""
        # In mode Initial only a person's restore resizes a pod, and podfit takes nothing back.
        for pod in () if self.cluster.paused or self.scenario.mode == "Initial" else self.cluster.live_pods:
            for field, value in differing(pod.running, pod.asked).items():
                by_podfit = pod.request or pod.managers.get(field) == "podfit"
                # A recommendation that is missing, perhaps for a moment, does not speak against its last target.
                if (
                    by_podfit
                    and field in self.ledger.wanted(pod)
                    and not self._is_wanted(pod, field, value, [pod.running[field]], 1.1 + self.scenario.bounds)
                ):
                    self.fail(f"{pod.name} is left asking for {field.show(value)}, {self._against(pod, field)}")

    def _is_wanted(self, pod, field, value, starts, slack):
        """Between where it is and its target, or where harm or a person puts it."""
        cluster, wanted = self.cluster, self.ledger.wanted(pod)
        undone = cluster.now < self.ledger.undone_until
        # An undo is of one change, which need not be that to a pod's own target.
        target = None if undone and pod.name not in cluster.pod_targets else wanted.get(field)
        points = starts if target is None else [*starts, target]
        # A change in stages or steps leads from the proven size, and without a target or after an undo that is all.
        stored = ()
        if self.scenario.stages or self.scenario.max_step or target is None or undone:
            stored = (proven_size(cluster.state), held_size(cluster.state), *ways_back_of(pod))
            points = points + [size[field] for size in stored if field in size]
        # A raise that came while the container was down is repeated with one more mebibyte.
        extra = MI if field.resource == "memory" and self.ledger.recent_failures() else 0
        if points and min(points) / slack <= value <= max(points) * slack + extra:
            return True
        # Stages hold their candidate still while the target is nudged.
        if self.scenario.stages and target and target / _NUDGE <= value <= target * _NUDGE:
            return True
        after_harm = (most_after_harm(cluster, field, size) for size in ({} if undone else wanted, *stored[:1]))
        most = max(
            *after_harm, most_by_people(cluster, pod, field), self.ledger.covering(field._replace(side="limits"))
        )
        if self.may_start_slowly(pod, field):
            most = max(most, pod.spec[field], cluster.controller.template[field])
        return min(points, default=0) <= value <= most * slack

    def _against(self, pod, field):
        target = self.ledger.wanted(pod).get(field)
        if self.cluster.now < self.ledger.undone_until:
            return "but a person has undone the change"
        return f"but the target for {field} is {'withdrawn' if target is None else field.show(target)}"
