"""Durations inside objects, exact to the nanosecond and spelled as Go spells them: `1h0m0s`."""

import re
from decimal import Decimal
from fractions import Fraction

_NANOS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_NANOS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_TERM = r"([0-9]{1,20}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(ns|us|µs|μs|ms|s|m|h)"


def duration_nanos(text: str) -> int:
    sign, terms = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
    if terms != "0" and not re.fullmatch(f"(?:{_TERM})+", terms):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s, 5m or 1h30m")
    return sign * sum(int(Fraction(number) * _NANOS[unit]) for number, unit in re.findall(_TERM, terms))


def duration_text(nanos: int) -> str:
    if nanos < 0:
        return f"-{duration_text(-nanos)}"
    if 0 < nanos < _NANOS["s"]:
        return _in_unit(nanos, next(unit for unit in ("ms", "µs", "ns") if nanos >= _NANOS[unit]))
    minutes, rest = divmod(nanos, _NANOS["m"])
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + _in_unit(rest, "s")


def _in_unit(nanos: int, unit: str) -> str:
    return f"{(Decimal(nanos) / _NANOS[unit]).normalize():f}{unit}"
