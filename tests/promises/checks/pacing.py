"""Promise 10: a restart obeys PodDisruptionBudgets as an eviction does, and no pod is disrupted again and again."""

from tests.promises.checks.base import Check
from tests.promises.checks.causes import most_after_harm
from tests.promises.model.sizes import MI
from tests.promises.model.stored import proven_size, ways_back_of


class Pacing(Check):
    name = "promise 10 (paced disruption)"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._disrupted = {}
        """By pod, when podfit restarted it or evicted the pod that it replaces."""
        self._evicted = []
        self._untold_at = 0
        """Times are whole seconds, so none tells a pod that came just before the first eviction from a replacement."""

    def on_change(self, change):
        pod = change.pod
        if change.how == "creates":
            # Whichever pod comes next stands for the evicted one.
            if self._evicted:
                self._disrupted[pod] = self._evicted.pop(0)
        # Rewriting a resize that would restart it anyway adds no restart.
        elif change.how == "evicts" or (change.disrupts and not self._will_restart(pod)):
            self._check_budget(change)
            self._check_cooldown(change)
            if not self._disrupted and any(each.created == change.at for each in self.cluster.live_pods):
                self._untold_at = change.at
            self._disrupted[pod] = change.at
            self._evicted += [change.at] * (change.how == "evicts")

    def _check_budget(self, change):
        cluster, pod = self.cluster, change.pod
        doomed = sum(each.ready and self._will_restart(each) for each in cluster.live_pods if each is not pod)
        if pod.ready and cluster.allowed_disruptions - doomed < 1:
            self.fail(f"{change}, a disruption for which the PodDisruptionBudget has no room")
        if change.how == "evicts" and cluster.allowed_disruptions < 0:
            self.fail(f"{change}, which the API server would refuse with a 429")

    def _check_cooldown(self, change):
        cluster, pod = self.cluster, change.pod
        since = cluster.now - self._disrupted.get(pod, 0)
        asked_for = (
            self.ledger.rescue
            or cluster.now <= self.ledger.undone_until
            or cluster.now - self.ledger.forced_at <= since
        )
        if since >= self.options.disruption_cooldown or asked_for or pod.created == self._untold_at:
            return
        # A request that never restarted it does not count.
        names = {field.container for field in change.moved} if change.how == "resizes" else pod.containers
        if max(pod.created, *(pod.containers[name].started or cluster.now for name in names)) < cluster.now - since:
            return
        grown = (field for field, value in change.moved.items() if value > change.before[field])
        answers_harm = any(most_after_harm(cluster, field, change.before) for field in grown)
        is_down = not pod.ready and any(
            each.pod is pod and each.at >= cluster.now - since for each in self.ledger.failures
        )
        # A raise that came while the container was down is repeated with one more mebibyte.
        repeats_a_raise = all(0 < value - change.before[f] <= MI for f, value in change.moved.items()) and any(
            each.pod is pod for each in self.ledger.standing_kills()
        )
        if not (answers_harm or repeats_a_raise or is_down or self._returns(change)):
            self.fail(f"{change}, only {since}s after it last disrupted this pod")

    def _returns(self, change):
        """A pod of a stage goes back at once when its size is no longer wanted. Going forward again is paced."""
        if not self.scenario.stages:
            return False
        starts = (proven_size(self.cluster.state), *ways_back_of(change.pod))
        return any(
            all(
                min(start[f], change.before[f]) <= value <= max(start[f], change.before[f])
                for f, value in change.moved.items()
            )
            for start in starts
        )

    def _will_restart(self, pod):
        return bool(self.cluster.kubelet.restarted_by(pod, pod.asked))
