"""Answers podfit's questions about a cut from how the pods really do, unless it fails to."""

from tests.promises.model.sizes import Field, deciding

GATE = "latency"
_THROTTLED, _WELL = 0.8, 0.01


class Prometheus:
    def __init__(self, cluster):
        self._cluster = cluster
        self.down_until = 0
        self.flaky = False
        """Every other round of queries fails."""
        self._asked_at = set()

    def answer(self, probe, questions):
        cluster = self._cluster
        self._asked_at.add(cluster.now)
        if cluster.now < self.down_until or (self.flaky and len(self._asked_at) % 2):
            return [each._replace(problem="HTTP 503") for each in questions]
        return [self._reading(probe, each) for each in questions]

    def is_throttled(self, pod, container):
        cluster, limit = self._cluster, pod.running.get(Field(container, "cpu", "limits"))
        throttles = cluster.scenario.short_of_cpu == "is throttled"
        return throttles and limit < cluster.demand.need(pod, deciding(container, "cpu"))

    def _reading(self, probe, question):
        cluster, container = self._cluster, question.container or "app"
        changed, unchanged = ([cluster.pods[name] for name in names] for names in (probe.changed, probe.unchanged))

        def worst(pods):
            return max((_THROTTLED if self.is_throttled(pod, container) else _WELL for pod in pods), default=None)

        throttled = [pod for pod in changed if self.is_throttled(pod, container)]
        for pod in throttled:
            cluster.ledger.failed(pod, container, "Throttled")
        cluster.ledger.read(container, changed, [] if worst(unchanged) == _THROTTLED else throttled)
        # Without such pods, the workload as it was before the change stands in.
        return question._replace(changed=worst(changed), unchanged=worst(unchanged) or _WELL)
