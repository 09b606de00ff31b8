"""The size at which a VPA's pods end up, after every step and stage: what a scan shows and an export writes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from podfit.api.constraints import Quota
from podfit.api.limit_range import LimitRange
from podfit.api.pod import Pod
from podfit.api.sample import has_start_up
from podfit.api.size import RESOURCES, UNSET, Size, Sizes
from podfit.api.vpa import Mode, Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.admission.new_pod import inputs_of
from podfit.rules.model.compare import differing, mixed
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Adjusted
from podfit.rules.model.reasons import Obstacle
from podfit.rules.model.totals import pod_totals
from podfit.rules.rollout.machine import size_new_pod
from podfit.rules.sizing.refusals import creation_refusal, qos_change, quota_refusal

_MEBIBYTE = 2**20


class EndSize(NamedTuple):
    sizes: Sizes
    """Of the containers that the VPA sizes."""
    trail: tuple[Adjusted, ...] = ()
    growth: Size = UNSET
    """What all its pods would take beyond what they have, if the namespace has a quota."""
    on_trial: bool = False
    problem: str = ""


def end_size(
    vpa: Vpa,
    pod: Pod,
    state: ClusterState,
    options: Options,
    now: float,
    *,
    proven: bool = False,
    promised: Size = UNSET,
) -> EndSize:
    """`pod` is from the template, and mode Off counts as `apply`.

    `proven` asks for the last proven size while stages are trying another. `promised` is what other workloads
    are about to take from its quotas.
    """
    acting = replace(vpa, mode=Mode.IN_PLACE) if vpa.mode is Mode.OFF else vpa
    live = [each for each in state.pods_under(vpa.namespace, vpa.target) if each.live]
    pod = _standing_for(live, pod, vpa, state)
    inputs = inputs_of(acting, pod, state, options, now)
    if problem := vpa.problem or inputs.controls.problem:
        return EndSize({}, problem=f"{vpa.title}: {problem}")
    controls, limit_range = inputs.controls, inputs.surroundings.limit_range
    trial = controls.state.trial if proven and controls.stages and vpa.mode is not Mode.OFF else None
    # A last stage that has begun is open to new pods, though it has proven nothing yet.
    controls = controls._replace(state=controls.state.but(trial=trial.but(since=None))) if trial else controls
    inputs = replace(inputs, controls=controls._replace(stages=controls.stages if trial else (), max_step=None))
    sizing, _ = size_new_pod(inputs, inputs.pod_set.pods[:-1], pod, replaces=False)
    sizes, trail = _in_mebibytes(pod, sizing.sizes, limit_range), sizing.trail

    refusal = (None if vpa.standard else qos_change(pod, sizes)) or creation_refusal(pod, sizes, limit_range)
    quotas = state.quotas.in_namespace(vpa.namespace)
    growth = _growth(pod, sizes, live) if quotas else UNSET
    for resource in RESOURCES:
        if obstacle := refusal or _over_quota(quotas, pod, growth.of_resource(resource), promised):
            kept = mixed(sizes, pod.sizes, product(sizes, [resource]))
            sizes, trail, growth = kept, (*trail, *_held(sizes, kept, obstacle)), growth.taking(resource, UNSET)
    sized = {name: size for name, size in sizes.items() if name in sizing.goals or size != pod.sizes[name]}
    return EndSize(sized, trail, growth, trial is not None)


def _standing_for(live: list[Pod], pod: Pod, vpa: Vpa, state: ClusterState) -> Pod:
    """What holds a running pod holds the template too: a heap that misses a cut, and a DaemonSet's smallest node."""
    limits = {(name, size.memory_limit) for each in live for name, size in each.sizes.items()}
    if has_start_up(vpa.target.kind) and any(
        c.heap and (c.name, c.spec.memory_limit) in limits for c in pod.containers
    ):
        pod = pod._replace(phase="Running")
    bound = ((each, node) for each in live if each.placement.node and (node := state.nodes.get("", each.node)))
    smallest, _ = min(bound, key=lambda pair: pair[1].allocatable.memory_request or 0, default=(pod, None))
    return pod._replace(node=smallest.node, placement=smallest.placement)


def _in_mebibytes(pod: Pod, sizes: Sizes, limit_range: LimitRange) -> Sizes:
    """As people write them: up, unless the API server takes them only down."""

    def rounded(amount: int | None, was: int | None, up: bool) -> int | None:
        if amount is None or amount == was or amount % 10**6 == 0:
            return amount
        return (amount + (-amount % _MEBIBYTE if up else -(amount % _MEBIBYTE))) or amount

    for ups in product((True, False), repeat=2):
        whole = {
            name: size.with_resource("memory", *map(rounded, size[2:], pod.sizes[name][2:], ups))
            for name, size in sizes.items()
        }
        if whole == sizes or not creation_refusal(pod, whole, limit_range):
            return whole
    return sizes


def _growth(pod: Pod, sizes: Sizes, live: list[Pod]) -> Size:
    """Only in the values that rise above the template's."""
    totals, declared, has = pod_totals(pod, sizes), pod_totals(pod, {}), [pod_totals(each, {}) for each in live]
    return Size(
        *(
            max(sum((total or 0) - (each or 0) for each in theirs or [0]), 0) or None
            if (total or 0) > (was or 0)
            else None
            for total, was, *theirs in zip(totals, declared, *has, strict=True)
        )
    )


def _over_quota(quotas: list[Quota], pod: Pod, growth: Size, promised: Size) -> Obstacle | None:
    return quota_refusal([each._replace(room=_less(each.room, promised).only(growth)) for each in quotas], pod, growth)


def _less(room: Size, taken: Size) -> Size:
    return Size(*(None if left is None else left - (each or 0) for left, each in zip(room, taken, strict=True)))


def _held(wanted: Sizes, kept: Sizes, obstacle: Obstacle) -> Iterator[Adjusted]:
    for name, resource in differing(wanted, kept):
        before, after = (each[name].of_resource(resource) for each in (wanted, kept))
        yield Adjusted(str(obstacle.reason), name, resource, before, after, obstacle.reason, obstacle.detail, None)
