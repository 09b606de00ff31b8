"""From a workload's settings to the next write that its VPA needs.

A VPA that leaves mode `apply` is first switched off and marked `podfit.dev/restoring`, in one write. The mark comes
off once the pods have their template's size, and only then is the VPA deleted. So no crash leaves pods cut.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from podfit.api import annotations as keys
from podfit.api.backup import COMPARED, Backup
from podfit.api.base import Json
from podfit.api.constraints import says_paused
from podfit.api.meta import Ref
from podfit.api.records.inherited import Choice, Inherited
from podfit.api.records.inherited import read_choice as read_choice
from podfit.api.records.reading import read_state
from podfit.api.selector import selects
from podfit.api.vpa import Flavor, Mode, Vpa, generated_name
from podfit.cache.cluster import ClusterState
from podfit.rules.onboarding.generated import OnboardingOptions, change_of_settings, new_vpa, with_edits
from podfit.rules.policy.policies import UNSEEN, Policies
from podfit.rules.policy.settings import WorkloadSettings, stands_alone, target_of, written_by_a_person

_EFFECTS = {
    Choice.RECOMMEND: "recommends sizes and changes no pod",
    Choice.APPLY: "resizes its pods in stages, and goes back if that does harm",
}
_NO_LABEL = f"the label {keys.MODE} is gone"
_PODS_GO_BACK = "Its pods are now to go back to their template's size"
_PODS_STAY = "With --keep-sizes running pods keep the sizes that they have, and are no longer watched for harm"


class Write(NamedTuple):
    verb: Literal["create", "patch", "restore", "delete", ""]
    """`restore` is for the pods and the HPAs. Empty if there is only something to say."""
    body: Json
    reason: str
    message: str
    warning: bool = False
    theirs: Vpa | None = None
    """Set where it is for a VPA that a person wrote."""


class _Case(NamedTuple):
    settings: WorkloadSettings
    ours: Vpa | None
    backup: Backup | None
    options: OnboardingOptions

    @property
    def has_resized(self) -> bool:
        """Whether pods may have sizes that nothing has taken back yet."""
        if self.ours:
            return self.ours.mode is not Mode.OFF or _has_resized(self.ours.annotations)
        return self.backup is not None and _has_resized(self.backup.annotations)


def plan_onboarding(
    namespace: str,
    ref: Ref,
    state: ClusterState,
    options: OnboardingOptions,
    *,
    sees_namespaces: bool,
    backup: Backup | None = None,
    policies: Policies = UNSEEN,
) -> Write | None:
    """For the generated VPA."""
    name, workload = generated_name(ref), state.workload(namespace, ref)
    namesake = state.vpas[Flavor.STANDARD].get(namespace, name)
    ours = namesake if namesake and namesake.generated else None
    home = state.namespaces.get("", namespace)
    if (ours and ours.deleting) or (home and home.deleting) or (workload and workload.deleting):
        return None
    if not workload or not selects(options.label_selector, workload.labels):
        return _removal(ours, "its workload is gone, or no longer matches --label-selector")
    backup = backup if ours or not namesake else None
    settings = WorkloadSettings(workload, home, policies, ours, backup)
    case = _Case(settings, ours, backup, options)
    if theirs := written_by_a_person(namespace, ref, state):
        why = f"{theirs.key} is for this workload, and a person's VPA wins"
        return _leaving(case, why) if theirs.mode is Mode.OFF else _removal(ours, why)
    if not stands_alone(workload, state):
        return _leaving(case, "its workload belongs to another")

    if keys.MODE not in workload.labels and not sees_namespaces:
        return None
    label, choice = _what_chose(settings.allowed), settings.allowed.choice
    if choice is None:
        return _in_doubt(case, label)
    if choice is Choice.OFF:
        gone = f"{settings.has.policy.title} no longer covers it" if settings.has.policy else _NO_LABEL
        return _leaving(case, f"of {label}" if label else gone) or _about_locks(settings.allowed)
    if namesake and not ours:
        return Write("", {}, "NameTaken", f"{label} has no effect, since vpa/{name} is not podfit's", warning=True)
    if ours is None and ref.short_kind == "replicaset" and not workload.replicas:
        return None
    # Only a change of the choice is passed on, so a person's edit of the VPA stands.
    if ours is None or ours.annotations[keys.GENERATED] != choice:
        write = _change(case, choice, "Onboarded", f"because of {label}, vpa/{name} {_EFFECTS[choice]}")
    elif settings.is_behind:
        write = _change(case, choice, "SettingsChanged", _describe(ours, settings.allowed))
    else:
        return _restoring(ours, f"of {label}")
    return _about_locks(settings.allowed, write)


def plan_inheritance(
    namespace: str, ref: Ref, state: ClusterState, options: OnboardingOptions, policies: Policies
) -> Write | None:
    """For the VPAs that people wrote for this very workload. Only podfit's own annotations are ever written."""
    home, first = state.namespaces.get("", namespace), written_by_a_person(namespace, ref, state)
    for vpa in state.vpas_targeting(namespace, ref):
        if vpa.generated or vpa.deleting or (home and home.deleting):
            continue
        workload = target_of(vpa, state)
        # Its labels are not known, as when it is made again.
        if state.workload_kind(ref) and not workload.uid:
            continue
        # A rollout goes by the VPA that wins the pods.
        settings = WorkloadSettings(workload, home, policies, vpa, needs_turn=vpa is first)
        allowed = settings.allowed
        if settings.is_behind:
            annotations, message = {keys.INHERITED: settings.record(allowed)}, _describe(vpa, allowed)
            if settings.acts and not settings.acts_with(allowed) and not options.keep_sizes:
                annotations[keys.RESTORING], message = "true", f"{message}. {_PODS_GO_BACK}"
            elif settings.acts_with(allowed) and keys.RESTORING in vpa.annotations:
                annotations[keys.RESTORING] = None
            body = {"metadata": {"resourceVersion": vpa.version, "annotations": annotations}}
            return _about_locks(allowed, Write("patch", body, "SettingsChanged", message, theirs=vpa))
        if vpa.mode is Mode.OFF and (write := _restoring(vpa, f"of {_what_chose(allowed)}")):
            return write._replace(theirs=vpa)
    return None


def plan_backup(namespace: str, ref: Ref, state: ClusterState, backup: Backup | None) -> dict[str, str | None] | None:
    """The annotations that the backup should have, if it does not."""
    vpa, workload = state.vpas[Flavor.STANDARD].get(namespace, generated_name(ref)), state.workload(namespace, ref)
    home = state.namespaces.get("", namespace)
    if workload is None or workload.deleting or (home and home.deleting):
        return None
    wanted: dict[str, str | None] = {}
    if vpa and vpa.generated:
        wanted = {key: vpa.annotations.get(key) for key in COMPARED}
    elif backup and (theirs := written_by_a_person(namespace, ref, state)) and theirs.mode is not Mode.OFF:
        wanted = {keys.GENERATED: Choice.OFF, keys.RESTORING: None}
    has = backup.annotations if backup and backup.workload_uid == workload.uid else {}
    return wanted if any(has.get(key) != value for key, value in wanted.items()) else None


def _what_chose(inherited: Inherited) -> str:
    mode = inherited.settings.get(keys.MODE)
    if mode is None:
        return ""
    return f"{keys.MODE}={mode.value} on {mode.source}" if mode == inherited.overrides.get(keys.MODE) else mode.source


def _describe(vpa: Vpa, inherited: Inherited) -> str:
    sources = {each.source for key, each in inherited.settings.items() if key != keys.MODE}
    sources |= {inherited.policy.title} if inherited.policy else set()
    return f"{vpa.key} takes what it does not state itself from {', '.join(sorted(sources)) or 'the flags alone'}"


def _about_locks(inherited: Inherited, write: Write | None = None) -> Write | None:
    """Whoever set it relies on it."""
    if not (message := "; ".join(inherited.overruled)):
        return write
    if write is None:
        return Write("", {}, "Locked", message, warning=True)
    return write._replace(reason="Locked", message=f"{message}. Otherwise {write.message}", warning=True)


def _has_resized(annotations: Mapping[str, str]) -> bool:
    return annotations.get(keys.GENERATED) == Choice.APPLY or keys.RESTORING in annotations


def _change(case: _Case, choice: Choice, reason: str, message: str, *, warning: bool = False) -> Write:
    settings, ours, backup, options = case
    workload, allowed = settings.workload, settings.allowed
    if ours:
        body = change_of_settings(ours, choice, settings.has, allowed, options)
    else:
        edits = backup.annotations.get(keys.EDITS, "") if backup else ""
        body = with_edits(new_vpa(workload, choice, options, allowed), edits)
    annotations = body["metadata"]["annotations"]
    if ours is None and backup:
        annotations |= _brought_back(backup)
    if (record := settings.record(allowed)) or (ours and keys.INHERITED in ours.annotations):
        annotations[keys.INHERITED] = record
    if choice is Choice.APPLY:
        annotations |= {keys.RESTORING: None} if ours and keys.RESTORING in ours.annotations else {}
        paused = says_paused(ours.annotations if ours else annotations)
        message += f". It is still paused; `podfit resume {generated_name(workload.ref)}` lifts that" * paused
    elif (case.has_resized or choice is Choice.OFF) and not (ours and ours.annotations[keys.GENERATED] == choice):
        annotations |= {} if options.keep_sizes else {keys.RESTORING: "true"}
        message += f". {_PODS_STAY if options.keep_sizes else _PODS_GO_BACK}"
    return Write("patch" if ours else "create", body, reason, message, warning)


def _brought_back(backup: Backup) -> dict[str, str]:
    anew = (keys.GENERATED, keys.RESTORING, keys.INHERITED, keys.EDITS)
    kept = {key: value for key, value in backup.annotations.items() if key not in anew}
    if backup.annotations.get(keys.GENERATED) == Choice.OFF and keys.STATE in kept:
        # podfit has been away, so it cannot know what pods have run since.
        try:
            kept[keys.STATE] = read_state(kept[keys.STATE]).but(trial=None, proven={}, proven_at=0).encode()
        except ValueError:
            return kept
    return kept


def _leaving(case: _Case, why: str) -> Write | None:
    """A VPA that was deleted before its pods were restored is made again for that."""
    ours, keeps = case.ours, case.options.keep_sizes
    if ours and ours.annotations[keys.GENERATED] == Choice.OFF:
        return _restoring(ours, why) or _removal(ours, why)
    if not keeps and (case.has_resized or (ours and keys.STATE in ours.annotations)):
        message = f"vpa/{generated_name(case.settings.workload.ref)} is switched off, because {why}"
        return _change(case, Choice.OFF, "Restoring", message)
    return _removal(ours, f"{why}. {_PODS_STAY}" if case.has_resized else why)


def _restoring(ours: Vpa, why: str) -> Write | None:
    return Write("restore", {}, "Restored", f"restored because {why}") if keys.RESTORING in ours.annotations else None


def _removal(ours: Vpa | None, why: str) -> Write | None:
    if ours is None:
        return None
    guard = {"preconditions": {"uid": ours.uid, "resourceVersion": ours.version}}
    return Write("delete", guard, "Offboarded", f"removed vpa/{ours.name}, because {why}")


def _in_doubt(case: _Case, label: str) -> Write:
    """It may be a misspelt `off` or a misspelt `apply`, so it counts as `recommend`, which forgets nothing."""
    ours, message = case.ours, f"{label}: write recommend, apply or off. No pod is cut meanwhile"
    if ours.annotations[keys.GENERATED] != Choice.RECOMMEND if ours else case.has_resized:
        return _change(case, Choice.RECOMMEND, "InvalidMode", message, warning=True)
    return (ours and _restoring(ours, f"of {label}")) or Write("", {}, "InvalidMode", message, warning=True)
