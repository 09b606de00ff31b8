"""Where a process's metrics and traces go. The instruments themselves are in `podfit.metrics`."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from opentelemetry import metrics, trace
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podfit.errors import PodfitError
from podfit.kube.informers import Informers
from podfit.metrics import SECONDS

TEMPORAL_METER = "temporalio"
_FLUSH_SECONDS = 5


def describe_process() -> Resource:
    """Its name in traces and in `target_info`. `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` win."""
    own = {"service.name": "podfit", "service.version": version("podfit"), "host.name": socket.gethostname()}
    return Resource.create(own).merge(OTELResourceDetector().detect())


def metrics_registry(resource: Resource) -> CollectorRegistry:
    """What `/metrics` serves. Once for each process, since it installs the global meter provider."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    # The default buckets are for milliseconds.
    in_seconds = ExplicitBucketHistogramAggregation(SECONDS)
    provider = MeterProvider(
        [PrometheusMetricReader(scope_info_enabled=False, registry=registry)],
        resource,
        exemplar_filter=AlwaysOffExemplarFilter(),
        shutdown_on_exit=False,
        views=[View(instrument_type=Histogram, meter_name=TEMPORAL_METER, aggregation=in_seconds)],
    )
    metrics.set_meter_provider(provider)
    return registry


@dataclass(frozen=True, eq=False)
class BooleanGauge(Collector):
    name: str
    description: str
    is_set: Callable[[], bool]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(self.name, self.description, self.is_set())


@dataclass(frozen=True, eq=False)
class WatchGauges(Collector):
    informers: Informers

    def collect(self) -> Iterator[GaugeMetricFamily]:
        healthy = GaugeMetricFamily("podfit_watch_healthy", "1 unless the watch is broken", labels=["resource"])
        silence = GaugeMetricFamily(
            "podfit_watch_silence_seconds", "Since the API server last answered the watch", labels=["resource"]
        )
        for informer in self.informers.informers:
            resource = [informer.source.kind.full_name]
            healthy.add_metric(resource, informer.healthy)
            silence.add_metric(resource, time.time() - informer.heard_at)
        yield from (healthy, silence)


@contextmanager
def exporting_traces(resource: Resource) -> Iterator[None]:
    """With none of the standard `OTEL_*` variables set, no tracer is installed at all."""
    exporters = [_exporter(name) for name in _exporter_names()]
    if not exporters:
        yield
        return
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        # A collector that is down must not hold up the exit.
        flush = threading.Thread(target=provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)


def is_tracing() -> bool:
    return isinstance(trace.get_tracer_provider(), TracerProvider)


def _exporter_names() -> list[str]:
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    names = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "none")
    return [name for name in map(str.strip, names.lower().split(",")) if name not in ("", "none")]


def _otlp_setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _exporter(name: str) -> SpanExporter:
    """Imports late, so that a process pays only for the transport that it uses."""
    if name == "console":
        return ConsoleSpanExporter()
    if name != "otlp":
        raise PodfitError(f"OTEL_TRACES_EXPORTER: {name!r} is not one of otlp, console, none")
    protocol = _otlp_setting("PROTOCOL").strip() or "http/protobuf"
    if protocol == "http/protobuf":
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        return over_http.OTLPSpanExporter()
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    raise PodfitError(f"OTEL_EXPORTER_OTLP_PROTOCOL: {protocol!r} is not one of http/protobuf, grpc")
