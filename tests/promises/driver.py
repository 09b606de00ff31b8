"""podfit as the model runs it: the bridge's choice of when to look, a workflow's pass, and the webhook."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from math import ceil, inf

from activities.events import PostponedEvents
from activities.vpa.payloads import Planned, Report, StateRequest, VpaHandle
from activities.vpa.pod_writes import PodWriter
from activities.vpa.record_state import RecordState
from activities.vpa.update_conditions import UpdateConditions
from podfit.api import annotations as keys
from podfit.api.pod import summarize_pod
from podfit.api.records.reading import read_state
from podfit.kube.errors import KubeError
from podfit.rules.admission.new_pod import admit_pod
from podfit.rules.admission.patch import pod_patch
from podfit.rules.admission.replacements import Replacements
from podfit.rules.katalyst.status import conditions_for
from podfit.rules.model.context import gather, pod_set
from podfit.rules.model.gates import Reading
from podfit.rules.model.plan import Action
from podfit.rules.planner import plan, remember_harm
from tests.promises.commands import Commands
from tests.promises.label import LabelKeeper
from tests.promises.model.api_server import ApiServer, finish
from tests.promises.model.objects import NAMESPACE
from tests.promises.model.sizes import read_size
from tests.unit.standard_cases import apply_patch
from workers.bridge.harm_keeper import last_seen_harmed

_LONGEST_RETRY = 300


class Driver:
    def __init__(self, cluster):
        self._cluster = cluster
        self.server = ApiServer(cluster)
        self.commands, self._label = Commands(cluster, self.server), LabelKeeper(cluster, self.server)
        self.passes = 0
        self._places = Replacements()
        self._inputs, self._readings = (), None
        self._look_at = inf
        self._failures = self._down_until = 0
        self._harmed = {}
        """By name, pods as they last showed harm to the bridge."""
        cluster.on_pod = self._on_pod

    @property
    def next_look(self):
        """Only when something has changed or the plan has asked for it: no resync covers up a forgotten timer."""
        cluster = self._cluster
        due_at = cluster.now if cluster.changed else min(self._look_at, self._label.next_at)
        return min(max(due_at, self._down_until), self.commands.next_at)

    def stop(self, until):
        """The bridge and the worker, that is. The webhook stays up."""
        self._cluster.feed()
        self._cluster.changed = True
        self._down_until, self._harmed, self._cluster.ledger.bridge_is_up = until, {}, False
        self._cluster.ledger.forget_the_deleted()

    def admit(self, raw):
        cluster, pod = self._cluster, summarize_pod(raw)
        admission = admit_pod(pod, cluster.cache, cluster.options, None, self._places, cluster.now)
        if admission.place:
            self._places.take(admission.place)
        return apply_patch(raw, pod_patch(raw, pod, admission))

    def sync(self):
        """One pass, in the workflow's order."""
        cluster, checks = self._cluster, self._cluster.ledger.checks
        if self.commands.next_at <= cluster.now:
            self.commands.carry_on()
            return
        cluster.feed()
        cluster.ledger.bridge_is_up = True
        self._keep_harm()
        cluster.changed, self.passes, self._look_at = False, self.passes + 1, inf
        if cluster.scenario.generated:
            self._label.sync()
        if not cluster.has_acting_vpa:
            self._harmed = {}
            return
        vpa = cluster.read_vpa()
        self._inputs, self._readings = gather(vpa, cluster.cache, cluster.options, cluster.now), None
        decided = plan(*self._inputs, cluster.options, cluster.now)
        if probe := decided.probe:
            questions = [*map(Reading, probe.gates), *(Reading("", name) for name in probe.throttled)]
            self._readings = cluster.prometheus.answer(probe, questions)
            decided = plan(*self._inputs, cluster.options, cluster.now, self._readings)
        for check in checks:
            check.on_plan(decided)
        self._failures = 0 if self._carry_out(decided) and not self._harmed else self._failures + 1
        retry_at = cluster.now + min(2**self._failures, _LONGEST_RETRY) if self._failures else inf
        self._look_at = min(retry_at, ceil(decided.look_again_at) if decided.look_again_at else inf)
        if not decided.steps and decided.state is None:
            for check in checks:
                check.at_rest(decided)

    def plan_as_if_reported(self, notices):
        (context, pods), state = self._inputs, read_state(json.dumps(self._cluster.state))
        state = state.but(reported=sorted({*state.reported, *(each.key for each in notices)}))
        vpa = replace(context.vpa, annotations=context.vpa.annotations | {keys.STATE: state.encode()})
        return plan(replace(context, vpa=vpa), pods, self._cluster.options, self._cluster.now, self._readings)

    def conditions(self, decided):
        """Of a Katalyst VPA, by type."""
        return {each.type: each.status for each in conditions_for(self._inputs[0], decided, self._cluster.options)}

    def _on_pod(self, old, new):
        cluster = self._cluster
        if cluster.ledger.is_watching and (pod := last_seen_harmed(old, new, cluster.options, cluster.now)):
            self._harmed[pod.name] = max(
                pod, self._harmed.get(pod.name, pod), key=lambda each: (each.last_oom, not each.applied)
            )

    def _keep_harm(self):
        """As the bridge's `HarmKeeper` does, by the model's clock."""
        cluster, vpa = self._cluster, self._cluster.read_vpa()
        if vpa and self._harmed:
            context, present = gather(vpa, cluster.cache, cluster.options, cluster.now)
            pods = [*(pod for pod in present.pods if pod.name not in self._harmed), *self._harmed.values()]
            state = remember_harm(context, pod_set(vpa, pods, cluster.cache), cluster.options, cluster.now)
            with suppress(KubeError):
                if state:
                    body = {"metadata": {"annotations": {keys.STATE: state}}}
                    finish(self.server.patch(cluster.vpa_kind, NAMESPACE, vpa.name, body))
                self._harmed = {}

    def _carry_out(self, decided):
        """False if the pass has to be tried again."""
        cluster, context = self._cluster, self._inputs[0]
        handle = VpaHandle.of(context.vpa)
        try:
            version = finish(RecordState(self.server)(StateRequest(vpa=handle, plan=decided)))
        except KubeError:
            return False
        cluster.ledger.shown(the_deleted_too=not self._harmed)
        evicted = {step.pod for step in decided.steps if step.action is Action.EVICT}
        self.server.replacements = {each.pod: _size(each.wanted) for each in decided.verdicts if each.pod in evicted}
        writer = PodWriter(self.server, handle, lambda event: None)  # No promise is about the events on pods.
        failures = [finish(writer.carry_out(step)) for step in decided.steps]
        if not decided.notices:
            return not any(failures)
        report = Report(context=context, version=version).with_plan(Planned(plan=decided))
        # Not `asyncio.run`, which would take away the loop that other tests share.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            reporting = UpdateConditions(self.server, PostponedEvents(self.server), cluster.options)
            reported = runner.run(reporting(report))
        return not (any(failures) or reported.problem)


def _size(sizes):
    return read_size({name: size.to_resources() for name, size in sizes.items()})
