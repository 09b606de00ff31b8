"""What a person runs. These need neither the bridge nor a worker."""

from math import inf

from podfit.api import annotations as keys
from podfit.api.records.reading import read_state
from podfit.errors import PodfitError
from podfit.rules.restore.rounds import UNDO
from podfit.rules.rollout.undo import lift_undo, undo
from tests.promises.rescue import Rescue

_TIMEOUT = 120


class Commands:
    def __init__(self, cluster, server):
        self._cluster, self._server, self._rescue = cluster, server, None

    @property
    def next_at(self):
        return self._rescue.next_at if self._rescue else inf

    def carry_on(self):
        cluster = self._cluster
        if not cluster.vpa or self._rescue.take_round() or cluster.now > self._rescue.began + _TIMEOUT:
            self._rescue = None

    def interrupt(self):
        self._rescue = None

    def restore(self):
        self._cluster.annotate_vpa({keys.PAUSED: "true"})
        self._rescue = Rescue(self._cluster, self._server, "podfit restore")

    def undo(self):
        cluster, scenario = self._cluster, self._cluster.scenario
        if not self._change_state(lambda state: undo(state, cluster.now, cluster.options.manual_hold)):
            return False
        if scenario.in_production and (cluster.paused or scenario.mode not in ("Initial", "Recreate")):
            self._rescue = Rescue(cluster, self._server, UNDO, restarts=cluster.paused)
        return True

    def lift_undo(self):
        self.interrupt()
        return self._change_state(lift_undo)

    def force(self):
        self.interrupt()
        return self._change_state(lambda state: state.forced(self._cluster.now))

    def _change_state(self, changed):
        """False if podfit refuses."""
        try:
            state = changed(read_state(self._cluster.vpa["metadata"]["annotations"].get(keys.STATE, "{}")))
        except PodfitError:
            return False
        self._cluster.annotate_vpa({keys.STATE: state.encode()})
        self._cluster.back_up({keys.STATE: state.encode()} if self._cluster.scenario.generated else {})
        return True
