"""Everything that is due for one SPD name: the SPD itself, and the annotation on its workload's pods.

A name answers for the SPD so named, and for each workload so named that has no SPD of another name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from podfit.api import annotations as keys
from podfit.api.base import Json, TargetRef, describe_invalid
from podfit.api.pod import Pod
from podfit.api.profile_summaries import StoredSpd
from podfit.api.spd import PluginResult, Spd, SpdSpec
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.spd.baseline import SENTINEL_ANNOTATIONS, default_baseline_percent, sentinel_annotations
from podfit.rules.katalyst.spd.config_hash import config_hash
from podfit.rules.katalyst.spd.indicators import merge_results
from podfit.rules.katalyst.spd.lookup import (
    is_enabled,
    is_managed,
    is_managed_kind,
    named_spd,
    pods_of,
    spd_of,
    spds_targeting,
)
from podfit.rules.katalyst.spd.options import SpdOptions


class PodMark(NamedTuple):
    pod: str
    uid: str
    spd: str | None
    """None takes the annotation off."""


class Problem(NamedTuple):
    about: Workload | StoredSpd
    reason: str
    message: str


class SpdPatches(NamedTuple):
    """Merge patches, empty if not needed.

    Write `status` first. An agent that saw the new hash before it would keep the old status for ever.
    """

    status: Json
    main: Json


@dataclass
class SpdPlan:
    create: Json | None = None
    patches: SpdPatches = field(default_factory=lambda: SpdPatches({}, {}))
    delete: bool = False
    marks: list[PodMark] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def writes(self) -> bool:
        return bool(self.create or any(self.patches) or self.delete or self.marks)

    def describe(self) -> str:
        parts = {
            "create the SPD": self.create,
            "update the SPD": any(self.patches),
            f"annotate {len(self.marks)} pods": self.marks,
            "delete the SPD": self.delete,
        }
        due = [text for text, is_due in parts.items() if is_due] + [each.message for each in self.problems]
        return "; ".join(due) or "up to date"


def plan_spd(
    namespace: str, name: str, state: ClusterState, options: SpdOptions, results: Iterable[PluginResult] = ()
) -> SpdPlan:
    plan = SpdPlan()
    spd = state.spds.get(namespace, name)
    if spd:
        _plan_stored(plan, spd, state, options, results)
    for workload in workloads_for(namespace, name, state):
        if is_managed(workload, state, options):
            _plan_workload(plan, name, workload, state, options)
    return plan


def workloads_for(namespace: str, name: str, state: ClusterState) -> list[Workload]:
    spd = state.spds.get(namespace, name)
    target = state.workload(namespace, spd.target) if spd and spd.target.name != name else None
    found = (target, *(store.get(namespace, name) for store in state.workloads.values()))
    return [workload for workload in found if workload]


def has_lost_its_workload(spd: StoredSpd, state: ClusterState, options: SpdOptions) -> bool:
    return is_managed_kind(spd.target, state, options) and not state.workload(spd.namespace, spd.target)


def _plan_stored(
    plan: SpdPlan, spd: StoredSpd, state: ClusterState, options: SpdOptions, results: Iterable[PluginResult]
) -> None:
    workload = state.workload(spd.namespace, spd.target)
    if has_lost_its_workload(spd, state, options):
        plan.marks += _marks(state.pods.by("spd", spd.namespace, spd.name), None)
    wanted = workload is not None and is_enabled(workload, state, options)
    plan.delete = spd.generated and not wanted and is_managed_kind(spd.target, state, options)
    if plan.delete:
        return
    unknown = workload.katalyst_selector.problem if workload else not state.workload_kind(spd.target)
    pods = None if unknown else pods_of(workload, state) if workload else []
    try:
        plan.patches = refresh_spd(spd, pods, results)
    except ValidationError as error:
        plan.problems.append(Problem(spd, "InvalidSPD", f"SPD {spd.name}: {describe_invalid(error)}"))


def _plan_workload(plan: SpdPlan, name: str, workload: Workload, state: ClusterState, options: SpdOptions) -> None:
    spd, enabled = spd_of(workload, state, options), is_enabled(workload, state, options)
    # The garbage collector is removing what a deleting workload owns, and would remove a new SPD too.
    if (spd.name if spd else workload.name) != name or workload.deleting:
        return
    if problem := workload.katalyst_selector.problem:
        plan.problems += [Problem(workload, "InvalidSelector", f"{workload.ref}: {problem}")] if enabled else []
        return

    pods = pods_of(workload, state)
    has_spd = spd is not None
    if enabled and not has_spd:
        if plan.create or state.spds.get(workload.namespace, name):
            message = (
                f"{workload.ref} gets no SPD, because the SPD named {name} has another spec.targetRef; "
                "create one for it under another name"
            )
            plan.problems += [] if plan.delete else [Problem(workload, "SPDNameTaken", message)]
        else:
            plan.create, has_spd = new_spd(workload, pods, options), True

    # Several workloads can select a pod that has no controller. It stays with the first to mark it.
    own_names = {spd.name for spd in spds_targeting(workload.namespace, workload.ref, state)}
    claimed = (
        pod
        for pod in pods
        if pod.owner or pod.annotations.get(keys.SPD_NAME) in own_names or (has_spd and not named_spd(pod, state))
    )
    plan.marks += _marks(claimed, name if has_spd else None)


def _marks(pods: Iterable[Pod], spd: str | None) -> Iterator[PodMark]:
    for pod in sorted(pods, key=lambda pod: pod.name):
        worth_it = not pod.terminating and (pod.active or spd is None)
        if worth_it and pod.annotations.get(keys.SPD_NAME) != spd:
            yield PodMark(pod.name, pod.uid, spd)


def new_spd(workload: Workload, pods: Iterable[Pod], options: SpdOptions) -> Json:
    api_version, kind, name = workload.ref
    spec = SpdSpec(
        target_ref=TargetRef(kind=kind, name=name, api_version=api_version),
        baseline_percent=default_baseline_percent(workload, options),
    )
    notes = sentinel_annotations(spec, pods)
    metadata = {
        "name": name,
        "namespace": workload.namespace,
        **({"labels": dict(workload.labels)} if workload.labels else {}),
        "annotations": notes | {keys.CONFIG_HASH: config_hash(Spd(spec=spec), notes)},
        "ownerReferences": [workload.ref.to_json() | {"uid": workload.uid}],
    }
    return {"metadata": metadata, "spec": spec.to_json()}


def read_spd(spd: StoredSpd) -> Spd:
    """Raises ValidationError for one that no agent could decode."""
    return Spd.model_validate({"spec": spd.spec, "status": spd.status})


def refresh_spd(spd: StoredSpd, pods: Iterable[Pod] | None, results: Iterable[PluginResult]) -> SpdPatches:
    """`pods` is None when they cannot be known, which leaves the sentinels as they are."""
    merged = merge_results(spd, results)
    model = read_spd(merged)
    notes = dict(merged.annotations)
    if pods is not None:
        notes = {key: value for key, value in notes.items() if key not in SENTINEL_ANNOTATIONS}
        notes |= sentinel_annotations(model.spec, pods)
    notes[keys.CONFIG_HASH] = config_hash(model, notes)

    main = {}
    if changed := _changes(spd.annotations, notes):
        main["metadata"] = {"annotations": changed}
    if changed := _changes(spd.spec, merged.spec):
        main["spec"] = changed
    changed = _changes(spd.status, merged.status)
    return SpdPatches({"status": changed} if changed else {}, main)


def _changes(old: Json, new: Json) -> Json:
    return {key: new.get(key) or None for key in sorted({*old, *new}) if old.get(key) != new.get(key)}
