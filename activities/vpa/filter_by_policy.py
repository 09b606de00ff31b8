"""Runs the planner, which gives each pod an action or a reason. It writes nothing."""

import time
from dataclasses import dataclass, replace

from temporalio import activity

from activities.vpa.list_pods import VpaPods
from activities.vpa.payloads import Planned, PlanRequest
from activities.vpa.plan_guard import intent_of
from podfit.kube.client import KubeClient
from podfit.kube.throttle import urgency
from podfit.rules.katalyst.current import as_resized, resource_lists
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Step
from podfit.rules.planner import plan

# Before compression, which leaves a fifth or less. Temporal refuses a payload of 2 MiB, and a message of 4 MB.
MOST_STEP_BYTES = 4 * 2**20


@activity.defn(name="filter_by_policy")
@dataclass
class FilterByPolicy:
    kube: KubeClient
    pods: VpaPods
    options: Options

    async def __call__(self, request: PlanRequest) -> Planned:
        context, vpa = request.context, request.context.vpa
        with urgency(request.urgent):
            (found, exact), now = await self.pods.recall(context, request.listed), time.time()
            decided = plan(context, found, self.options, now, request.readings)
            # A list is also too old to count budgets from after a wait for Prometheus.
            if (not exact or request.readings) and any(step.disruptive for step in decided.steps):
                found, now = await self.pods.read_exactly(context), time.time()
                decided = plan(context, found, self.options, now, request.readings)
        if not decided.probe:
            self.pods.forget(request.listed)
        steps, pods = first_that_fit(decided.steps), found.pods
        stay_open = decided.stay_open and not self.kube.dry_run
        return Planned(
            plan=replace(decided, steps=steps, verdicts=[], standing=[], stay_open=stay_open),
            at=now,
            intent=intent_of(vpa, flapping=request.flapping),
            resource_lists=resource_lists(vpa, pods),
            resource_lists_after=resource_lists(vpa, as_resized(pods, steps)) if steps else None,
            more=len(steps) < len(decided.steps) and not self.kube.dry_run,
        )


def first_that_fit(steps: list[Step], room: int = MOST_STEP_BYTES) -> list[Step]:
    for index, step in enumerate(steps):
        texts = (step.refusal_record, step.message, *filter(None, (step.annotations or {}).values()))
        room -= 200 + 150 * len(step.containers) + sum(map(len, texts))
        if room < 0 and index:
            return steps[:index]
    return steps
