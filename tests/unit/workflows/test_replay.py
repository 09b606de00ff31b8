"""What earlier releases stored must open in this one. The SDK's sandbox also checks for determinism."""

import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions
from temporalio.workflow import NondeterminismError

from podfit.api import annotations as keys
from podfit.api.pod import summarize_pod
from podfit.api.records.base import VERSION
from podfit.api.records.reading import last_change_of, read_state
from workers.worker.role import WORKFLOWS
from workflows.converter import DATA_CONVERTER

RECORDED = Path(__file__).parents[2] / "histories"
HISTORIES = sorted(RECORDED.glob("*/*.history.json"))
SANDBOX = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("podfit", "activities"))


def short(path):
    return str(path.relative_to(RECORDED))


async def replay(history):
    replayer = Replayer(workflows=WORKFLOWS, data_converter=DATA_CONVERTER, workflow_runner=SANDBOX)
    return await replayer.replay_workflow(WorkflowHistory.from_json("replayed", history))


@pytest.mark.parametrize("path", HISTORIES, ids=short)
async def test_a_recorded_history_replays(path):
    assert (await replay(json.loads(path.read_text()))).replay_failure is None


def test_every_workflow_has_a_history():
    started = (
        json.loads(path.read_text())["events"][0]["workflowExecutionStartedEventAttributes"] for path in HISTORIES
    )
    names = {getattr(workflow, "__temporal_workflow_definition").name for workflow in WORKFLOWS}
    assert {each["workflowType"]["name"] for each in started} == names


async def test_a_history_of_other_steps_does_not_replay():
    text = next(path for path in HISTORIES if "kvpa-retried" in path.name).read_text()
    with pytest.raises(NondeterminismError):
        await replay(json.loads(text.replace('"name":"resize_pods"', '"name":"something_else"')))


def read_last_change(text):
    return last_change_of(summarize_pod({"metadata": {"annotations": {keys.LAST_CHANGE: text}}}))


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*/annotations.json")), ids=short)
@pytest.mark.parametrize(("key", "read"), [(keys.STATE, read_state), (keys.LAST_CHANGE, read_last_change)])
def test_recorded_annotations_of_any_version_are_read(path, key, read):
    texts = json.loads(path.read_text())[key]
    assert texts
    for text in texts:
        stored, record = json.loads(text), read(text)
        written = json.loads(record.encode())
        assert written["v"] == VERSION and written.keys() > {"v"}
        assert read(record.encode()) == record
        if stored["v"] == VERSION:
            assert written == stored
