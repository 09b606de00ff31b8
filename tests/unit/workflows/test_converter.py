"""The format of payloads."""

import json
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.exceptions import ActivityError, ApplicationError

from activities.vpa.payloads import Batch, Fetched
from podfit.api.size import Size
from workflows.converter import DATA_CONVERTER, FORMAT, FORMAT_KEY, UNREADABLE
from workflows.sync import Trigger, explain_failure

CONVERTER = DATA_CONVERTER.payload_converter


class Part(NamedTuple):
    name: str
    size: Size | None = None
    weight: int = 1


@dataclass(frozen=True)
class Whole:
    parts: dict[str, tuple[Part, ...]]
    note: str = ""


WHOLE = Whole({"a": (Part("app", Size(memory_limit=2**70), 0), Part("bare", Size()), Part("new"))})


def payload_of(document, **metadata):
    return Payload(metadata={"encoding": b"json/plain", **metadata}, data=json.dumps(document).encode())


def test_fields_are_named_and_a_tuple_s_defaults_left_out():
    payload = CONVERTER.to_payload(WHOLE)
    app = {"name": "app", "size": {"memory_limit": 2**70}, "weight": 0}
    assert json.loads(payload.data) == {
        "parts": {"a": [app, {"name": "bare", "size": {}}, {"name": "new"}]},
        "note": "",
    }
    assert dict(payload.metadata) == {"encoding": b"json/plain", "podfit-format": b"2"}
    assert CONVERTER.from_payload(payload, Whole) == WHOLE


def test_a_large_payload_is_compressed_and_keeps_its_version():
    large = Whole({"a": WHOLE.parts["a"] * 1000})
    payload = CONVERTER.to_payload(large)
    assert dict(payload.metadata) == {"encoding": b"binary/json-zlib", "podfit-format": b"2"}
    assert json.loads(zlib.decompress(payload.data))["parts"]["a"][-1] == {"name": "new"}
    assert CONVERTER.from_payload(payload, Whole) == large


def test_format_1_is_read_also_when_the_tuple_has_grown():
    parts = [["app", [None, None, None, 2**70], 0], ["bare", [None] * 4], ["new"]]
    assert CONVERTER.from_payload(payload_of({"parts": {"a": parts}}), Whole) == WHOLE


def test_fields_may_come_in_any_order_and_unknown_ones_are_ignored():
    part = {"later": [1], "size": {"gpu": 1, "cpu_limit": 2**70}, "name": "app"}
    read = CONVERTER.from_payload(payload_of({"parts": {"a": [part]}, "later": 1}), Whole)
    assert read == Whole({"a": (Part("app", Size(cpu_limit=2**70)),)})


@pytest.mark.parametrize(
    ("payload", "said"),
    [
        (payload_of({"parts": {}}, **{FORMAT_KEY: b"%d" % (FORMAT + 1)}), "a newer podfit wrote this payload"),
        (payload_of({"parts": {"a": [{"nome": "app"}]}}), "parts.a[0].name"),
        (payload_of({"parts": {}}, encoding=b"binary/json-zlib"), "decompressing"),
        (payload_of({"parts": {}}, encoding=b"binary/encrypted"), "binary/encrypted"),
    ],
)
def test_what_cannot_be_read_says_why(payload, said):
    with pytest.raises(ApplicationError) as raised:
        CONVERTER.from_payload(payload, Whole)
    assert raised.value.type == UNREADABLE and said in raised.value.message

    # As the workflow gets it when the payload was a step's input.
    names = dict.fromkeys(("identity", "activity_type", "activity_id"), "")
    failure = ActivityError("", scheduled_event_id=1, started_event_id=2, retry_state=None, **names)
    failure.__cause__ = ApplicationError("Failed decoding arguments")
    failure.__cause__.__cause__ = raised.value
    assert said in explain_failure(failure)[1]


def test_a_renamed_field_keeps_its_stored_name_and_a_dropped_one_is_ignored():
    trigger = CONVERTER.from_payload(payload_of({"seen": {"pods": 7}, "restless": True}), Trigger)
    assert trigger == Trigger(flapping=True)
    assert json.loads(CONVERTER.to_payload(trigger).data)["restless"] is True
    assert "subject" in json.loads(CONVERTER.to_payload(Fetched()).data)

    vpa = {"flavor": "vpa", "namespace": "shop", "name": "web", "uid": "1", "version": "2"}
    stored = {"vpa": vpa, "intent": "", "planned_at": 0, "steps": [], "confirmed": True, "restless": True}
    assert CONVERTER.from_payload(payload_of(stored), Batch).flapping
