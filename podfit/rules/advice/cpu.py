"""Sizes CPU by regret: it moves to the size that would have cost least since the last change, once that pays."""

from collections.abc import Mapping
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import NDArray

from podfit.api.records.usage import MOST_CORES, CpuSummary
from podfit.rules.advice.arithmetic import Value, any_of, column, maximum, minimum, plain, where

STEP_SECONDS = 300
# Stored regrets are by position, so a change to these needs a new version of the summary.
_LADDER = np.array(sorted({round(25 * 1.04**rung) / 1000 for rung in range(-24, 272)}))
_CANDIDATES = _LADDER.astype(np.float32)
# numpy compares with a row four times as fast as with a number.
_NO_REGRETS = np.zeros_like(_CANDIDATES)

_FIRST_MARGIN = 1.15
# Costs are for one step, in units of how much the container's usage varies.
_SHORTFALL_COST = 18
_CHANGE_COST = 180
_SMALLEST_UNIT = 0.2
_HALF_LIFE_SECONDS = 14 * 86400
# A size that was chosen from a few samples is cheap to leave.
_SETTLING_SECONDS = 7200
_HEAVILY_THROTTLED = 0.25
_THROTTLING_HALF_LIFE_SECONDS = 86400


class CpuHistory:
    def __init__(self, cores: Value) -> None:
        self.size: float = _first_size(cores)
        self.throttled = 0.0
        """The share of the last day or so in which its limit held it back badly."""
        self._mean, self._deviation, self._weight = minimum(cores, MOST_CORES), 0.0, 0.0
        self._regrets: NDArray[np.float32] = np.zeros((*np.shape(cores), len(_CANDIDATES)), np.float32)

    @classmethod
    def from_distribution(cls, weights: Mapping[float, float], seconds: float) -> Self:
        """As if it had seen usage that is spread like this."""
        cores, shares = np.array(list(weights)), np.array(list(weights.values())) / sum(weights.values())
        history = cls(float(cores @ shares))
        history._deviation = float(np.abs(cores - history._mean) @ shares)
        history._weight = min(seconds, _HALF_LIFE_SECONDS) / STEP_SECONDS
        sizes = _CANDIDATES[:, np.newaxis]
        costs = np.maximum(sizes, cores) / history._unit + _SHORTFALL_COST * (cores > sizes)
        history.size = float(_LADDER[(costs @ shares).argmin()])
        return history

    @classmethod
    def from_summary(cls, summary: CpuSummary) -> Self:
        history = cls(summary.mean)
        history.size, history.throttled = summary.size, summary.throttled
        history._deviation, history._weight = summary.deviation, summary.weight
        stored = history._regrets[summary.first_regret :][: len(summary.regrets)]
        stored[:] = summary.regrets[: len(stored)]
        return history

    def summary(self) -> CpuSummary:
        regrets = self._regrets.round().astype(int)
        first, last = (int(each) for each in np.flatnonzero(regrets)[[0, -1]]) if regrets.any() else (0, -1)
        return CpuSummary(
            size=self.size,
            mean=round(self._mean, 4),
            deviation=round(self._deviation, 4),
            weight=round(self._weight, 2),
            throttled=round(self.throttled, 4),
            first_regret=first,
            regrets=regrets[first : last + 1].tolist(),
        )

    @property
    def millicores(self) -> int:
        return ceil(round(self.size * 1000, 3))

    def begin_again(self, due: Value, cores: Value) -> None:
        """For one that has learnt nothing yet."""
        self.size = where(due, _first_size(cores), self.size)
        self._mean = where(due, cores, self._mean)

    def learn(self, cores: Value, throttled: Value, seconds: Value, seen: float) -> None:
        """Of a step in which every replica was seen. `seen` counts all such seconds, this step's too."""
        steps = seconds / STEP_SECONDS
        self._weight = self._weight * 0.5 ** (seconds / _HALF_LIFE_SECONDS) + steps
        share = steps / where(steps > 0, self._weight, 1)
        self._mean += share * (cores - self._mean)
        self._deviation += share * (abs(cores - self._mean) - self._deviation)
        if any_of(throttled + self.throttled):
            share = minimum(seconds / min(seen, _THROTTLING_HALF_LIFE_SECONDS / 0.69), 1)
            self.throttled += share * ((throttled >= _HEAVILY_THROTTLED) - self.throttled)

    def weigh(self, cores: Value, seconds: Value, seen: float) -> Value:
        """Charges each candidate for this usage. Returns whether the size has changed."""
        steps, unit, regrets = seconds / STEP_SECONDS, self._unit, self._regrets
        shortfall = steps * (cores / unit + _SHORTFALL_COST)
        costs = _CANDIDATES * column(steps / unit)
        np.copyto(costs, column(shortfall), where=column(cores) > _CANDIDATES)
        regrets -= costs
        regrets += column(where(cores > self.size, shortfall, steps * self.size / unit))
        np.maximum(regrets, _NO_REGRETS, out=regrets)
        moves = plain(regrets.max(-1)) > _CHANGE_COST * min(seen / _SETTLING_SECONDS, 1)
        if any_of(moves):
            self.size = where(moves, plain(_LADDER[regrets.argmax(-1)]), self.size)
            regrets[moves] = 0
        return moves

    def move_to(self, cores: float) -> None:
        self.size = min(cores, float(_LADDER[-1]))
        self._regrets.fill(0)

    @property
    def _unit(self) -> Value:
        return maximum(self._deviation + self._mean / 4, _SMALLEST_UNIT)


def _first_size(cores: Value) -> Value:
    return plain(_LADDER.take(_LADDER.searchsorted(cores * _FIRST_MARGIN), mode="clip"))
