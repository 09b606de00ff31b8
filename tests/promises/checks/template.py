"""Promise 12: harm at a size under the template's returns that resource to it in one step, at any time."""

from tests.promises.checks.base import Check
from tests.promises.model.sizes import deciding

_CRASH_LOOP = 3
# A kubelet sees no loop in a container that runs for so long.
_BACK_OFF_RESETS = 600


class TemplateIsAWayBack(Check):
    name = "promise 12 (the template is a way back)"

    def on_change(self, change):
        for failure, field, amount in self._harm():
            had, gets = failure.size[field], change.after[field]
            if failure.pod is change.pod and change.before[field] == had < gets < amount:
                self.fail(f"{change}, a step short of the template's {field.show(amount)} after it failed")

    def at_rest(self, plan):
        for failure, field, amount in () if self.cluster.paused else self._harm():
            pod, resource = failure.pod, field.resource
            if pod.asked[field] > failure.size[field] or self.out_of_reach(pod, failure.container):
                continue
            spared = pod.ready and self.is_spared(pod, resource)
            if not (spared or self.awaits_its_turn(pod, resource) or (resource == "cpu" and pod.was_refused)):
                verdict = next(each for each in plan.verdicts if each.pod == pod.name)
                what = f"{pod.name} fails with {field} at {field.show(failure.size[field])}"
                self.fail(f"{what}, and does not get the template's {field.show(amount)}: {verdict.reason}")

    def _harm(self):
        """Each kill and crash loop that podfit was shown, of a pod that still runs that size, under its template's."""
        ledger = self.ledger
        loops = (
            each
            for each in ledger.failures[-2 * len(self.cluster.pods) :]
            if each.reason == "Error" and each.seen and each.at > ledger.forced_at and self._is_looping(each)
        )
        for failure in (*ledger.standing_kills(), *loops):
            pod, field = failure.pod, deciding(failure.container, "memory" if failure.reason == "OOMKilled" else "cpu")
            if pod.live and failure.size[field] == pod.running[field] < (amount := self.way_home(pod, field)):
                yield failure, field, amount

    def _is_looping(self, failure):
        container = failure.pod.containers[failure.container]
        last = container.last
        still_down = container.started is None and last.finished == failure.at
        # What came while a resize was pending has had that for an answer.
        settled = [each for each in self.ledger.failures if each.pod is failure.pod][-_CRASH_LOOP:]
        # What came at an earlier size says nothing of this one.
        cpu = deciding(failure.container, "cpu")
        in_a_loop = failure.in_a_row > _CRASH_LOOP and all(
            each.asked == each.size and each.size[cpu] == failure.size[cpu] for each in settled
        )
        return in_a_loop and still_down and last.finished - last.started < _BACK_OFF_RESETS
