"""Reads a table of usage, as a script writes it or a spreadsheet saves it."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import BinaryIO, NamedTuple

from cli.backtest.usage_cells import Notation
from podfit.errors import PodfitError

COLUMNS = ("time", "workload", "cpu", "memory")
# Within these a backtest fits in 2 GiB.
MOST_ROWS, MOST_WORKLOADS, MOST_MEBIBYTES = 2_000_000, 50_000, 256
_MOST_TITLE_LINES = 20
_SEPARATORS = ",;\t|"
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_SMALLEST_PEAK_BYTES = 100_000

_Row = tuple[float, float, float, int]


class UsageFile(NamedTuple):
    usage: dict[str, list[tuple[float, float, float]]]
    """By workload, each time with its cores and bytes, in order of time."""
    gaps: Counter[str]
    """By workload, the rows that lack a value. Those that lack the workload count under the empty name."""


def read_usage(file: BinaryIO, source: str) -> UsageFile:
    try:
        rows, gaps = _rows(_Table(file.read(MOST_MEBIBYTES * 2**20 + 1)))
        if not rows:
            raise ValueError("each row has an empty or NaN cell" if gaps else "it has a header, but no rows")
        _refuse_namesakes(rows)
        return UsageFile({name: _in_order(name, rows.pop(name)) for name in list(rows)}, gaps)
    except UnicodeDecodeError:
        raise PodfitError(f"{source}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise PodfitError(f"{source}: {error}") from None


class _Table:
    """It can be read more than once, even if it came from a pipe."""

    def __init__(self, content: bytes) -> None:
        if len(content) > MOST_MEBIBYTES * 2**20:
            raise ValueError(f"it is larger than {MOST_MEBIBYTES} MiB; split it by workload")
        self._content = content
        self._header_line, self.separator, self._header = _header(self._lines_after(0))
        # This also decodes all of it, so no later reading fails on the encoding.
        if next(self._lines_after(self._header_line + MOST_ROWS), None):
            raise ValueError(f"it has over {MOST_ROWS:,} rows; split it by workload")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each line's number, and its cells in the order of COLUMNS."""
        positions, width = [self._header.index(name) for name in COLUMNS], len(self._header)
        reader = csv.reader(self._lines_after(self._header_line), delimiter=self.separator, skipinitialspace=True)
        for cells in reader:
            number = self._header_line + reader.line_num
            if not "".join(cells).strip() or (cells[0].startswith("#") and len(cells) < width):
                continue
            if len(cells) <= max(positions) or any(map(str.strip, cells[width:])):
                hint = "; put a cell that has a comma in quotes" * (len(cells) > width and self.separator == ",")
                raise csv.Error(f"line {number}: it has {len(cells)} cells, and the header {width}{hint}")
            wanted = [cells[position].strip() for position in positions]
            # Files that were joined end to end repeat their header.
            if wanted[0].lower().lstrip("\ufeff") != COLUMNS[0]:
                yield number, wanted

    def column(self, name: str) -> Iterator[str]:
        return (cells[COLUMNS.index(name)] for _, cells in self.rows())

    def _lines_after(self, line: int) -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(self._content), "utf-8-sig", newline=""), line, None)


def _rows(table: _Table) -> tuple[dict[str, list[_Row]], Counter[str]]:
    rows, gaps, notation = dict[str, list[_Row]](), Counter[str](), Notation(table.column, table.separator)
    for number, (at, name, cpu, memory) in table.rows():
        workload = unicodedata.normalize("NFC", name)
        if not workload or not _NO_VALUE.isdisjoint((at.lower(), cpu.lower(), memory.lower())):
            gaps[workload] += 1
        else:
            try:
                row = (notation.time(at), notation.amount("cpu", cpu), notation.amount("memory", memory), number)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
            rows.setdefault(workload, []).append(row)
        if max(len(rows), len(gaps)) > MOST_WORKLOADS:
            raise ValueError(f"it has over {MOST_WORKLOADS:,} workloads; split it by workload")
    return rows, gaps


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    nearest: list[str] = []
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            found = [name for name in COLUMNS if name in names]
            if twice := next((name for name in found if names.count(name) > 1 and len(found) == len(COLUMNS)), ""):
                raise ValueError(f"line {number}: two columns are named {twice}")
            if len(found) == len(COLUMNS):
                return number, separator, names
            nearest = max(nearest, found, key=len)
    lacking = f"its header has no column {next(name for name in COLUMNS if name not in nearest)}"
    raise ValueError(f"{lacking if nearest else 'it has no header'}; it needs {','.join(COLUMNS)}")


def _refuse_namesakes(rows: dict[str, list[_Row]]) -> None:
    """One slip of the hand would split a workload in two."""
    spelt: dict[str, str] = {}
    for name, own in rows.items():
        visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name)))
        if (other := spelt.setdefault(visible.casefold().rstrip("."), name)) != name:
            raise ValueError(
                f"lines {rows[other][0][3]} and {own[0][3]} spell a workload as {other[:60]!a} and {name[:60]!a}; "
                "spell them alike, or name them apart"
            )


def _in_order(workload: str, rows: list[_Row]) -> list[tuple[float, float, float]]:
    rows.sort(key=lambda row: row[0])
    for one, other in pairwise(rows):
        if one[0] == other[0] and one[:3] != other[:3]:
            raise ValueError(
                f"lines {one[3]} and {other[3]} give workload {workload[:60]!r} different usage at one time; "
                "keep one row, that of its busiest replica"
            )
    if 0 < (peak := max(row[2] for row in rows)) < _SMALLEST_PEAK_BYTES:
        raise ValueError(
            f"workload {workload[:60]!r} never uses over {peak:g} bytes of memory; add a unit, as in 512Mi"
        )
    return list(dict.fromkeys(row[:3] for row in rows))
