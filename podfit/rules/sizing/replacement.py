"""Whether the API server would admit the pod that replaces an evicted one."""

from dataclasses import replace

from podfit.api.pod import Pod
from podfit.api.size import Sizes
from podfit.api.vpa import Goal
from podfit.rules.model.reasons import Obstacle
from podfit.rules.sizing.adjustments import size_pod
from podfit.rules.sizing.given import Given
from podfit.rules.sizing.limit_ranger import as_created, limit_range_refusal, with_defaults
from podfit.rules.sizing.refusals import creation_refusal


def replacement_refusal(given: Given, wanted: Sizes) -> Obstacle | None:
    """It starts from the template and today's defaults, which need not be those that this pod was given."""
    if (obstacle := creation_refusal(given.pod, wanted, given.limit_range)) or not given.limit_range.items:
        return obstacle
    blank = _from_the_template(given)
    for limit_range in given.limit_range.in_each_order():
        # The webhook never spoils a pod, but it may not be able to mend one.
        if obstacle := limit_range_refusal(blank, {}, limit_range):
            pod = as_created(blank, limit_range)
            if creation_refusal(pod, with_defaults(pod, _by_the_webhook(given, pod), limit_range), limit_range):
                return obstacle
    return None


def _from_the_template(given: Given) -> Pod:
    template, containers = given.inputs.template | given.inputs.template_inits, []
    for each in given.pod.containers:
        spec = template.get(each.name, each.spec)
        sides = zip(spec.defaulted()[2:], each.spec[2:], each.memory_rounding, strict=True)
        request, limit = (added if new == old else 0 for new, old, added in sides)
        containers.append(each._replace(spec=spec.defaulted(), actual=None, memory_rounding=(request, limit)))
    return given.pod._replace(containers=tuple(containers))


def _by_the_webhook(given: Given, pod: Pod) -> Sizes:
    targets = {name: Goal(goal.size) for name, goal in given.targets.items()}
    return size_pod(replace(given, pod=pod, record=None, targets=targets, new=True)).sizes
