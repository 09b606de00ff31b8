import json
import struct
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podfit.api.times import duration_nanos, duration_text
from podfit.rules.katalyst.go_json import Float32, encode, sorted_keys

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
finite = st.floats(allow_nan=False, allow_infinity=False)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | finite.filter(lambda x: abs(x) < 2**53) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def as_float32(number):
    return struct.unpack("f", struct.pack("f", float(number)))[0]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('"\\\n\r\t', r'"\"\\\n\r\t"'),
        ("<>&\u2028\u2029\b\f\x00", r'"\u003c\u003e\u0026\u2028\u2029\u0008\u000c\u0000"'),
        ("é/世\x7f", '"é/世\x7f"'),
        ("\ud800", '"\ufffd"'),
        (Float32(10.2), "10.2"),
        (Float32(0.30000001192092896), "0.3"),
        (Float32(10), "10"),
        (Float32(0), "0"),
        (Float32(-0.0), "-0"),
        (Float32(16777217), "16777216"),
        (Float32(1e-6), "0.000001"),
        (Float32(1e-7), "1e-7"),
        (Float32(1e20), "100000000000000000000"),
        (Float32(1e21), "1e+21"),
        (Float32(2.0**-96), "1.2621775e-29"),
        (Float32(3.4028235e38), "3.4028235e+38"),
        (Float32(1e-45), "1e-45"),
        (0.1 + 0.2, "0.30000000000000004"),
        (2.0, "2"),
        (1.5e-10, "1.5e-10"),
        (2**63 - 1, "9223372036854775807"),
        ({"b": [True, None], "a": {}}, '{"b":[true,null],"a":{}}'),
    ],
)
def test_writes_what_go_writes(value, text):
    assert encode(value) == text


@pytest.mark.parametrize("value", [Float32(1e39), Float32("nan"), float("inf")])
def test_refuses_numbers_that_json_cannot_hold(value):
    with pytest.raises(ValueError, match=r"32-bit|JSON number"):
        encode(value)


@quick
@given(documents)
def test_any_document_reads_back_and_is_safe_in_html(document):
    text = encode(document)
    assert json.loads(text) == document
    assert not set(text) & set("<>&\u2028\u2029\n")


@quick
@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float32_reads_back_and_has_no_digit_to_spare(number):
    text = encode(Float32(number))
    assert as_float32(text) == number
    digits = len(Decimal(text).normalize().as_tuple().digits)
    assert digits == 1 or abs(number) > 3e38 or as_float32(f"{number:.{digits - 2}e}") != number


@quick
@given(st.dictionaries(st.text(), st.none()))
def test_map_keys_sort_by_their_bytes(mapping):
    assert [*sorted_keys([{"k": mapping}])[0]["k"]] == sorted(mapping, key=str.encode)


@pytest.mark.parametrize(
    ("given_as", "written_as"),
    [
        ("60m", "1h0m0s"),
        ("90s", "1m30s"),
        ("30s", "30s"),
        ("1500ms", "1.5s"),
        (".5s", "500ms"),
        ("1500ns", "1.5µs"),
        ("0", "0s"),
        ("-1.5h", "-1h30m0s"),
        ("168h", "168h0m0s"),
    ],
)
def test_durations_take_go_s_form(given_as, written_as):
    assert duration_text(duration_nanos(given_as)) == written_as


@pytest.mark.parametrize("text", ["", "1d", "5", "1h 5m", "--1s"])
def test_refuses_durations_that_go_refuses(text):
    with pytest.raises(ValueError, match="not a duration"):
        duration_nanos(text)


@quick
@given(st.integers(-(2**63), 2**63 - 1))
def test_any_duration_reads_back(nanos):
    assert duration_nanos(duration_text(nanos)) == nanos
