"""Reads the times and amounts in a table of usage. What one cell leaves open, the others settle."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache

from dateutil.parser import parse  # type: ignore[import-untyped]

from podfit.api.quantity import NANO, Quantity
from podfit.api.records.usage import MOST_BYTES, MOST_CORES

_LONGEST_CELL = 64
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.'\u2019 _\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[,.][0-9]+)?")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([,.])[0-9]{3}")
_AMOUNT = re.compile(r"(.*[0-9.])\s*([A-Za-z]*)")
_SUFFIXES = {
    "cpu": {"": "", "n": "n", "u": "u", "m": "m", "core": "", "cores": ""},
    "memory": {"": "", "b": "", "k": "k", "kb": "k", "mb": "M", "g": "G", "gb": "G", "t": "T", "tb": "T"}
    | {f"{prefix.lower()}i{tail}": f"{prefix}i" for prefix in "KMGT" for tail in ("", "b")},
}
_YEAR_LAST = re.compile(r"(?<![-./0-9])([0-9]{1,2})([-./]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})\b")
_YEAR_FIRST_OR_MONTH_NAMED = re.compile(r"^[0-9]{4}([-./]) ?[0-9]+\1|JAN|FEB|MAR|APR|MAY|JU[NL]|AUG|SEP|OCT|NOV|DEC")
# The years 1973 to 5138. A larger number is milliseconds, a smaller a spreadsheet's days or a date such as 20240101.
_UNIX_TIMES = (1e8, 1e11)


class Notation:
    """One file's. `column` gives all cells under a name, and is called only for a cell that can be read in two ways."""

    def __init__(self, column: Callable[[str], Iterator[str]], separator: str) -> None:
        self._column, self._separator = column, separator
        # Workloads share their times.
        self.time = lru_cache(maxsize=65536)(self._time)

    def amount(self, resource: str, text: str) -> float:
        """In cores or bytes."""
        value = math.nan
        if not _EITHER_WAY.fullmatch(text):
            with suppress(ValueError):
                value = float(text)
        if not math.isfinite(value):
            value = self._spelt_amount(resource, text)
        most = MOST_CORES if resource == "cpu" else MOST_BYTES
        if not 0 <= value <= most:
            unit = "cores; write millicores as 250m" if resource == "cpu" else "bytes"
            raise ValueError(f"{resource} {text[:40]!r} is not between 0 and {most:,} {unit}")
        return value

    def _spelt_amount(self, resource: str, text: str) -> float:
        number, suffix = _split(resource, text)
        if suffix is not None and (unclear := _unclear_mark(resource, number, suffix)):
            # Where commas are decimal marks, programs put something else between the cells.
            marks = self._decimal_marks or {"."}.intersection(unclear if self._separator == "," else "")
            if len(marks) != 1:
                raise ValueError(
                    f"{resource} {text!r} can be read in two ways, and the file's other numbers do not tell whether "
                    f"{unclear!r} marks decimals or thousands; write it without thousands, or with a fourth decimal"
                )
            number = number if unclear in marks else number.replace(unclear, "")
        with suppress(ValueError):
            if suffix is not None:
                # As if it had been written without the unit, to the last bit.
                return round(float(_plain(number)) * (Quantity.parse(f"1{suffix}").nanos / NANO), 9)
        example = "0.25 or 250m" if resource == "cpu" else "536870912 or 512Mi"
        raise ValueError(f"{resource} {text[:40]!r} is not an amount such as {example}")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks = set()
        for resource in _SUFFIXES:
            for text in self._column(resource):
                number, suffix = _split(resource, text)
                if suffix is not None and not _unclear_mark(resource, number, suffix):
                    thousands = _thousands_mark(number)
                    marks |= {",": {"."}, ".": {","}}.get(thousands) or {",", "."}.intersection(number)
        return marks

    def _time(self, text: str) -> float:
        try:
            seconds = float(_plain(text))
        except ValueError:
            moment = self._date(text.upper())
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() if moment else 0
            if seconds < _UNIX_TIMES[0]:
                raise ValueError(
                    f"time {text[:40]!r} is neither Unix seconds nor a date such as 2024-01-31 12:00 +01:00"
                ) from None
        seconds = seconds / 1000 if seconds >= _UNIX_TIMES[1] else seconds
        if not _UNIX_TIMES[0] <= seconds < _UNIX_TIMES[1]:
            raise ValueError(f"time {text[:40]!r} is not in Unix seconds, such as 1704067200")
        return seconds

    def _date(self, text: str) -> datetime | None:
        # dateutil takes GMT+1 for an hour behind, as POSIX does.
        text = re.sub(r"(?:UTC|GMT)(?=[-+])| UTC$", "", text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        numeric = _YEAR_LAST.search(text)
        if len(text) > _LONGEST_CELL or not (numeric or _YEAR_FIRST_OR_MONTH_NAMED.search(text)):
            return None
        day_first = bool(numeric and int(numeric[1]) != int(numeric[3]) and self._day_is_first)
        try:
            # Without a default, today would fill in what is missing.
            moment: datetime = parse(text, dayfirst=day_first, default=datetime(1, 1, 1, tzinfo=UTC), tzinfos=_offset)
        except (ValueError, ArithmeticError):
            return None
        return moment

    @cached_property
    def _day_is_first(self) -> bool:
        proofs, dotted, firsts, years = dict[bool, str](), True, set(), set()
        for found in filter(None, map(_YEAR_LAST.search, self._column("time"))):
            dotted &= found[2] == "."
            firsts.add(found[1])
            years.add(found[4])
            if (int(found[1]) > 12) != (int(found[3]) > 12):
                proofs.setdefault(int(found[1]) > 12, found[0])
        if len(years) > len(firsts) and len(min(years)) == 2:
            raise ValueError("the year may come first or last; write dates such as 2024-01-31")
        # Nobody writes the month first with dots.
        if len(proofs) == 1 or (dotted and not proofs):
            return False not in proofs
        cause = (
            f"{proofs[True]} has the day first, but {proofs[False]} the month"
            if proofs
            else "no date in the file tells whether the day or the month comes first"
        )
        raise ValueError(f"{cause}; write dates such as 2024-01-31")


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError(f"{zone} names more than one zone, or none")
    return seconds or 0


def _split(resource: str, text: str) -> tuple[str, str | None]:
    """The number, and its unit as a quantity's suffix, if it is an amount."""
    if len(text) > _LONGEST_CELL or not (found := _AMOUNT.fullmatch(text)):
        return "", None
    number, unit = found.groups()
    if unit == "M":
        return number, unit if resource == "memory" else None
    return number, _SUFFIXES[resource].get(unit.lower())


def _unclear_mark(resource: str, number: str, suffix: str) -> str:
    """That of 1.024 or 1,024. Cores do not come in thousands."""
    found = _EITHER_WAY.fullmatch(number)
    return found[1] if found and (suffix or resource == "memory") else ""


def _thousands_mark(number: str) -> str:
    found = _GROUPED.fullmatch(number)
    return found[1] if found and not _EITHER_WAY.fullmatch(number) else ""


def _plain(number: str) -> str:
    return number.replace(_thousands_mark(number), "").replace(",", ".")
