"""Adds recommendations to the Katalyst VPA's controller, because both share the VPA's one workflow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from activities.key import Key
from podfit.api.advised import KATALYST_NAMES
from podfit.api.kinds import KATALYST_VPA, RECOMMENDATION, SPD
from podfit.api.meta import Ref
from podfit.api.profile_summaries import StoredSpd
from podfit.api.recommendation import Advice
from podfit.api.vpa import Flavor, Vpa, digest
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.katalyst.recommendation import PROVIDED, is_due, recommendation_of, recommender_of
from workers.bridge.controller import Assessment, Controller, SyncRequest
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.polling.indicators import IndicatorPoller
from workers.bridge.polling.recommenders import RecommenderPoller


class RecommendationController(Controller):
    def __init__(
        self,
        vpa_controller: Controller,
        informers: Informers,
        dispatcher: Dispatcher,
        recommenders: Mapping[str, RecommenderPoller],
        plugins: Sequence[IndicatorPoller],
    ) -> None:
        self.kind, self.workflow = vpa_controller.kind, vpa_controller.workflow
        self._vpa_controller = vpa_controller
        self._informers = informers
        self._state = informers.state
        self._vpas = informers.state.vpas[Flavor.KATALYST]
        self._dispatcher = dispatcher
        self._recommenders = recommenders
        informers.on_change(self._on_change)
        for recommender in recommenders.values():
            recommender.on_advice(self._on_advice)
        for plugin in plugins:
            plugin.on_reading(self._on_reading)

    def keys(self) -> Iterable[Key]:
        return self._vpa_controller.keys()

    def assess(self, key: Key, now: float) -> Assessment:
        assessment = self._vpa_controller.assess(key, now)
        vpa = self._vpas.get(key.namespace, key.name)
        if vpa is None or not self._informers.serves(RECOMMENDATION):
            return assessment
        advice = self._advice_for(vpa, now)
        if not is_due(vpa, self._state, advice):
            return assessment
        request = assessment.request or SyncRequest(cause="the recommendation changed", intent=vpa.intent())
        work = request.work | {f"recommendation:{self._inputs(vpa, advice)}"}
        payload = {"advice": advice.to_json() if advice else None}
        return assessment._replace(request=replace(request, work=work, payload=payload, can_wait=False))

    def _advice_for(self, vpa: Vpa, now: float) -> Advice | None:
        name = recommender_of(vpa)
        if name in self._recommenders:
            return self._recommenders[name].advice_for(vpa)
        if name in KATALYST_NAMES:
            return None  # podfit's own recommender keeps the condition itself.
        outdated = any(each.get("type") == PROVIDED for each in vpa.status.get("conditions") or ())
        return Advice(vpa_uid=vpa.uid, recommender=name, at=now) if outdated else None

    def _inputs(self, vpa: Vpa, advice: Advice | None) -> str:
        """Stays the same while one pass makes its several writes, so that they do not count as new work."""
        stored = recommendation_of(vpa, self._state)
        proposed = advice.spec if advice and advice.spec else stored and stored.spec
        return digest(vpa.spec, proposed, advice and (advice.reason, advice.message))

    def _on_advice(self, vpa: Vpa, advice: Advice) -> None:
        if is_due(vpa, self._state, advice):
            self._dispatcher.touch(Key(self.kind, vpa.namespace, vpa.name))

    def _on_reading(self, spd: StoredSpd) -> None:
        self._reconsider_for(spd.namespace, spd.target)

    def _on_change(self, change: Change) -> None:
        kind, namespace, name, old, new = change
        versions = [each for each in (old, new) if each is not None]
        if kind == RECOMMENDATION:
            for each in {name, *(version.owner_name for version in versions)}:
                if self._vpas.get(namespace, each):
                    self._dispatcher.touch(Key(self.kind, namespace, each))
                    if old and new and old.spec != new.spec:
                        self._dispatcher.rewritten(Key(self.kind, namespace, each))
        elif kind == KATALYST_VPA and new and (not old or (old.uid, old.spec) != (new.uid, new.spec)):
            self._reconsider(new)
        elif kind == SPD:
            for spd in versions:
                self._reconsider_for(namespace, spd.target)
        elif kind in self._state.workloads:
            self._reconsider_for(namespace, versions[0].ref)

    def _reconsider_for(self, namespace: str, target: Ref) -> None:
        for vpa in self._state.vpas_targeting(namespace, target):
            self._reconsider(vpa)

    def _reconsider(self, vpa: Vpa) -> None:
        if recommender := self._recommenders.get(recommender_of(vpa)):
            recommender.reconsider(vpa)
