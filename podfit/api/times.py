"""Timestamps and durations as Kubernetes spells them. Inside podfit both are seconds."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = r"([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d)"

# The last second of the year 9999. A soak or a stored time may lie beyond it.
_LAST_TIME = 253402300799

_NANOS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_GO_TERM = r"([0-9]{1,20}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(ns|us|µs|μs|ms|s|m|h)"


# Each event of a pod repeats most of its times.
@lru_cache(maxsize=1024)
def parse_time(text: str | None) -> int:
    """Whole seconds since the epoch; 0 for an unset time."""
    # Go has a year 0, and Python has none.
    return int(datetime.fromisoformat(text).timestamp()) if text and not text.startswith("0000-") else 0


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(int(min(max(0, seconds), _LAST_TIME)), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def parse_duration(text: str) -> float:
    """Go's duration syntax without a sign, and `d` for days."""
    text = text.strip()
    if text != "0" and not re.fullmatch(f"(?:{_TERM}){{1,8}}", text):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, text))


def format_duration(seconds: float) -> str:
    """A short form for people, such as `1h30m`."""
    if 0 < seconds < 1:
        return f"{round(seconds * 1000)}ms"
    hours, rest = divmod(round(seconds), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def duration_nanos(text: str) -> int:
    """Of a duration inside an object, which must be exact."""
    sign, terms = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
    if terms != "0" and not re.fullmatch(f"(?:{_GO_TERM})+", terms):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s, 5m or 1h30m")
    return sign * sum(int(Fraction(number) * _NANOS[unit]) for number, unit in re.findall(_GO_TERM, terms))


def duration_text(nanos: int) -> str:
    """As Go spells it: `1h0m0s`."""
    if nanos < 0:
        return f"-{duration_text(-nanos)}"
    if 0 < nanos < _NANOS["s"]:
        return _in_unit(nanos, next(unit for unit in ("ms", "µs", "ns") if nanos >= _NANOS[unit]))
    minutes, rest = divmod(nanos, _NANOS["m"])
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + _in_unit(rest, "s")


def _in_unit(nanos: int, unit: str) -> str:
    return f"{(Decimal(nanos) / _NANOS[unit]).normalize():f}{unit}"
