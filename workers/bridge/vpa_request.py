"""Whether a pass over a VPA would write anything."""

from activities.key import Key
from podfit.api.size import Size
from podfit.api.vpa import Flavor
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import conditions_for, status_patch
from podfit.rules.katalyst.upkeep import plan_upkeep
from podfit.rules.model.context import PodSet, VpaContext
from podfit.rules.model.hpa_conversion import hpas_to_tend, plan_hpa
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Phase, Plan
from podfit.rules.model.reasons import ANSWERS_TO_HARM, Reason
from podfit.rules.pod.boost import is_left_behind
from podfit.rules.sizing.refusals import quota_refusal
from workers.bridge.controller import QUOTA_ROOM, SyncRequest


def request_once_gone(key: Key, state: ClusterState, options: Options) -> SyncRequest | None:
    standard = key.kind == Flavor.STANDARD
    links = not standard and plan_upkeep(key.namespace, key.name, None, None, state).due
    hpas = hpas_to_tend(key.namespace, f"{key.kind}/{key.name}", None, state, options)
    boosted = (each for each in state.pods.by("boosted", "", True) if each.namespace == key.namespace)
    boosts = standard and any(is_left_behind(each, key.name, state, options) for each in boosted)
    work = frozenset(name for name, due in (("links", links), ("hpas", hpas), ("boosts", boosts)) if due)
    return SyncRequest(cause="the VPA is gone", work=work, left_boosts=boosts) if work else None


def request_for(
    context: VpaContext,
    pods: PodSet,
    decided: Plan,
    state: ClusterState,
    options: Options,
    now: float,
    *,
    dry_run: bool,
) -> SyncRequest | None:
    vpa = context.vpa
    work = {f"pods:{step.action}:{step.reason}" for step in decided.steps}
    at_once = bool(decided.steps or decided.notices)
    # A dry run stores no state, and would be asked to for ever.
    due = at_once or (decided.state is not None and not dry_run)
    at_once |= due and bool(decided.rollout or decided.phase is not Phase.STEADY)
    work.add(f"state:{decided.fingerprint}")
    hpas = hpas_to_tend(vpa.namespace, vpa.key, context, state, options)
    if writes := {f"hpa:{each.name}" for each in hpas if plan_hpa(each, vpa.key, context, pods, options, now)}:
        work |= writes
        due = at_once = True
    if not vpa.standard:
        if plan_upkeep(vpa.namespace, vpa.name, vpa, context.match.workload, state).due:
            work.add("links")
            due = at_once = True
        conditions = conditions_for(context, decided, options)
        if status_patch(context, conditions, resource_lists(vpa, pods.pods), now):
            work.add("status:" + ",".join(f"{each.status} {each.reason}" for each in conditions))
            due = True
            # Someone may be waiting for this one; the counts on the way there can be merged.
            at_once |= conditions[1].status == "True"
    if decided.refused and _quota_has_room(decided, pods, state):
        work.add(QUOTA_ROOM)
    if timer := _timer(decided):
        work.add(timer)
    elif not due:
        return None
    uids = frozenset(step.uid for step in decided.steps)
    cause = context.match.problem or decided.describe()
    return SyncRequest(
        cause=cause,
        intent=vpa.intent(),
        work=frozenset(work),
        pods=uids,
        can_wait=not at_once,
        run_retries=(bool(uids) and not decided.stay_open) or not due,
        once=not (due or decided.stay_open),
        urgent=any(step.reason in ANSWERS_TO_HARM for step in decided.steps),
    )


def _quota_has_room(decided: Plan, pods: PodSet, state: ClusterState) -> bool:
    """For the first resize, which is the one that a pass tries first."""
    step = next((each for each in decided.steps if each.containers), None)
    pod = next((each for each in pods.pods if step and each.name == step.pod), None)
    if step is None or pod is None or not (quotas := state.quotas.in_namespace(pod.namespace)):
        return False
    sizes = pod.sizes
    changes = [zip(sizes[each.name], each.size, strict=True) for each in step.containers]
    growth = (sum(new - (old or 0) for old, new in column if new) for column in zip(*changes, strict=True))
    return quota_refusal(quotas, pod, Size(*growth)) is None


def _timer(decided: Plan) -> str:
    """What a workflow has to be running for, with nothing to write yet.

    It keeps the timers of boosts and gates, so that they outlive the bridge. Throttling is not worth an open run.
    """
    if decided.probe:
        return "gates" if decided.stay_open else f"reading:{decided.probe.round}"
    waits = decided.stay_open and Reason.BOOSTED in decided.tally and not decided.steps
    return f"boost:{int(decided.look_again_at or 0)}" if waits else ""
