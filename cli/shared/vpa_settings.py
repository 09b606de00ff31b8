"""A VPA's settings by their names in a policy, each with where it is from."""

from collections.abc import Iterator

from podfit.api import annotations as keys
from podfit.api.base import Json, object_at
from podfit.api.boost import NO_BOOST
from podfit.api.records.inherited import Choice, Inherited, Setting
from podfit.api.size import RESOURCES, format_amount
from podfit.api.times import format_duration
from podfit.api.translate import translate
from podfit.api.vpa import ContainerRule, Flavor, Mode, Vpa
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.model.controls import parse_stages
from podfit.rules.model.options import Options
from podfit.rules.onboarding.generated import OnboardingOptions, vpa_once_rolled_out
from podfit.rules.policy.settings import WorkloadSettings, default_pacing

DEFAULT = "podfit's default"
IGNORE = "Ignore"
_NAMES = {
    keys.MODE: "mode",
    keys.RISK: "risk",
    keys.LIMITS: "limits",
    keys.HPA: "hpa",
    keys.STAGES: "stages",
    keys.SOAK: "soak",
    keys.MAX_STEP: "maxStep",
    keys.WINDOW: "window",
    keys.GATES: "gates",
    keys.STARTUP_BOOST: "startupBoost",
}


def wanted_vpa(settings: WorkloadSettings, raw: Json | None) -> Json | None:
    """The workload's VPA once every rollout is over, given the one that it has."""
    choice = settings.wanted.choice
    # podfit changes nothing under a policy that it cannot use, and makes no VPA for a misspelt label.
    if any(each.problem for each in settings.selected_by[:1]) or (choice is None and raw is None):
        return raw
    if choice is Choice.OFF and not settings.theirs:
        return None
    options = OnboardingOptions(has_stages=bool(parse_stages(settings.policies.options.stages)))
    return vpa_once_rolled_out(settings, raw, options, choice or Choice.RECOMMEND)


def settings_in(flavor: Flavor, raw: Json, inherited: Inherited, options: Options, risk: str) -> dict[str, Setting]:
    """`inherited` is what the VPA has taken, and `risk` is the flag's."""
    vpa, taken = translate(flavor, raw), inherited.settings
    given = {keys.HPA: "hold"} | default_pacing(has_stages=False) if vpa.generated else {}
    otherwise = {
        keys.RISK: _by_flag("risk", risk, AdviceOptions.risk),
        keys.LIMITS: Setting(value=vpa.limits, source=DEFAULT),
        keys.HPA: Setting(value="hold", source=DEFAULT),
        keys.STAGES: _by_flag("stages", options.stages, Options.stages),
        keys.SOAK: _by_flag("soak", format_duration(options.soak), format_duration(Options.soak)),
        keys.MAX_STEP: Setting(value="none", source=DEFAULT),
        keys.WINDOW: _by_flag("window", options.window, Options.window),
    }
    found = {"mode": _mode(vpa, inherited)}
    for key, name in _NAMES.items():
        if key in vpa.inherited and key in taken:
            found[name] = taken[key]
        elif (value := vpa.annotations.get(key)) is not None and key != keys.MODE:
            found[name] = Setting(value=value, source=DEFAULT if given.get(key) == value else vpa.key)
        elif key in otherwise:
            found[name] = otherwise[key]
    return found | dict(_container_policies(vpa, raw))


def _by_flag(name: str, value: str, default: str) -> Setting:
    return Setting(value=str(value), source=DEFAULT if value == default else f"the flag --{name}")


def _mode(vpa: Vpa, inherited: Inherited) -> Setting:
    chosen = inherited.settings.get(keys.MODE)
    source = chosen.source if chosen else f"the label {keys.MODE}"
    if not vpa.generated:
        by_others = source if inherited.update_mode else DEFAULT
        return Setting(value=vpa.mode_name, source=vpa.key if vpa.states_mode else by_others)
    choice = vpa.annotations[keys.GENERATED]
    if vpa.mode is not (Mode.IN_PLACE if choice == Choice.APPLY else Mode.OFF):
        return Setting(value=vpa.mode_name, source=vpa.key)
    return Setting(value=IGNORE if choice == Choice.OFF else choice.capitalize(), source=source)


def _container_policies(vpa: Vpa, raw: Json) -> Iterator[tuple[str, Setting]]:
    """What the VPA would not have by itself is the policy's."""
    annotations = object_at(raw, "metadata", "annotations") | {keys.INHERITED: ""}
    own = translate(vpa.flavor, raw | {"metadata": raw["metadata"] | {"annotations": annotations}}).rules
    plain = _fields(ContainerRule())
    for container, rule in sorted(vpa.rules.items()):
        stated = _fields(own.get(container) or own.get("*") or ContainerRule())
        for field, value in _fields(rule).items():
            if value != plain[field]:
                is_own = value == stated[field]
            elif field == "mode" and container != "*":
                # An entry that sets nothing still takes the place of `*`.
                is_own = container in own
            else:
                continue
            source = vpa.key if is_own else f"sizingpolicy/{vpa.policy}"
            yield f"containers[{container}].{field}", Setting(value=value, source=source)


def _fields(rule: ContainerRule) -> dict[str, str]:
    bounds = {"minAllowed": rule.minimum, "maxAllowed": rule.maximum}
    fields = {
        f"{name}.{each}": format_amount(each, bounds[name].request(each)) for name in bounds for each in RESOURCES
    }
    sized = ",".join(["cpu"] * rule.sizes_cpu + ["memory"] * rule.sizes_memory)
    boost = rule.boost or NO_BOOST
    raised = f"+{boost.extra}m" if boost.extra else f"{boost.factor}x"
    return fields | {
        "mode": "Auto" if sized else "Off",
        "controlledResources": sized or "cpu,memory",
        "controlledValues": "RequestsOnly" if rule.requests_only else "RequestsAndLimits",
        "oomBumpUpRatio": f"{rule.oom_ratio:g}",
        "oomMinBumpUp": format_amount("memory", rule.oom_bytes),
        "startupBoost": "none" if boost == NO_BOOST else f"{raised} for {format_duration(boost.seconds)}",
    }
