"""The adjustments for `podfit.dev/hpa`. A lower request raises utilisation, which an HPA answers with replicas."""

from collections.abc import Iterator

from podfit.api import annotations as keys
from podfit.api.hpa import Hpa
from podfit.api.size import Sizes, format_amount
from podfit.rules.model.controls import HpaMode
from podfit.rules.model.hpa_conversion import why_not_converted
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.given import Amendment, Given
from podfit.rules.sizing.qos import qos_class

# An HPA ignores usage within 10% of its target, and adds replicas in proportion to the excess.
_ROOM_PERCENT = 150


def leave_what_an_hpa_scales_on(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    mode = given.inputs.controls.hpa
    for hpa in _heeded(given):
        for name, resource in (each for each in given.targeted() if hpa.scales_on(*each)):
            why = f"{keys.HPA} is hold" if mode is HpaMode.HOLD else f"is not converted: {_why_not(given, hpa)}"
            detail = f"HorizontalPodAutoscaler {hpa.name} scales on {resource} utilisation, and {why}"
            yield Amendment(name, resource, given.pod.sizes[name], Reason.HELD_FOR_HPA, detail)


def keep_its_target_in_reach(given: Given, sizes: Sizes) -> Iterator[Amendment]:
    """Under a limit below the amount that an HPA scales at, pods would be throttled or killed and none be added."""
    for hpa, metric in ((one, each) for one in _heeded(given) for each in one.metrics if each.value):
        for name, resource in (each for each in given.targeted() if metric.covers(*each)):
            size, had = sizes[name], given.origin[name].limit(resource)
            needed = (metric.value or 0) * _ROOM_PERCENT // 100
            limit = min(needed, had or needed)
            if 0 < (size.limit(resource) or 0) < limit:
                guaranteed = qos_class(given.pod, sizes) == "Guaranteed"
                size = size.with_resource(resource, limit if guaranteed else size.request(resource), limit)
                sizes = sizes | {name: size}
                at = format_amount(resource, metric.value)
                detail = f"HorizontalPodAutoscaler {hpa.name} scales at {at} a pod, so the limit has to stay above that"
                yield Amendment(name, resource, size, Reason.HELD_FOR_HPA if guaranteed else None, detail)


def _heeded(given: Given) -> list[Hpa]:
    return [] if given.inputs.controls.hpa is HpaMode.WARN else given.inputs.surroundings.hpas


def _why_not(given: Given, hpa: Hpa) -> str:
    inputs = given.inputs
    return why_not_converted(hpa, inputs.vpa, inputs.controls, inputs.pod_set) or "that is the next step"
