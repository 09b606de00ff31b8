"""What one pass of a VPA's run leaves to the next. Without it a pass only reads more."""

from temporalio import workflow

from workflows.sync import Trigger

with workflow.unsafe.imports_passed_through():
    from activities.seen import Seen, latest
    from activities.vpa_payloads import BatchResult, Fetched, Reported
    from podfit.rules.model.gates import Probe, Reading

_RESTLESS_SECONDS = 60


class RunMemory:
    def __init__(self) -> None:
        self._written = Seen()
        self._knows_its_writes = True
        self._restless_until = 0.0
        self._readings: dict[Probe, list[Reading]] = {}
        self.retries = 0

    def begin(self, trigger: Trigger, *, stores_first: bool) -> tuple[Seen | None, bool]:
        """How far the watches must have come, or None to read from the API server; and whether the VPA is restless."""
        # A pass that a timer brings goes by what the last signal said.
        if trigger.observed_at:
            self._restless_until = workflow.time() + _RESTLESS_SECONDS if trigger.restless else 0
        seen = trigger.seen if self._knows_its_writes and not stores_first else None
        self._knows_its_writes = False
        return seen and seen.joined(self._written), workflow.time() < self._restless_until

    def has_read(self, probe: Probe, readings: list[Reading]) -> None:
        self._readings = {probe._replace(window=0): readings}

    def unstored_readings(self, probe: Probe) -> list[Reading] | None:
        """Harm that they show must not be lost to a conflict, since Prometheus may not answer a second time."""
        readings = self._readings.get(probe._replace(window=0))
        return readings if readings and workflow.patched("keep-unstored-readings") else None

    def has_stored(self) -> None:
        self._readings = {}

    def end(self, fetched: Fetched, results: list[BatchResult], reported: Reported) -> None:
        """A write that failed may have been stored all the same."""
        failed = any(each.failures for each in results)
        self.retries = self.retries + 1 if failed else 0
        self._knows_its_writes = not (failed or reported.problem or fetched.upkeep.due)
        pods = max((each.version for each in results), default=0)
        self._written = self._written.joined(Seen(vpa=latest([reported.version]), pods=pods))
