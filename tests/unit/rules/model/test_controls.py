from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podfit.rules.model.controls import parse_stages, parse_window
from podfit.rules.pod.rate_limit import Rate, take_in_turn


def moment(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("text", "of_ten"),
    [("1,25%,100%", [1, 3, 10]), (" 2 , 50 % ", [2, 5, 10]), ("1%", [1, 10]), ("100%", [10]), ("none", [])],
)
def test_stages_are_running_totals(text, of_ten):
    assert [stage.pods(10) for stage in parse_stages(text)] == of_ten


@pytest.mark.parametrize("text", ["", "0", "1,,2", "50%,25%", "2,1", "150%", "100%,1", "1;2", "-1", "0.5"])
def test_malformed_stages_show_the_right_form(text):
    with pytest.raises(ValueError, match="1,25%,100%"):
        parse_stages(text)


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        ("09:00-17:00 Europe/Berlin", "2026-01-05T08:00Z", "2026-01-05T08:00Z"),
        ("09:00-17:00 Europe/Berlin", "2026-01-05T16:00Z", "2026-01-06T08:00Z"),
        ("Mon-Fri 09:00-17:00 UTC", "2026-01-10T10:00Z", "2026-01-12T09:00Z"),
        # A night belongs to the day on which it begins.
        ("Fri 22:00-06:00 UTC", "2026-01-10T05:00Z", "2026-01-10T05:00Z"),
        ("Fri 22:00-06:00 UTC", "2026-01-09T05:00Z", "2026-01-09T22:00Z"),
        ("sat-mon,wed 00:00-24:00 UTC", "2026-01-06T12:00Z", "2026-01-07T00:00Z"),
        # That night the clocks skip this hour.
        ("02:00-03:00 Europe/Berlin", "2026-03-28T12:00Z", "2026-03-30T00:00Z"),
    ],
)
def test_windows(window, now, opens):
    parsed = parse_window(window)
    assert parsed.opens_at(moment(now)) == moment(opens)
    assert parsed.is_open(moment(now)) == (now == opens)


@pytest.mark.parametrize(
    "text",
    ["22:00-06:00", "9-17 UTC", "10:00-10:00 UTC", "25:00-26:00 UTC", "01:00-02:00 Mars/Base", "01:00-02:00 /etc"],
)
def test_malformed_windows_show_the_right_form(text):
    with pytest.raises(ValueError, match="22:00-06:00 UTC"):
        parse_window(text)


@settings(derandomize=True, deadline=None)
@given(st.floats(0.1, 50), st.integers(1, 20), st.lists(st.tuples(st.floats(0, 5), st.integers(1, 30)), max_size=30))
def test_no_span_of_time_gets_more_tokens_than_its_rate_and_burst(per_second, burst, requests):
    now, full_at, granted = 1000.0, 0.0, []
    for pause, wanted in requests:
        now += pause
        tokens, full_at, *_ = take_in_turn(Rate(per_second, burst), full_at, {}, "shop", wanted, now)
        granted.append((now, tokens))
    for first, (start, _) in enumerate(granted):
        assert sum(tokens for _, tokens in granted[first:]) <= burst + per_second * (now - start) + 1e-3


def test_an_empty_bucket_says_when_the_next_token_comes():
    rate = Rate(0.5, 10)
    tokens, full_at, wait, _ = take_in_turn(rate, 0, {}, "shop", 25, 100)
    assert (tokens, wait) == (10, 2)
    assert [take_in_turn(rate, full_at, {}, "shop", 25, now).tokens for now in (101.9, 102, 1000)] == [0, 1, 10]
