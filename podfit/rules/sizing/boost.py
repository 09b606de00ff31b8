"""The CPU that a new pod gets on top of its size until it has started, and the adjustment for another's boost."""

from collections.abc import Iterator
from functools import partial

from podfit.api.boost import NO_BOOST, Boost
from podfit.api.constraints import Quota
from podfit.api.pod import Container, Pod
from podfit.api.quantity import INT64_MAX
from podfit.api.size import Size, Sizes
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import Reason
from podfit.rules.model.totals import pod_totals
from podfit.rules.sizing.given import Amendment, Given
from podfit.rules.sizing.nodes import node_refusal
from podfit.rules.sizing.part_way import as_far_as_fits
from podfit.rules.sizing.qos import qos_class
from podfit.rules.sizing.refusals import creation_refusal, quota_refusal

BY_OPERATOR = "kube-startup-cpu-boost has raised its CPU, and will take that back"


def leave_anothers_boost(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    for each in given.pod.resizable if given.pod.boosted else ():
        if each.boost and each.boost.by_operator:
            yield Amendment(each.name, "cpu", each.spec, Reason.BOOSTED, BY_OPERATOR)


def boost_for(inputs: PlanInput, container: Container) -> Boost:
    vpa = inputs.vpa
    # A sidecar is boosted only by a policy of its own.
    if container.role != "app":
        return (container.name in vpa.rules and vpa.rules[container.name].boost) or NO_BOOST
    return vpa.rule_for(container.name).boost or vpa.boost or inputs.controls.boost


def boosted_sizes(inputs: PlanInput, pod: Pod, sizes: Sizes, quotas: list[Quota]) -> Sizes:
    """As much of each boost as leaves the pod able to run, and to be resized back."""
    can_end = inputs.surroundings.server.can_resize and not (pod.windows or pod.pod_level_resources)
    if not (inputs.vpa.asks_for_boost and can_end):
        return sizes
    own = (each for each in pod.resizable if not (each.boost and each.boost.by_operator))
    wanted = sizes | {each.name: _raised(inputs, each, sizes[each.name]) for each in own}
    boosted = as_far_as_fits(sizes, wanted, "cpu", partial(_can_run, inputs, pod, quotas))
    return boosted if qos_class(pod, boosted) == qos_class(pod, sizes) else sizes


def _raised(inputs: PlanInput, container: Container, size: Size) -> Size:
    """No resize can remove a request, so a container without one gets none."""
    boost, base, limit = boost_for(inputs, container), size.cpu_request or 0, size.cpu_limit
    request = min(base * boost.factor + boost.extra, inputs.options.max_allowed_cpu_boost or INT64_MAX)
    if limit and inputs.vpa.rule_for(container.name).requests_only:
        request = min(request, limit - 1)
    elif limit and base:
        limit = limit * request // base
    return size.with_resource("cpu", request, limit) if request > base > 0 else size


def _can_run(inputs: PlanInput, pod: Pod, quotas: list[Quota], sizes: Sizes) -> bool:
    # Of a pod that no present node is open to, nothing is known.
    unplaced = inputs.pod_set.rooms.get(pod.placement.key) == [] and not inputs.options.largest_node
    return not (
        creation_refusal(pod, sizes, inputs.surroundings.limit_range)
        or quota_refusal(quotas, pod, pod_totals(pod, sizes))
        or (not unplaced and node_refusal(inputs, pod, sizes))
    )
