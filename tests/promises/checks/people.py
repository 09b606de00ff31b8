"""Promise 6: a person's raise stands, and a pause means hands off."""

from tests.promises.checks.base import Check


class PeopleWin(Check):
    name = "promise 6 (a person wins)"

    def on_change(self, change):
        cluster = self.cluster
        if cluster.paused and not self.ledger.rescue and (change.moved or change.how != "creates"):
            self.fail(f"{change}, during a pause")
        for raised in self.ledger.standing_raises(change.pod):
            if raised.pod and change.how == "evicts" and self._needs_more(change):
                continue
            for field, value in raised.size.items():
                has = change.pod.spec[field] if change.how == "evicts" else change.before[field]
                # A node takes a resize whole, so a raise that it refuses would hold up the restore.
                if self.ledger.rescue == "restore" and change.pod.answer:
                    has = min(has, change.pod.running[field])
                # Growth that a pod of the former template never got may be taken back.
                if change.after[field] < min(
                    value, has if raised.pod or change.how == "creates" else min(has, change.pod.running[field])
                ):
                    whose = "its" if raised.pod else "the template's"
                    self.fail(f"{change}, though a person raised {whose} {field.resource} to {field.show(value)}")

    def _needs_more(self, change):
        """A pod that is down for want of something else may be evicted, though the raise goes with it."""
        pod = change.pod
        failed = any(each.pod is pod for each in self.ledger.recent_failures())
        return failed and not pod.ready and any(value > change.before[field] for field, value in change.moved.items())
