"""One VPA's plan, boiled down to what people ask about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from podfit.api.pod import Pod
from podfit.api.size import Sizes
from podfit.api.translate import translate
from podfit.api.vpa import Mode, Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.admission.preview import Preview, preview_new_pod
from podfit.rules.katalyst.recommendation import recommendation_of, targets_write
from podfit.rules.model.context import VpaContext, gather
from podfit.rules.model.hpa_conversion import hpas_to_tend, plan_hpa
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action, Plan, Step, Verdict
from podfit.rules.model.reasons import EXEMPT, FAILURES, OBSTACLES, SATISFIED, Reason
from podfit.rules.planner import plan
from podfit.rules.savings.prices import Requests

NO_PODS = "NoPodsMatched"
ROLLING_OUT = "RollingOut"

_NOT_COUNTED = frozenset({Reason.NOT_SELECTED, Reason.TERMINATED, Reason.TERMINATING, Reason.OTHER_VPA})
_ALARMING = (
    OBSTACLES | FAILURES | {Reason.IN_PLACE_RESIZE_UNSUPPORTED, Reason.INFEASIBLE, Reason.ERROR, Reason.UNHEALTHY}
)


_HOLD_DISRUPTIONS = (
    Reason.WEBHOOK_UNAVAILABLE,
    Reason.REPLACEMENT_UNSIZED,
    Reason.WAITING_FOR_REPLACEMENT,
    Reason.POD_DISRUPTION_BUDGET,
    Reason.SEVERAL_BUDGETS,
    Reason.DISRUPTION_BUDGET,
    Reason.TOO_FEW_REPLICAS,
    Reason.EVICTION_REQUIREMENTS,
    Reason.NODE_TOO_SMALL,
    Reason.QUOTA,
    Reason.COOLDOWN,
    Reason.DO_NOT_DISRUPT,
    Reason.JOB_RUNNING,
    Reason.WORKLOAD_ROLLING_OUT,
)


class EvictionHold(NamedTuple):
    reason: Reason
    pods: int
    detail: str


class PodPlan(NamedTuple):
    pod: Pod
    verdict: Verdict
    step: Step | None
    recommended: Sizes

    @property
    def wanted(self) -> Sizes:
        return self.verdict.wanted or self.pod.sizes


class Totals(NamedTuple):
    pods: int
    on_target: int
    requested: Requests
    recommended: Requests

    @staticmethod
    def of(pods: list[PodPlan]) -> "Totals":
        requested = Requests.total(Requests.of(size) for each in pods for size in each.pod.current_sizes.values())
        recommended = Requests.total(Requests.of(size) for each in pods for size in each.recommended.values())
        return Totals(len(pods), sum(each.verdict.reason in SATISFIED for each in pods), requested, recommended)


@dataclass(frozen=True)
class VpaPlan:
    context: VpaContext
    plan: Plan
    pods: list[PodPlan]
    new_pod: Preview | None
    hpa_changes: list[str]
    """Those that are due. The plan is of what can be done before them."""
    rate_limit: str = ""
    """Set if the cluster-wide limit on evictions is in use."""

    @property
    def vpa(self) -> Vpa:
        return self.context.vpa

    @cached_property
    def own_pods(self) -> list[PodPlan]:
        return [each for each in self.pods if each.verdict.reason not in _NOT_COUNTED]

    @property
    def evictions(self) -> int:
        return sum(step.action is Action.EVICT for step in self.plan.steps)

    @property
    def eviction_holds(self) -> list[EvictionHold]:
        """What keeps pods from being evicted or restarted."""
        reasons = (*_HOLD_DISRUPTIONS, *([Reason.OUTSIDE_WINDOW] if self.vpa.mode is Mode.RECREATE else []))
        details = {each.reason: each.detail for each in reversed(self.plan.verdicts)}
        held = [EvictionHold(each, self.plan.tally[each].pods, details[each]) for each in reasons if each in details]
        if self.evictions and self.plan.refused:
            held.append(EvictionHold(self.plan.refused.reason, self.evictions, self.plan.refused.detail))
        if self.evictions and self.rate_limit:
            held.append(EvictionHold(Reason.RATE_LIMITED, self.evictions, self.rate_limit))
        return held

    @cached_property
    def state(self) -> tuple[str, str]:
        """The one word that matters most, and its detail."""
        plan, match = self.plan, self.context.match
        if trouble := plan.trouble or plan.refused:
            return trouble
        if plan.hold and (plan.tally or plan.hold not in (Reason.OFF, Reason.INITIAL)):
            return plan.hold, plan.hold_detail
        if not plan.tally:
            return NO_PODS, match.problem or (
                f"no pod matches {match.selector}" if match.selector else "it has no pods"
            )
        reason = min(plan.tally, key=lambda each: (_rank(each), -plan.tally[each].pods))
        if plan.rollout and reason not in _ALARMING:
            return ROLLING_OUT, plan.rollout
        return reason, next(each.detail for each in plan.verdicts if each.reason is reason)


def plan_vpas(vpas: list[Vpa], state: ClusterState, options: Options, now: float) -> list[VpaPlan]:
    return [_plan_vpa(with_recommendation(vpa, state, now), state, options, now) for vpa in in_order(vpas)]


def in_order(vpas: list[Vpa]) -> list[Vpa]:
    return sorted(vpas, key=lambda vpa: (vpa.namespace, vpa.name, vpa.flavor))


def grand_totals(plans: list[VpaPlan]) -> Totals:
    """A pod that several VPAs report on counts once, for the one that wins it."""
    losers_first = sorted(plans, key=lambda each: each.vpa.precedence, reverse=True)
    pods = {(each.pod.namespace, each.pod.name): each for one in losers_first for each in one.own_pods}
    return Totals.of(list(pods.values()))


def _plan_vpa(vpa: Vpa, state: ClusterState, options: Options, now: float) -> VpaPlan:
    context, pod_set = gather(vpa, state, options, now)
    decided = plan(context, pod_set, options, now)
    pods = {pod.name: pod for pod in pod_set.pods}
    steps = {step.pod: step for step in decided.steps if step.action is not Action.NOTE}
    pod_plans = [
        PodPlan(pods[each.pod], each, steps.get(each.pod), each.recommended or pods[each.pod].sizes)
        for each in decided.verdicts
    ]
    new_pod = preview_new_pod(vpa, state, options, now)
    if new_pod and new_pod.sizes != new_pod.template and vpa.standard and not context.surroundings.webhook:
        new_pod = new_pod._replace(why_not="no webhook renews its Lease, so for now they keep the template's")
    hpas = hpas_to_tend(vpa.namespace, vpa.key, context, state, options)
    writes = (plan_hpa(each, vpa.key, context, pod_set, options, now) for each in hpas)
    return VpaPlan(context, decided, pod_plans, new_pod, [each.message for each in writes if each])


def with_recommendation(vpa: Vpa, state: ClusterState, now: float) -> Vpa:
    """With the targets that a worker is about to copy from its recommendation object."""
    if vpa.standard or not recommendation_of(vpa, state) or not (patch := targets_write(vpa, state, None, now)):
        return vpa
    status = vpa.status | patch["status"]
    fresh = translate(vpa.flavor, {"metadata": {"name": vpa.name}, "spec": vpa.spec, "status": status})
    return replace(vpa, status=status, targets=fresh.targets, pod_targets=fresh.pod_targets, problem=fresh.problem)


def _rank(reason: Reason) -> int:
    if reason in _ALARMING:
        return 0
    if reason in SATISFIED:
        return 2
    return 3 if reason in EXEMPT or reason is Reason.TERMINATING else 1
