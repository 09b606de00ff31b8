"""Which workloads get a VPA, and what is in it."""

from dataclasses import dataclass
from enum import StrEnum

from podfit.api import annotations as keys
from podfit.api.advised import OWN_NAME
from podfit.api.base import Json
from podfit.api.selector import parse_selector
from podfit.api.vpa import Mode, Vpa, generated_name
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState

_STAGES, _MAX_STEP = "1,25%,100%", "50%"


class Choice(StrEnum):
    RECOMMEND = "recommend"
    APPLY = "apply"
    OFF = "off"


@dataclass(frozen=True, kw_only=True)
class OnboardingOptions:
    recommender: str = OWN_NAME
    label_selector: str = ""
    """What podfit sees at all, which must include the VPAs that it makes."""
    has_stages: bool = False
    """Whether `--stages` gives every VPA some."""
    keep_sizes: bool = False
    """Whether pods keep podfit's sizes when their workload leaves mode `apply`."""


def stands_alone(workload: Workload, state: ClusterState) -> bool:
    """A Deployment's ReplicaSets and a CronJob's Jobs do not. An operator's StatefulSet does."""
    owner = workload.owner
    return owner is None or not (state.workload_kind(owner) or workload.ref.short_kind in ("replicaset", "job"))


def new_vpa(workload: Workload, choice: Choice, options: OnboardingOptions) -> Json:
    target = workload.ref.to_json()
    selected = (each.key for each in parse_selector(options.label_selector))
    # Other labels stay behind, or a GitOps tool would take the VPA for its own.
    labels = {key: workload.labels[key] for key in selected if key in workload.labels}
    pacing = _pacing(options) if choice is Choice.APPLY else {}
    return {
        "metadata": {
            "name": generated_name(workload.ref),
            "namespace": workload.namespace,
            "labels": {"app.kubernetes.io/managed-by": "podfit"} | labels,
            "annotations": {keys.GENERATED: str(choice), keys.HPA: "hold", **pacing},
            "ownerReferences": [target | {"uid": workload.uid}],
        },
        "spec": {"targetRef": target, "recommenders": [{"name": options.recommender}], **_update_policy(choice)},
    }


def change_of_choice(vpa: Vpa, choice: Choice, options: OnboardingOptions) -> Json:
    """A patch that leaves what a person has set on it, but for the mode."""
    pacing, has = _pacing(options).items(), vpa.annotations
    annotations: dict[str, str | None] = {keys.GENERATED: str(choice)}
    if choice is Choice.APPLY:
        annotations |= {key: value for key, value in pacing if key not in has}
    else:
        annotations |= {key: None for key, value in pacing if has.get(key) == value}
    return {"metadata": {"resourceVersion": vpa.version, "annotations": annotations}, "spec": _update_policy(choice)}


def _pacing(options: OnboardingOptions) -> dict[str, str]:
    return {keys.MAX_STEP: _MAX_STEP} | ({} if options.has_stages else {keys.STAGES: _STAGES})


def _update_policy(choice: Choice) -> Json:
    return {"updatePolicy": {"updateMode": str(Mode.IN_PLACE if choice is Choice.APPLY else Mode.OFF)}}
