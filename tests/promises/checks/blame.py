"""Promise 2: harm is blamed on the size that the pod ran and the resource that was cut, from when it was applied."""

from tests.promises.checks.base import Check
from tests.promises.model.kubelet import STARTUP
from tests.promises.model.sizes import HOUR, deciding
from tests.promises.model.stored import floors_of, proven_size

_STRAY_SHARE = 0.05
_CRASH_LOOP = 3


class Blame(Check):
    name = "promise 2 (blame)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._cuts = {}
        """By pod and field, the change that took it below the proven size."""
        self._changed_while_failing = {}

    def on_state(self, before):
        """No floor without a failure that bears it out."""
        known = {floor[:3] for floor in floors_of(before)}
        for floor in (each for each in floors_of(self.cluster.state) if each[:3] not in known):
            field, value = floor.field, floor.too_little
            what = f"{field} of {field.show(value)} is blamed"
            # Only a kill grows too old to count. Other harm is still answered after a long pause.
            candidates = self.ledger.recent_failures() if floor.after_kill else self.ledger.failures
            failures = [each for each in candidates if value in each.may_have_had(field)]
            if floor.after_kill:
                if not any(each.reason == "OOMKilled" and (each.container, "memory") == field[:2] for each in failures):
                    self.fail(f"{what}, and no container was OOM-killed with it")
                continue
            if not (failed := {each.pod for each in failures if each.reason != "OOMKilled"}):
                self.fail(f"{what}, and no pod failed for want of it")
            if value >= max(*self.ledger.values_run(field), self.cluster.controller.template[field]):
                self.fail(f"{what}, and it was no cut")
            changed = [pod for pod in self.cluster.live_pods if pod.running[field] == value]
            crashes = max(sum(each.pod is pod for each in failures) for pod in failed)
            evicted = field.resource == "memory" and any(each.reason == "Evicted" for each in failures)
            # One that failed earlier in the same watch, and so was spared this cut, counts too.
            failed |= {each.pod for each in self.ledger.failures if each.at >= self.cluster.now - self.watch}
            if len(failed) <= int(len(changed) * _STRAY_SHARE) and crashes < _CRASH_LOOP and not evicted:
                self.fail(f"{what} for {len(failed)} of {len(changed)} pods")

    def on_change(self, change):
        proven = proven_size(self.cluster.state)
        if any(each.crashes and each.last.reason == "Error" for each in change.pod.containers.values()):
            self._changed_while_failing[change.pod] = change.at
        for field, value in change.moved.items():
            self._cuts.pop((change.pod, field), None)
            cuts = change.how == "creates" or (change.how == "resizes" and value < change.pod.running[field])
            # The size that a floor has sent the others back to is not on trial.
            restored = change.how == "creates" and any(each.field == field for each in floors_of(self.cluster.state))
            if restored and self.ledger.longest_run(field, at_most=value) >= self.watch:
                continue
            if cuts and value < proven.get(field, 0):
                self._cuts[change.pod, field] = change

    def at_rest(self, plan):
        """No plain harm without a floor. OOM kills are the next promise's."""
        cluster = self.cluster
        if cluster.paused or self.scenario.mode == "Initial":
            return
        for failure in filter(self._stands_out, self.ledger.failures[-len(cluster.pods) :]):
            # Where two containers fail together, one is taken back first.
            others = {
                each.container for each in self.ledger.failures if (each.pod, each.at) == (failure.pod, failure.at)
            }
            floors = [each for each in floors_of(cluster.state) if each.too_little >= failure.size[each.field]]
            if any(each.field.container in others - {failure.container} for each in floors):
                continue
            for resource in ("memory",) if failure.reason == "Evicted" else ("cpu", "memory"):
                field = deciding(failure.container, resource)
                if self._is_watched(failure, field) and not any(each.field == field for each in floors):
                    cut = f"{field} was cut to {field.show(failure.size[field])}"
                    self.fail(f"{failure.pod.name} failed after {cut}, and there is no floor")

    def _stands_out(self, failure):
        """It shows, and is more than one stray among many."""
        alike = (each for each in self.ledger.failures if (each.size, each.reason) == (failure.size, failure.reason))
        strays = int(len(self.cluster.pods) * _STRAY_SHARE)
        return self._shows(failure) and len({each.pod for each in alike if self._shows(each)}) > strays

    def _shows(self, failure):
        """In the pod's status."""
        cluster, ledger = self.cluster, self.ledger
        if not failure.seen or failure.at <= max(ledger.forced_at, ledger.undone_until):
            return False
        lasted = failure.lasts and cluster.now - failure.at >= self.options.unready_limit + STARTUP
        restarted = failure.pod.containers[failure.container].restarts > failure.restarts
        return {"Unready": lasted, "Error": restarted, "Evicted": True, "OOMKilled": False}[failure.reason]

    def _is_watched(self, failure, field):
        """The pod still has a young cut of this value, and the workload was well before it."""
        cluster, pod, applied_at = self.cluster, failure.pod, failure.applied_at[field]
        change = self._cuts.get((pod, field))
        if not change or change.after[field] != failure.size[field] or pod.asked != failure.size:
            return False
        # No status tells a crash from the restart that a pending resize is due to bring.
        if failure.asked != failure.size and self.scenario.restarts_for:
            return False
        if self._changed_while_failing.get(pod, 0) > failure.at - HOUR:
            return False
        if not applied_at < failure.at <= cluster.now < applied_at + self.watch:
            return False
        # A pod that is created late in the watch does not prolong it.
        if change.how == "creates" and proven_size(cluster.state).get(field, 0) <= failure.size[field]:
            return False
        earlier = (
            each
            for each in self.ledger.failures
            if each.size[field] != failure.size[field]
            or each.at <= applied_at
            or (each.container != field.container and each.at < failure.at)
        )
        return not any(each.at > change.at - HOUR or _was_down(each.pod, change.at - HOUR) for each in earlier)


def _was_down(pod, since):
    return not pod.ready and (pod.live or pod.gone_at > since)
