"""The VPA steps that only read and decide.

They read from the worker's watches once those have caught up with what the bridge saw, and otherwise from the API
server. What surrounds a VPA (owners, other VPAs, limits) always comes from the watches.
"""

import time
from dataclasses import replace

from temporalio import activity

from activities.key import Key
from activities.seen import Seen
from activities.vpa_payloads import Fetched, FetchRequest, Listed, ListRequest, Planned, PlanRequest
from activities.vpa_pods import VpaPods
from podfit import metrics
from podfit.api.meta import is_object_name
from podfit.api.translate import translate
from podfit.api.vpa import Flavor, Vpa
from podfit.api.workload import Workload, summarize_workload
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotServed
from podfit.kube.informers import Informers
from podfit.rules.katalyst.current import as_resized, resource_lists
from podfit.rules.katalyst.upkeep import Upkeep, plan_upkeep
from podfit.rules.model.context import VpaContext, surroundings_of
from podfit.rules.model.hpa_conversion import hpas_to_tend
from podfit.rules.model.matching import match_found
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Step
from podfit.rules.planner import plan

# Before compression, which leaves a fifth or less. Temporal refuses a payload of 2 MiB, and a message of 4 MB.
MOST_STEP_BYTES = 4 * 2**20


async def read_vpa(kube: KubeClient, flavor: Flavor, namespace: str, name: str) -> Vpa | None:
    try:
        raw = await kube.find(flavor.kind, namespace, name) if is_object_name(name) else None
    except NotServed:
        return None
    return translate(flavor, raw) if raw else None


def intent_of(vpa: Vpa, *, restless: bool) -> str:
    """What must not change between a plan and its steps. A target that never rests would outdate every plan."""
    return (replace(vpa, targets={}, pod_targets={}) if restless else vpa).intent()


def first_that_fit(steps: list[Step], room: int = MOST_STEP_BYTES) -> list[Step]:
    for index, step in enumerate(steps):
        texts = (step.refusal_record, step.message, *filter(None, (step.annotations or {}).values()))
        room -= 200 + 150 * len(step.containers) + sum(map(len, texts))
        if room < 0 and index:
            return steps[:index]
    return steps


class VpaReading:
    def __init__(self, kube: KubeClient, informers: Informers, pods: VpaPods, options: Options) -> None:
        self._kube = kube
        self._informers = informers
        self._state = informers.state
        self._pods = pods
        self._options = options

    @activity.defn
    async def fetch_workload(self, request: FetchRequest) -> Fetched:
        key, state = request.key, self._state
        flavor = Flavor(key.kind)
        metrics.syncs.add(1, {"kind": key.kind})
        if not self._informers.scope.covers(key.namespace):
            return Fetched()
        vpa = await self._vpa(key, request.seen)
        workload = await self._workload(vpa, request.seen) if vpa else None
        upkeep = Upkeep() if flavor is Flavor.STANDARD else plan_upkeep(key.namespace, key.name, vpa, workload, state)
        if vpa is None:
            return Fetched(upkeep=upkeep, hpas=self._hpas(key, None))

        await self._informers.require(flavor.kind)
        if not state.server.can_resize:
            # The bridge may have seen an upgrade first.
            await self._informers.refresh_server(max_age=1)
        match = await self._informers.with_scales(lambda: match_found(vpa, workload, state))
        match = match._replace(workload=match.workload and match.workload.for_payload())
        context = VpaContext(vpa, match, surroundings_of(vpa, state, self._options, time.time()))
        return Fetched(subject=context, upkeep=upkeep, hpas=self._hpas(key, context))

    @activity.defn
    async def list_pods(self, request: ListRequest) -> Listed:
        return await self._pods.list(request.subject, request.seen)

    @activity.defn
    async def filter_by_policy(self, request: PlanRequest) -> Planned:
        context, vpa = request.subject, request.subject.vpa
        found, now = await self._pods.recall(context, request.listed), time.time()
        decided = plan(context, found.pods, self._options, now, request.readings)
        # Prometheus may have taken a while.
        if (found.may_lag or request.readings) and any(step.disruptive for step in decided.steps):
            found, now = await self._pods.read_afresh(context), time.time()
            decided = plan(context, found.pods, self._options, now, request.readings)
        if not decided.probe:
            self._pods.forget(request.listed)
        steps, pods = first_that_fit(decided.steps), found.pods.pods
        stay_open = decided.stay_open and not self._kube.dry_run
        return Planned(
            plan=replace(decided, steps=steps, verdicts=[], standing=[], stay_open=stay_open),
            at=now,
            intent=intent_of(vpa, restless=request.restless),
            resource_lists=resource_lists(vpa, pods),
            resource_lists_after=resource_lists(vpa, as_resized(pods, steps)) if steps else None,
            more=len(steps) < len(decided.steps) and not self._kube.dry_run,
        )

    def _hpas(self, key: Key, context: VpaContext | None) -> list[str]:
        found = hpas_to_tend(key.namespace, f"{key.kind}/{key.name}", context, self._state, self._options)
        return [each.name for each in found]

    async def _vpa(self, key: Key, seen: Seen | None) -> Vpa | None:
        """Only the API server can say that an object is gone."""
        flavor = Flavor(key.kind)
        caught_up = seen and await self._informers.has_seen(flavor.kind, seen.vpa)
        watched = self._state.vpas[flavor].get(key.namespace, key.name) if caught_up else None
        return watched or await read_vpa(self._kube, flavor, key.namespace, key.name)

    async def _workload(self, vpa: Vpa, seen: Seen | None) -> Workload | None:
        kind = self._state.workload_kind(vpa.target)
        if kind is None or "/" in vpa.target.name:
            return None
        caught_up = seen and await self._informers.has_seen(kind, seen.workload)
        if caught_up and (watched := self._state.workload(vpa.namespace, vpa.target)):
            return watched
        raw = await self._kube.find(kind, vpa.namespace, vpa.target.name)
        return summarize_workload(kind, raw) if raw else None
