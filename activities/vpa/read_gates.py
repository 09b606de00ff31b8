"""Asks Prometheus about a change that is being watched."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from temporalio import activity

from podfit.errors import PodfitError
from podfit.rules.model.gates import Gate, Probe, Reading
from podfit.usage.options import PrometheusOptions

if TYPE_CHECKING:
    from podfit.usage.prometheus import PrometheusClient

_QUEUE_SECONDS, _QUERY_SECONDS = 15, 10
_AT_ONCE, _AT_ONCE_IN_A_NAMESPACE = 16, 4


@activity.defn(name="read_gates")
class ReadGates:
    def __init__(self, gates: tuple[Gate, ...], prometheus: PrometheusOptions) -> None:
        self._queries = {each.name: each.query for each in gates}
        self._prometheus = prometheus
        self._threads = ThreadPoolExecutor(_AT_ONCE, "gates")
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._by_namespace: WeakValueDictionary[tuple[str, bool], asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, probe: Probe) -> list[Reading]:
        """It never fails: what Prometheus does not answer is a reading with a problem."""
        wanted = [*map(Reading, probe.gates), *(Reading("", container) for container in probe.throttled)]
        return await asyncio.gather(*(self._queue_and_read(probe, each) for each in wanted))

    async def _queue_and_read(self, probe: Probe, reading: Reading) -> Reading:
        """Only a namespace's first few wait with the others. Its slow gates do not hold up its own throttling."""
        queue = self._by_namespace.setdefault(
            (probe.namespace, bool(reading.gate)), asyncio.Semaphore(_AT_ONCE_IN_A_NAMESPACE)
        )
        try:
            async with asyncio.timeout(_QUEUE_SECONDS) as patience, queue, self._slots:
                loop = asyncio.get_running_loop()
                patience.reschedule(loop.time() + 2 * _QUERY_SECONDS + 1)
                return await loop.run_in_executor(self._threads, self._read, probe, reading)
        except TimeoutError:
            return reading._replace(problem="Prometheus is too slow to get to it")

    @cached_property
    def _client(self) -> "PrometheusClient":
        """One for all readings, so that they keep AWS credentials and heed a 429 together."""
        # It loads numpy, which a worker has no other use for.
        from podfit.usage.prometheus import PrometheusClient

        return PrometheusClient(self._prometheus, _QUERY_SECONDS)

    def _read(self, probe: Probe, reading: Reading) -> Reading:
        from podfit.usage.gates import read_gate, throttling_query

        query = self._queries.get(reading.gate) if reading.gate else throttling_query(self._prometheus.selector)
        if query is None:
            return reading._replace(problem="this worker's --gates-file does not have it")
        try:
            client = self._client
        except PodfitError as error:
            return reading._replace(problem=str(error))
        return read_gate(client, probe, reading, query, int(time.time()))
