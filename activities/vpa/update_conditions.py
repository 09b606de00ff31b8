"""The last step of a VPA's pass: events and conditions. It comes after the pods, and a failure here undoes nothing."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from temporalio import activity

from activities.events import EventRecorder, PostponedEvents
from activities.vpa.payloads import Report, Reported, VpaHandle
from podfit.api import annotations as keys
from podfit.api.kinds import KATALYST_VPA
from podfit.api.records.reading import read_state
from podfit.api.records.state import Refused
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, TransientError
from podfit.kube.events import Event
from podfit.rules.katalyst.status import conditions_for, status_patch
from podfit.rules.model.options import Options
from podfit.rules.model.plan import describe_tally, only, with_failures
from podfit.rules.model.reasons import STEPS, Reason

# A signal waits for this step, and may be about a pod that is being harmed.
_PATIENCE_SECONDS = 5
_REFUSALS = (Reason.FORBIDDEN, Reason.REFUSED)


@activity.defn(name="update_conditions")
@dataclass
class UpdateConditions:
    kube: KubeClient
    postponed: PostponedEvents
    options: Options

    async def __call__(self, report: Report) -> Reported | None:
        """What fails for a passing cause is returned rather than raised, so that the rest is not done again."""
        vpa = VpaHandle.of(report.context.vpa)
        try:
            state = read_state(report.planned.plan.state or report.context.vpa.annotations.get(keys.STATE, "{}"))
        except ValueError:
            state = None
        # With no state to remember a notice in, the event's own name keeps it from being repeated.
        standing = {
            Event(
                vpa.about, each.reason, each.message, f"{each.key}{state.cleared if state else ''}", each.warning
            ): each.key
            for each in report.planned.plan.notices
        }
        recorder = EventRecorder(self.kube)
        for event in (*standing, *report.unsent):
            recorder.record(event)
        for event in _of_the_pass(vpa, report):
            recorder.record(event, self.postponed)
        version, problem = report.version, ""
        try:
            version = await asyncio.wait_for(self._write_status(report), _PATIENCE_SECONDS)
        except (Conflict, TransientError, TimeoutError) as error:
            problem = f"the status is still to be written: {str(error) or 'the API server did not answer in time'}"
        finally:
            unsent = await recorder.finish()

        told = {key for event, key in standing.items() if event not in unsent}
        if state and (new := state.but(reported=sorted({*state.reported, *told}), refused=_refused(report))) != state:
            body = {"metadata": {"resourceVersion": version, "annotations": {keys.STATE: new.encode()}}}
            try:
                await asyncio.wait_for(
                    self.kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, body), _PATIENCE_SECONDS
                )
            except (Conflict, TransientError, TimeoutError):
                problem = problem or "its events are still to be noted"
        problem = problem or (f"{len(unsent)} events are still to be published" if unsent else "")
        # A standing notice comes again from the next plan.
        return Reported(unsent=[event for event in unsent if event not in standing], problem=problem)

    async def _write_status(self, report: Report) -> str:
        """Returns the VPA's version afterwards."""
        context, vpa = report.context, report.context.vpa
        if vpa.standard:
            return report.version  # Its recommender overwrites the whole status.
        plan = replace(report.planned.plan, tally=with_failures(report.planned.plan.tally, report.failures))
        conditions = conditions_for(context, plan, self.options, report.failure)
        lists = report.planned.resource_lists_after
        if lists is None or report.failure or report.failures:
            lists = report.planned.resource_lists
        if not (status := status_patch(context, conditions, lists, time.time())):
            return report.version
        body = {"metadata": {"resourceVersion": report.version}, "status": status}
        patched = await self.kube.patch(KATALYST_VPA, vpa.namespace, vpa.name, body, "status")
        return str(patched["metadata"].get("resourceVersion", report.version))


def _of_the_pass(vpa: VpaHandle, report: Report) -> Iterator[Event]:
    if resized := only(report.done, set(STEPS) - {Reason.EVICT}):
        yield Event(vpa.about, "PodsChanged", describe_tally(resized, examples=True), str(report.planned.at))
    if message := report.failure or describe_tally(only(report.failures, _REFUSALS), examples=True):
        # At most one an hour for each target, however often it is tried.
        yield Event(
            vpa.about, "UpdateFailed", message, f"{report.context.vpa.intent()}{time.time() // 3600}", warning=True
        )


def _refused(report: Report) -> Refused | None:
    """Only a worker hears a refusal. Stored, it shows in `status` and in the bridge's metrics too."""
    earlier, refusals = report.planned.plan.refused, only(report.failures, _REFUSALS)
    # The same verdict about another pod is not worth a write, and a passing failure is no verdict.
    if earlier and (earlier.reason in refusals or not (report.done or refusals)):
        return Refused(reason=earlier.reason, detail=earlier.detail)
    return next((Refused(reason=reason, detail=count.example) for reason, count in refusals.items()), None)
