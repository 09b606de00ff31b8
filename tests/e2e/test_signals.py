"""Signals that cannot be read, on the real Temporal. No bridge runs, so each pass is one that the test asked for."""

import json
import zlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue
from temporalio.worker import Worker

from activities.key import Key
from podfit.api.kinds import CNC, SPD
from tests.harness import eventually
from tests.harness.profiles import ENABLED
from workers.worker.role import WORKFLOW_RUNNER
from workflows.converter import FORMAT, FORMAT_KEY
from workflows.sync import SIGNAL, Done, SyncInput, SyncWorkflow, Trigger


def raw(data, encoding="json/plain", version=FORMAT):
    return RawValue(Payload(metadata={"encoding": encoding.encode(), FORMAT_KEY: str(version).encode()}, data=data))


BAD_ARGUMENTS = [
    [],
    [Trigger(), Trigger()],
    [None],
    ["text"],
    [[1, 2]],
    [Payload()],
    [{"observed_at": "yesterday"}],
    [{"payload": [1]}],
    [raw(b"{")],
    [raw(b"\xff")],
    [raw(b"[" * 100_000)],
    [raw(b"{}", "binary/encrypted")],
    [raw(zlib.compress(b"{}")[:-3], "binary/json-zlib")],
    [raw(b"{}", version="two")],
    [raw(b"{}", version=FORMAT + 1)],
]
# A time that is not a number passes for one here, but could not be handed on to a step.
BAD_PAYLOADS = [
    {"advice": "more", "results": 7},
    {"advice": {"vpaUid": "u"}, "results": [{"plugin": "p", "at": 1}, {"plugin": "q"}]},
    {"advice": {"vpaUid": "u", "recommender": "r", "at": "nan"}, "results": [{"plugin": "p", "at": "nan"}]},
]


@dataclass
class Served:
    """An object, and `move(n)`, which gives it work and returns a check that the work is done."""

    workflow: str
    key: Key
    move: Any
    takes_payloads: bool = True


@pytest.fixture(params=["SyncVpa", "SyncSpd", "SyncNodeCache"])
async def served(request, ns):
    await ns.deployment(annotations=ENABLED)
    node = (await ns.pods())[0]["spec"]["nodeName"]

    async def move_target(number):
        requests = {"cpu": f"{120 + 30 * number}m"}
        await ns.set_target(requests=requests)
        return partial(ns.wait_for_size, requests=requests)

    async def delete_spd(number):
        if number:
            await ns.delete(SPD, "web")
        return partial(ns.get, SPD, "web")

    async def add_stale_entry(_):
        no_type = {"group": "", "version": "", "resource": ""}
        stale = {"configType": no_type, "configName": "gone", "configNamespace": ns.name, "hash": "1"}
        await ns.kube.patch(CNC, "", node, {"status": {"serviceProfileConfigList": [stale]}}, "status")

        async def is_removed():
            return "gone" not in json.dumps((await ns.kube.get(CNC, "", node)).get("status"))

        return is_removed

    if request.param == "SyncVpa":
        await ns.katalyst_vpa()
        yield Served(request.param, Key("kvpa", ns.name, "web"), move_target)
    elif request.param == "SyncSpd":
        yield Served(request.param, Key("spd", ns.name, "web"), delete_spd)
    else:
        await ns.kube.create(CNC, "", {"metadata": {"name": node}})
        yield Served(request.param, Key("cnc", "", node), add_stale_entry, takes_payloads=False)
        await ns.kube.delete(CNC, "", node)


def start(temporal, ns, served, argument, *signal):
    return temporal.client.start_workflow(
        served.workflow,
        argument,
        id=served.key.workflow_id(ns.name),
        task_queue=ns.name,
        start_signal=SIGNAL,
        start_signal_args=signal,
    )


async def failed_tasks(run):
    failed = EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED
    return [event for event in (await run.fetch_history()).events if event.event_type == failed]


async def test_the_run_drops_and_logs_them_and_goes_on(ns, served, podfit, temporal):
    worker = await podfit("worker")
    is_done = await served.move(0)
    run = await start(temporal, ns, served, SyncInput(key=served.key, linger=600, carried=["not", "an", "object"]))
    await eventually(is_done)

    await run.signal("chnaged", Trigger())
    for arguments in BAD_ARGUMENTS:
        await run.signal(SIGNAL, args=arguments)
    for payload in BAD_PAYLOADS:
        await run.signal(SIGNAL, Trigger(payload=payload))
    is_done = await served.move(1)
    await run.signal(SIGNAL, Trigger())
    await eventually(is_done)

    def each_is_logged_once():
        # The first came with the start, and had no argument.
        assert worker.log.count("dropped a signal that cannot be read") == len(BAD_ARGUMENTS) + 2
        assert worker.log.count("dropped a signal's payload") == served.takes_payloads * len(BAD_PAYLOADS)
        assert worker.log.count("dropped a carried payload") == served.takes_payloads

    await eventually(each_is_logged_once)
    assert f"a newer podfit wrote this payload in format {FORMAT + 1}" in worker.log
    assert await failed_tasks(run) == []
    assert await temporal.is_open(run.id) and len(await temporal.runs(run.id)) == 1
    await run.terminate()


@pytest.mark.parametrize("served", ["SyncSpd"], indirect=True)
async def test_a_run_whose_input_cannot_be_read_makes_way_for_the_next(ns, served, podfit, temporal):
    await podfit("worker")
    run = await start(temporal, ns, served, raw(b"{}", version=FORMAT + 1), Trigger())
    with pytest.raises(WorkflowFailureError) as raised:
        await run.result()
    assert "a newer podfit wrote this payload" in str(raised.value.cause)

    is_done = await served.move(0)
    await start(temporal, ns, served, SyncInput(key=served.key, linger=0), Trigger())
    await eventually(is_done)


@workflow.defn
class NotesUrgency(SyncWorkflow):
    """Its first pass lasts until the signal named `last`. Returns `urgent` as each pass began and ended."""

    def __init__(self):
        super().__init__()
        self.seen, self.arrived = [], []

    @workflow.run
    async def run(self, start: SyncInput) -> list[list[bool]]:
        await self.keep_in_sync(start)
        return self.seen

    @workflow.query
    def has_begun(self) -> bool:
        return bool(self.seen)

    def accept(self, payload):
        self.arrived.append(payload["name"])

    async def sync_once(self, key, trigger):
        self.seen.append([self.urgent])
        await workflow.wait_condition(lambda: "last" in self.arrived)
        self.seen[-1].append(self.urgent)
        return Done("")


@pytest.mark.parametrize("urgent", [False, True])
async def test_an_urgent_signal_shows_until_the_next_pass_begins(ns, temporal, urgent):
    async with Worker(temporal.client, task_queue=ns.name, workflows=[NotesUrgency], workflow_runner=WORKFLOW_RUNNER):
        argument = SyncInput(key=Key("kvpa", ns.name, "web"), linger=0)
        run = await temporal.client.start_workflow(NotesUrgency.run, argument, id=ns.name, task_queue=ns.name)
        await eventually(lambda: run.query(NotesUrgency.has_begun))
        for trigger in (Trigger(), Trigger(urgent=urgent), Trigger(payload={"name": "last"})):
            await run.signal(SIGNAL, trigger)
        assert await run.result() == [[False, urgent], [False, False]]
