"""What a refusal says."""

import pytest

from podfit.usage.answer import Reply


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"status": "error", "error": "query timed out"}', "query timed out"),
        (b'{"kind": "Status", "message": "forbidden"}', "forbidden"),
        (b'{"error": {"code": 401, "message": "token expired"}}', "token expired"),
        (b"no org id\n", "no org id"),
        (b'{"error": "a\\/b is wrong"}', "*** is wrong"),
        (b"q" * 900 + b" is too long", f"{'q' * 100} ... {'q' * 183} is too long"),
        (b"<html>a/b</html>", "Unauthorized"),
        (b"", "Unauthorized"),
    ],
)
def test_the_cause_is_one_short_line_without_secrets(content, cause):
    reply = Reply(401, content, secrets=("a/b", ""))
    assert reply.cause() == cause and "a/b" not in repr(reply)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("9" * 30, 3600),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("", 2),
        ("-1", 2),
    ],
)
def test_a_pause_is_seconds_or_a_date(header, seconds):
    assert Reply(429, b"", header).pause(now=100, otherwise=2) == seconds
