"""The rounds of a restore or an undo, as a command or a worker makes them."""

from contextlib import suppress

from activities.vpa.payloads import VpaHandle
from activities.vpa.pod_writes import PodWriter
from podfit.api import annotations as keys
from podfit.kube.errors import KubeError
from podfit.rules.model.context import gather
from podfit.rules.restore.rounds import SETTLE_SECONDS, UNDO, Attempts, Standing, restore_round
from tests.promises.model.api_server import finish


class Rescue:
    def __init__(self, cluster, server, why, *, restarts=True):
        self._cluster, self._server, self._why, self._restarts = cluster, server, why, restarts
        self._attempts = Attempts(began=cluster.now)
        self.began = self.next_at = self._acted_at = cluster.now

    def take_round(self):
        """True once it has come to its end."""
        cluster, vpa, now = self._cluster, self._cluster.read_vpa(), self._cluster.now
        inputs = gather(vpa, cluster.cache, cluster.options, now)
        planned = restore_round(*inputs, cluster.cache, cluster.options, now, self._why, self._attempts)
        self._attempts.refused |= planned.refused
        self._acted_at = now if planned.steps else self._acted_at
        # A worker's wait is capped, but days of that would take thousands of rounds.
        self.next_at = now + max((now - self._acted_at) // 2, 1)
        if planned.finished and not planned.state and now >= self.began + SETTLE_SECONDS:
            cluster.tell(f"{self._why} ends")
            for check in () if self._why == UNDO else cluster.ledger.checks:
                check.on_restored({each.pod for each in planned.having(Standing.NEEDS_RESTART)})
            return True
        cluster.ledger.rescue = "undo" if self._why == UNDO else "restore"
        with suppress(KubeError):
            self._carry_out(vpa, planned)
        cluster.ledger.rescue = ""
        return False

    def _carry_out(self, vpa, planned):
        if planned.state:
            body = {"metadata": {"annotations": {keys.STATE: planned.state}}}
            finish(self._server.patch(vpa.flavor.kind, vpa.namespace, vpa.name, body))
        writer, asked = PodWriter(self._server, VpaHandle.of(vpa), lambda event: None), self._attempts.asked
        for step in (each for each in planned.steps if self._restarts or not each.disruptive):
            if finish(writer.carry_out(step)) is None:
                asked[planned.keys[step.pod]] = asked.get(planned.keys[step.pod], 0) + 1
