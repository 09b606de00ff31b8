"""What a VPA's run carries from one pass to the next."""

from typing import Any

from temporalio import workflow

from workflows.sync import Trigger, run_local

with workflow.unsafe.imports_passed_through():
    from activities.katalyst.sync_recommendation import RecommendationRequest, SyncRecommendation
    from activities.key import Key
    from podfit.api.recommendation import Advice
    from podfit.kube.events import Event
    from podfit.rules.model.gates import Probe, Reading
    from workflows.converter import check_round_trip

_FLAPPING_SECONDS = 60
_MOST_UNSENT_EVENTS = 100


class RunMemory:
    def __init__(self) -> None:
        self.recommendation = PendingRecommendation()
        self.unsent: list[Event] = []
        self.retries = 0
        """How many passes in a row have failed on some pod."""
        self._flapping_until = 0.0
        self._readings: dict[Probe, list[Reading]] = {}

    def is_flapping(self, trigger: Trigger) -> bool:
        """A pass that a timer brings goes by what the last signal said."""
        if trigger.observed_at:
            self._flapping_until = workflow.time() + _FLAPPING_SECONDS if trigger.flapping else 0
        return workflow.time() < self._flapping_until

    def keep_unsent(self, events: list[Event]) -> None:
        self.unsent = [*self.unsent, *events][-_MOST_UNSENT_EVENTS:]

    def has_read(self, probe: Probe, readings: list[Reading]) -> None:
        self._readings = {probe._replace(window=0): readings}

    def unstored_readings(self, probe: Probe) -> list[Reading] | None:
        """Harm that they show must not be lost to a conflict, since Prometheus may not answer a second time."""
        readings = self._readings.get(probe._replace(window=0))
        return readings if readings and workflow.patched("keep-unstored-readings") else None

    def has_stored(self) -> None:
        self._readings = {}


class PendingRecommendation:
    """Holds the newest advice until a pass has stored it."""

    def __init__(self) -> None:
        self._signals = 0
        self._advice: Advice | None = None

    def accept(self, payload: dict[str, Any]) -> None:
        self._signals += 1
        if payload.get("advice"):
            advice = Advice.model_validate(payload["advice"])
            check_round_trip(RecommendationRequest(key=Key("", "", ""), advice=advice))
            if self._advice is None or advice.at >= self._advice.at:
                self._advice = advice

    def unstored(self) -> dict[str, Any] | None:
        return {"advice": self._advice.to_json() if self._advice else None} if self._signals else None

    async def store(self, key: Key) -> None:
        if not (signals := self._signals):
            return
        advice = self._advice
        await run_local(
            SyncRecommendation,
            RecommendationRequest(key=key, advice=advice),
            summary=f"{advice.recommender}: {advice.reason}" if advice else "Crop the recommendation",
        )
        if self._signals == signals:
            self._signals, self._advice = 0, None
