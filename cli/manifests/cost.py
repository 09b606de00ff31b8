"""Counts what a plan would cost, before it is made."""

from collections.abc import Mapping

from cli.layout import counted
from cli.manifests import limits
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.selector import parse_selector
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.rules.model.matching import cached_pods, match_workload


def count_plan(vpa: Vpa, state: ClusterState, budget: limits.Budget, made_by: Mapping[tuple[str, Ref], str]) -> None:
    """A pod counts for each VPA that selects it. `made_by` has the field that asked for a workload's pods."""
    place, match = budget.place, match_workload(vpa, state)
    # The template is sized too, for what new pods would get.
    template = state.template_holder(match.workload).template if match.workload else {}
    budget.spend(limits.PLANNED_CONTAINERS, limits.VPA_WEIGHT + len(template))
    if not match.workload or match.problem:
        return
    pods = selected_pods(match.workload, match.selector, state, budget)
    containers = [each for pod in pods for each in pod.containers]
    many = counted(len(containers), "container")
    budget.place = made_by.get((vpa.namespace, match.workload.ref), f"{place}: spec.targetRef")
    cost = len(containers) + limits.POD_WEIGHT * len(pods)
    budget.spend(limits.PLANNED_CONTAINERS, cost, f"{vpa.key} has {counted(len(pods), 'pod')} with {many}")
    budget.place = place
    against = {
        "LimitRanges": len(state.limit_ranges.in_namespace(vpa.namespace)),
        "ResourceQuotas": len(state.quotas.in_namespace(vpa.namespace)),
        "other resources than CPU and memory": max((len(each.other) for each in containers), default=0),
    }
    for what, count in against.items():
        cost = count * (len(containers) + limits.VPA_WEIGHT)
        budget.spend(limits.COMPARISONS, cost, f"{many} against {count} {what}")


def selected_pods(workload: Workload, selector: str, state: ClusterState, budget: limits.Budget) -> list[Pod]:
    namespace = workload.namespace
    pods = len([*state.pods_under(namespace, workload.ref), *state.pods_without_controller(namespace)])
    terms = len(parse_selector(selector))
    what = f"{workload.ref}'s spec.selector of {counted(terms, 'term')} against {counted(pods, 'pod')}"
    budget.spend(limits.COMPARISONS, pods * terms, what)
    return cached_pods(workload, selector, state)
