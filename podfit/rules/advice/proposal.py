"""A Katalyst VPA takes its recommendation through a VerticalPodAutoscalerRecommendation."""

from dataclasses import replace

from podfit.api.advised import AdvisedVpa, Entry
from podfit.api.base import Json
from podfit.api.katalyst_vpa import KatalystVpa
from podfit.api.recommendation import Advice, RecommendationSpec
from podfit.api.size import Size
from podfit.api.translate import translate
from podfit.api.vpa import Goal, Vpa
from podfit.cache.cluster import ClusterState
from podfit.rules.katalyst.recommendation import crop, proposal_write, recommender_of, stored_spec


def published_entries(advised: AdvisedVpa, state: ClusterState) -> dict[str, Entry]:
    """What a VPA of either kind is recommended now."""
    if advised.vpa.standard:
        return advised.entries
    listed = stored_spec(advised.vpa, state).container_recommendations or ()
    sides = {each.container_name: (each.requests, each.limits) for each in listed}
    return {name: Entry(Size.of(*(side.resources if side else None for side in both))) for name, both in sides.items()}


def proposal_of(vpa: Vpa, entries: dict[str, Entry], state: ClusterState, now: float) -> Json | None:
    """A new object or a patch of the VPA's own, or None if that says the same."""
    advice = Advice(vpa_uid=vpa.uid, recommender=recommender_of(vpa), at=now, spec=_spec_of(entries))
    return proposal_write(vpa, state, advice)


def with_entries(vpa: Vpa, entries: dict[str, Entry]) -> Vpa:
    """With the targets that it would have once these are published."""
    targets = {name: Goal(entry.target) for name, entry in entries.items()}
    if not vpa.standard and not vpa.problem:
        raw = {"metadata": {"name": vpa.name}, "spec": vpa.spec}
        status = crop(_spec_of(entries), KatalystVpa.model_validate(raw)).to_json()
        targets = translate(vpa.flavor, raw | {"status": status}).targets
    return replace(vpa, targets=targets, pod_targets={})


def _spec_of(entries: dict[str, Entry]) -> RecommendationSpec:
    listed = [
        {"containerName": name} | {side: {"resources": values} for side, values in entry.target.to_resources().items()}
        for name, entry in entries.items()
    ]
    return RecommendationSpec.model_validate({"containerRecommendations": listed})
