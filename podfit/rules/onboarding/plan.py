"""From a workload's label, or its namespace's, to the next write that its VPA needs.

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
from podfit.api.records.reading import read_state
from podfit.api.selector import selects
from podfit.api.vpa import Flavor, Mode, Vpa, generated_name
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.rules.onboarding.generated import Choice, OnboardingOptions, change_of_choice, new_vpa, stands_alone

# YAML reads an unquoted `off` as false, and some tools then quote that.
_SPELLINGS = {str(each): each for each in Choice} | {"false": Choice.OFF}
_EFFECTS = {
    Choice.RECOMMEND: "recommends sizes and changes no pod",
    Choice.APPLY: "resizes its pods in stages, and goes back if that does harm",
}
_PODS_GO_BACK = "Its pods are now to go back to their template's size"
_PODS_STAY = "With --keep-sizes running pods keep the sizes that they have, and are no longer watched for harm"


class Write(NamedTuple):
    verb: Literal["create", "patch", "restore", "delete", ""]
    """`restore` is for the pods and the HPAs. Empty if there is only something to say."""
    body: Json
    reason: str
    message: str
    warning: bool = False


class _Case(NamedTuple):
    workload: Workload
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
) -> Write | None:
    name, workload = generated_name(ref), state.workload(namespace, ref)
    namesake = state.vpas[Flavor.STANDARD].get(namespace, name)
    ours = namesake if namesake and namesake.generated else None
    home = state.namespaces.get("", namespace)
    if (ours and ours.deleting) or (home and home.deleting) or (workload and workload.deleting):
        return None
    if not workload or not selects(options.label_selector, workload.labels):
        return _removal(ours, "its workload is gone, or no longer matches --label-selector")
    case = _Case(workload, ours, backup if ours or not namesake else None, options)
    if theirs := _written_by_a_person(workload, state):
        why = f"{theirs.key} is for this workload, and a person's VPA wins"
        return _leaving(case, why) if theirs.mode is Mode.OFF else _removal(ours, why)
    if not stands_alone(workload, state):
        return _leaving(case, "its workload belongs to another")

    own = workload.labels.get(keys.MODE)
    if own is None and not sees_namespaces:
        return None
    # A Job that runs once is over before anything is known of it.
    text = own if own is not None or ref.short_kind == "job" else home.mode if home else None
    label = f"{keys.MODE}={text} on " + (str(ref) if own is not None else f"namespace {namespace}")
    choice = Choice.OFF if text is None else read_choice(text)
    if choice is None:
        return _in_doubt(case, label)
    if choice is Choice.OFF:
        return _leaving(case, f"the label {keys.MODE} is gone" if text is None else f"of {label}")
    if namesake and not ours:
        return Write("", {}, "NameTaken", f"{label} has no effect, since vpa/{name} is not podfit's", warning=True)
    if ours is None and ref.short_kind == "replicaset" and not workload.replicas:
        return None
    # Only a change of the label is passed on, so a person's edit of the VPA stands.
    if ours and ours.annotations[keys.GENERATED] == choice:
        return _restoring(ours, f"of {label}")
    return _change(case, choice, "Onboarded", f"because of {label}, vpa/{name} {_EFFECTS[choice]}")


def plan_backup(namespace: str, ref: Ref, state: ClusterState, backup: Backup | None) -> dict[str, str | None] | None:
    """The annotations that the backup should have, if it does not."""
    vpa, workload = state.vpas[Flavor.STANDARD].get(namespace, generated_name(ref)), state.workload(namespace, ref)
    home = state.namespaces.get("", namespace)
    if workload is None or workload.deleting or (home and home.deleting):
        return None
    wanted: dict[str, str | None] = {}
    if vpa and vpa.generated:
        wanted = {key: vpa.annotations.get(key) for key in COMPARED}
    elif backup and (theirs := _written_by_a_person(workload, state)) and theirs.mode is not Mode.OFF:
        wanted = {keys.GENERATED: Choice.OFF, keys.RESTORING: None}
    has = backup.annotations if backup and backup.workload_uid == workload.uid else {}
    return wanted if any(has.get(key) != value for key, value in wanted.items()) else None


def read_choice(label: str) -> Choice | None:
    return _SPELLINGS.get(label.lower())


def _written_by_a_person(workload: Workload, state: ClusterState) -> Vpa | None:
    """One for the workload's controller counts too."""
    refs = state.chain(workload.namespace, workload.ref)
    vpas = (vpa for ref in refs for vpa in state.vpas_targeting(workload.namespace, ref))
    return min((vpa for vpa in vpas if not vpa.generated), key=lambda vpa: vpa.precedence, default=None)


def _has_resized(annotations: Mapping[str, str]) -> bool:
    return annotations.get(keys.GENERATED) == Choice.APPLY or keys.RESTORING in annotations


def _change(case: _Case, choice: Choice, reason: str, message: str, *, warning: bool = False) -> Write:
    workload, ours, backup, options = case
    body = change_of_choice(ours, choice, options) if ours else new_vpa(workload, choice, options)
    annotations = body["metadata"]["annotations"]
    if ours is None and backup:
        annotations |= _brought_back(backup)
    if choice is Choice.APPLY:
        annotations |= {keys.RESTORING: None} if ours and keys.RESTORING in ours.annotations else {}
        paused = says_paused(ours.annotations if ours else annotations)
        message += f". It is still paused; `podfit resume {generated_name(workload.ref)}` lifts that" * paused
    elif case.has_resized or choice is Choice.OFF:
        annotations |= {} if options.keep_sizes else {keys.RESTORING: "true"}
        message += f". {_PODS_STAY if options.keep_sizes else _PODS_GO_BACK}"
    return Write("patch" if ours else "create", body, reason, message, warning)


def _brought_back(backup: Backup) -> dict[str, str]:
    kept = {key: value for key, value in backup.annotations.items() if key not in (keys.GENERATED, keys.RESTORING)}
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
        message = f"vpa/{generated_name(case.workload.ref)} is switched off, because {why}"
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
