"""Results, as rows of a Markdown table."""

from collections.abc import Sequence
from statistics import median, quantiles
from typing import NamedTuple

HEADER = "| Work | podfit | Baseline | Result | Target |\n|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    result: str = ""
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        target = self.target and f"{self.target}: {'met' if self.met else '**missed**'}"
        return f"| {self.work} | {self.ours} | {self.baseline} | {self.result} | {target} |"


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1000:.3g} ms"


def spread(values: Sequence[float]) -> str:
    return f"{seconds(median(values))} ({seconds(min(values))} to {seconds(max(values))})"


def p99(values: Sequence[float]) -> float:
    return quantiles(values, n=100, method="inclusive")[98]


def ratio_row(work: str, ours: Sequence[float], baseline: Sequence[float], at_most: float | None = None) -> Row:
    ratio = median(ours) / median(baseline)
    target = f"at most {at_most:g}x" if at_most else ""
    return Row(work, spread(ours), spread(baseline), f"{ratio:.2f}x", target, at_most is None or ratio <= at_most)
