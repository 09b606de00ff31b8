"""Carries a trace through Temporal, so that each pass lies in the trace of the watch event that caused it.

Temporal's own interceptor puts a whole run under the signal that started it. A run here serves many signals,
and each later one would get a trace with no work in it. Only headers are added, and replay does not compare
those, so a history replays the same with and without tracing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from temporalio import activity, client, worker, workflow
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from workflows.sync import SyncWorkflow

Headers = Mapping[str, Payload]

_HEADER = "trace-context"
_PROPAGATOR = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("podfit")


class TraceInterceptor(client.Interceptor, worker.Interceptor):
    """Give it to the client; a worker takes it from there."""

    def intercept_client(self, next: client.OutboundInterceptor) -> client.OutboundInterceptor:
        return _Signals(next)

    def intercept_activity(self, next: worker.ActivityInboundInterceptor) -> worker.ActivityInboundInterceptor:
        return _Steps(next)

    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        return _Passes


class _Signals(client.OutboundInterceptor):
    async def start_workflow(self, input: client.StartWorkflowInput) -> client.WorkflowHandle[Any, Any]:
        attributes = {"temporal.workflow.id": input.id}
        with _tracer.start_as_current_span("signal", kind=trace.SpanKind.PRODUCER, attributes=attributes) as span:
            input.headers = {**input.headers, **_headers_for(span)}
            return await super().start_workflow(input)


class _Steps(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        info = activity.info()
        with _tracer.start_as_current_span(info.activity_type, _context_in(input.headers)) as span:
            span.set_attribute("temporal.workflow.id", info.workflow_id or "")
            span.set_attribute("temporal.activity.attempt", info.attempt)
            return await super().execute_activity(input)


@dataclass
class _Cause:
    """The signals that one pass will serve."""

    after_passes: int | None
    headers: Headers
    merged: list[Headers] = field(default_factory=list)


class _Passes(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        self._current: Headers = {}
        self._next: _Cause | None = None
        super().init(_Outbound(outbound, self))

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        self._next = self._next or _Cause(None, input.headers)
        return await super().execute_workflow(input)

    async def handle_signal(self, input: worker.HandleSignalInput) -> None:
        await super().handle_signal(input)
        if self._next and self._next.after_passes == _passes_begun():
            self._next.merged.append(input.headers)
        else:
            self._next = _Cause(_passes_begun(), input.headers)

    def headers_for_step(self) -> Headers:
        """A pass with no signal of its own, after a timer, stays in the trace of the one before."""
        if self._next and self._next.after_passes != _passes_begun():
            self._current, self._next = _begin_pass(self._next), None
        return self._current

    def headers_for_next_run(self) -> Headers:
        return self._next.headers if self._next else self._current


class _Outbound(worker.WorkflowOutboundInterceptor):
    def __init__(self, next: worker.WorkflowOutboundInterceptor, passes: _Passes) -> None:
        super().__init__(next)
        self._passes = passes

    def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
        input.headers = {**input.headers, **self._passes.headers_for_step()}
        return super().start_activity(input)

    def start_local_activity(self, input: worker.StartLocalActivityInput) -> workflow.ActivityHandle[Any]:
        input.headers = {**input.headers, **self._passes.headers_for_step()}
        return super().start_local_activity(input)

    def continue_as_new(self, input: worker.ContinueAsNewInput) -> NoReturn:
        input.headers = {**input.headers, **self._passes.headers_for_next_run()}
        super().continue_as_new(input)


def _passes_begun() -> int:
    instance: SyncWorkflow = workflow.instance()
    return instance.passes


def _begin_pass(cause: _Cause) -> Headers:
    """The span ends at once: a pass can move to another worker, which could not end it."""
    if workflow.unsafe.is_replaying():
        return cause.headers
    info = workflow.info()
    attributes = {"temporal.workflow.id": info.workflow_id, "temporal.run.id": info.run_id}
    with workflow.unsafe.sandbox_unrestricted():
        links = [trace.Link(trace.get_current_span(_context_in(each)).get_span_context()) for each in cause.merged]
        span = _tracer.start_span(
            info.workflow_type, _context_in(cause.headers), trace.SpanKind.CONSUMER, attributes, links
        )
        span.end()
        return _headers_for(span)


def _headers_for(span: trace.Span) -> Headers:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, trace.set_span_in_context(span, Context()))
    return {_HEADER: PayloadConverter.default.to_payload(carrier)}


def _context_in(headers: Headers) -> Context:
    try:
        return _PROPAGATOR.extract(PayloadConverter.default.from_payload(headers[_HEADER]), Context())
    except Exception:  # It is missing, or garbled. In a workflow an exception would fail every task from now on.
        return Context()
