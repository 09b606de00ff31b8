"""One trace runs from a watch event to each API call, across processes."""

import json

import pytest
from temporalio.worker import Replayer

from tests.harness import eventually
from tests.harness.otlp import attribute, collecting
from tests.harness.syncs import APPLIED, workflow_id
from workers.runtime.trace_interceptor import TraceInterceptor
from workers.worker.role import WORKFLOW_RUNNER, WORKFLOWS
from workflows.converter import DATA_CONVERTER

STEPS = {"fetch_workload", "patch_owner_refs", "list_pods", "filter_by_policy", "resize_pods", "update_conditions"}
STAY_OPEN = ("--linger", "10m")


@pytest.fixture
async def collector():
    async with collecting() as collector:
        yield collector


async def trace_of_resize(collector, number):
    """Waits until the pass that made this resize has arrived whole, and returns the spans above the request."""

    def whole():
        requests = [span for span in collector.spans if attribute(span, "url.path").endswith("/resize")]
        lineage = collector.lineage(requests[number])
        same_trace = [span for span in collector.spans if span.trace_id == lineage[0].trace_id]
        assert {span.name for span in same_trace} >= STEPS
        assert all(collector.lineage(span)[0] == lineage[0] for span in same_trace)
        return lineage

    return await eventually(whole, 30)


async def test_each_change_has_one_connected_trace(ns, podfit, temporal, collector):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    await podfit("bridge", *STAY_OPEN, env=collector.env("grpc", "bridge"))

    def signals():
        return [span.span_id for span in collector.spans if span.name == "signal"]

    # With no worker yet, two signals wait for one pass.
    await eventually(signals)
    await ns.set_target(requests={"cpu": "160m"})
    await eventually(lambda: len(signals()) > 1)
    worker = await podfit("worker", env=collector.env("http/protobuf", "worker"))

    first = await trace_of_resize(collector, 0)
    assert [(collector.services[span.span_id], span.name) for span in first] == [
        ("bridge", "watch event"),
        ("bridge", "signal"),
        ("worker", "SyncVpa"),
        ("worker", "resize_pods"),
        ("worker", "PATCH"),
    ]
    assert attribute(first[0], "podfit.object") == f"kvpa/{ns.name}/web"
    assert [first[1].span_id, first[2].links[0].span_id] == signals()[:2]

    await ns.wait_for_condition("web", APPLIED)
    await ns.set_target(requests={"cpu": "180m"})
    second = await trace_of_resize(collector, 1)
    assert [span.name for span in second] == [span.name for span in first]
    assert second[0].trace_id != first[0].trace_id
    assert attribute(second[2], "temporal.run.id") == attribute(first[2], "temporal.run.id")

    logged = next(line for line in map(json.loads, worker.log.splitlines()) if "PodsChanged" in line["message"])
    assert (logged["object"], logged["workflow_id"]) == (f"kvpa/{ns.name}/web", workflow_id(ns))
    assert logged["trace_id"] == first[0].trace_id.hex()

    history = await temporal.client.get_workflow_handle(workflow_id(ns)).fetch_history()
    await replayer().replay_workflow(history)


async def test_tracing_is_off_until_asked_for_and_can_be_switched_on_in_mid_run(ns, podfit, temporal, collector):
    await ns.deployment()
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    untraced = await podfit("run", *STAY_OPEN)
    await ns.wait_for_condition("web", APPLIED)
    assert await untraced.terminate() == 0
    run = temporal.client.get_workflow_handle(workflow_id(ns))
    assert not any(b"trace-context" in event.SerializeToString() for event in (await run.fetch_history()).events)

    await ns.set_target(requests={"cpu": "180m"})
    await podfit("run", *STAY_OPEN, env=collector.env("http/protobuf", "podfit"))
    lineage = await trace_of_resize(collector, 0)
    assert lineage[0].name == "watch event"
    assert len(await temporal.runs(workflow_id(ns))) == 1
    await replayer(TraceInterceptor()).replay_workflow(await run.fetch_history())


async def test_an_unknown_protocol_is_named(cli):
    result = await cli("worker", env={"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"})
    assert result.returncode == 1
    assert result.stderr == "podfit: OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' is not one of http/protobuf, grpc\n"


def replayer(*interceptors):
    return Replayer(
        workflows=WORKFLOWS, workflow_runner=WORKFLOW_RUNNER, data_converter=DATA_CONVERTER, interceptors=interceptors
    )
