"""podfit as the model runs it: the bridge's choice of when to look, a workflow's pass, the webhook and the commands."""

import asyncio
from dataclasses import replace
from math import ceil, inf

from activities.announcer import Postponed
from activities.pod_writes import PodWriter
from activities.vpa_payloads import Planned, Report, StateRequest, VpaHandle
from activities.vpa_report import VpaReporting
from activities.vpa_write import VpaWriting
from podfit.api import annotations as keys
from podfit.api.pod import summarize_pod
from podfit.api.records.reading import read_state
from podfit.api.vpa import Flavor
from podfit.errors import PodfitError
from podfit.kube.errors import KubeError
from podfit.rules.admission.new_pod import admit_pod
from podfit.rules.admission.patch import pod_patch
from podfit.rules.admission.replacements import Replacements
from podfit.rules.katalyst.status import conditions_for
from podfit.rules.model.plan import Action
from podfit.rules.model.subject import gather
from podfit.rules.planner import plan
from podfit.rules.rollout.undo import lift_undo, undo
from tests.promises.model.api_server import ApiServer
from tests.promises.model.objects import NAMESPACE
from tests.promises.model.sizes import read_size
from tests.unit.standard_cases import apply_patch

_LONGEST_RETRY = 300


class Driver:
    def __init__(self, cluster):
        self._cluster = cluster
        self.server = ApiServer(cluster)
        self.down_until = 0
        """The bridge and the worker, that is. The webhook stays up."""
        self.passes = 0
        self._places = Replacements()
        self._inputs = ()
        self._look_at = inf
        self._failures = 0

    @property
    def next_look(self):
        """Only when something has changed or the plan has asked for it: no resync covers up a forgotten timer."""
        cluster = self._cluster
        return max(cluster.now if cluster.changed else self._look_at, self.down_until)

    def admit(self, raw):
        cluster, pod = self._cluster, summarize_pod(raw)
        admission = admit_pod(pod, cluster.cache, cluster.options, None, self._places, cluster.now)
        if admission.place:
            self._places.take(admission.place)
        return apply_patch(raw, pod_patch(raw, pod, admission))

    def sync(self):
        """One pass, in the workflow's order."""
        cluster, checks = self._cluster, self._cluster.ledger.checks
        self._inputs = gather(self._read_vpa(), cluster.cache, cluster.options, cluster.now)
        cluster.changed, self.passes = False, self.passes + 1
        decided = plan(*self._inputs, cluster.options, cluster.now)
        for check in checks:
            check.on_plan(decided)
        self._failures = 0 if self._carry_out(decided) else self._failures + 1
        retry_at = cluster.now + min(2**self._failures, _LONGEST_RETRY) if self._failures else inf
        self._look_at = min(retry_at, ceil(decided.look_again_at) if decided.look_again_at else inf)
        if not decided.steps and decided.state is None:
            for check in checks:
                check.at_rest(decided)

    def plan_as_if_reported(self, notices):
        (subject, pods), state = self._inputs, self._read_state()
        state = state.but(reported=sorted({*state.reported, *(each.key for each in notices)}))
        vpa = replace(subject.vpa, annotations=subject.vpa.annotations | {keys.STATE: state.encode()})
        return plan(replace(subject, vpa=vpa), pods, self._cluster.options, self._cluster.now)

    def conditions(self, decided):
        """Of a Katalyst VPA, by type."""
        return {each.type: each.status for each in conditions_for(self._inputs[0], decided, self._cluster.options)}

    def undo(self):
        return self._command(lambda state: undo(state, self._cluster.now, self._cluster.options.manual_hold))

    def lift_undo(self):
        return self._command(lift_undo)

    def force(self):
        return self._command(lambda state: state.forced(self._cluster.now))

    def _command(self, changed):
        """False if podfit refuses."""
        try:
            self._cluster.annotate_vpa({keys.STATE: changed(self._read_state()).encode()})
        except PodfitError:
            return False
        return True

    def _carry_out(self, decided):
        """False if the pass has to be tried again."""
        cluster, subject = self._cluster, self._inputs[0]
        handle, writing = VpaHandle.of(subject.vpa), VpaWriting(self.server, cluster.cache, cluster.options)
        try:
            version = _finish(writing.record_state(StateRequest(vpa=handle, plan=decided)))
        except KubeError:
            return False
        if not cluster.paused:
            cluster.ledger.shown()
        evicted = {step.pod for step in decided.steps if step.action is Action.EVICT}
        self.server.replacements = {each.pod: _size(each.wanted) for each in decided.verdicts if each.pod in evicted}
        writer = PodWriter(self.server, handle, lambda event: None)  # No promise is about the events on pods.
        failures = [_finish(writer.carry_out(step)) for step in decided.steps]
        if not decided.notices:
            return not any(failures)
        report = Report(subject=subject, version=version).with_plan(Planned(plan=decided))
        # Not `asyncio.run`, which would take away the loop that other tests share.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            reporting = VpaReporting(self.server, Postponed(self.server), cluster.options)
            reported = runner.run(reporting.update_conditions(report))
        return not (any(failures) or reported.problem)

    def _read_vpa(self):
        cluster = self._cluster
        cluster.feed()
        flavor = Flavor.STANDARD if cluster.scenario.standard else Flavor.KATALYST
        return cluster.cache.vpas[flavor].get(NAMESPACE, "web")

    def _read_state(self):
        return read_state(self._cluster.vpa["metadata"]["annotations"].get(keys.STATE, "{}"))


def _size(sizes):
    return read_size({name: size.to_resources() for name, size in sizes.items()})


def _finish(coroutine):
    """The model's API server never waits, so most of podfit's steps need no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("podfit waits for something that the model does not have")
