"""What Prometheus's answers make of a reading of throttling."""

from types import SimpleNamespace

import pytest

from podfit.api.meta import Ref
from podfit.rules.model.gates import Probe, Reading
from podfit.usage.answer import QueryFailed, read_answer
from podfit.usage.gates import read_gate, throttling_query
from workflows.vpa_memory import RunMemory

PROBE = Probe("shop", Ref("apps/v1", "StatefulSet", "web"), (), ("app",), ("web-0",), ("web-1",), 0, 120)


@pytest.mark.parametrize(
    ("answers", "changed", "unchanged", "problem"),
    [
        ([503, "0.8", 503, "0.1"], 0.8, 0.1, ""),
        (["0.8", 503, 503, 503], 0.8, None, "503"),
        ([503, 503, 503], None, None, "503"),
        ([400], None, None, "400"),
        ([None, None], None, None, ""),
        ([None, "0.1"], None, None, "only the pods without the change have any"),
        (["NaN", "0.1"], 0, 0.1, ""),
    ],
)
def test_a_failure_is_told_from_no_series_and_from_an_idle_container(answers, changed, unchanged, problem):
    left = list(answers)

    def ask(*_):
        if isinstance(answer := left.pop(0), int):
            raise QueryFailed(str(answer), answer)
        series = f'{{"metric":{{}},"values":[[1000,"{answer}"]]}}' if answer else ""
        return read_answer(f'{{"data":{{"result":[{series}]}}}}'.encode())

    reading = read_gate(SimpleNamespace(ask=ask), PROBE, Reading("", "app"), throttling_query(""), 1000)
    assert (reading[2:], left) == ((changed, unchanged, problem), [])


def test_a_run_keeps_the_readings_of_a_round_until_they_are_stored(monkeypatch):
    monkeypatch.setattr("temporalio.workflow.patched", bool)
    memory, readings = RunMemory(), [Reading("", "app", 0.8)]
    memory.has_read(PROBE, readings)
    assert memory.unstored_readings(PROBE._replace(window=121)) == readings
    assert memory.unstored_readings(PROBE._replace(round=1)) is None
    memory.has_stored()
    assert memory.unstored_readings(PROBE) is None
