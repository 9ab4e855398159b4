"""Fits all five constants to the mean TTFT and TPOT of runs of one server.

A few means cannot fix five constants, so each is also pulled towards its usual value. The search
is Gauss and Newton's, on the logarithms of the constants and of the errors.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from operator import add, mul
from statistics import fmean

from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.options import OPTIONS, TIMING_CONSTANTS
from batchlab.core.results.measured import Errors, errors_of, simulated
from batchlab.core.results.simplex import Point, shifted
from batchlab.core.scenarios.scenario import Scenario, mean_lengths

# By constant: its usual value unless one is set, and the error in TPOT that is as bad as being a
# factor of e from that. They were chosen on real servers: see docs/model.md.
USUAL = (1.8, 0.8, 0.73, 0.04, 30)
PULLS = (0.03, 0.08, 0.035, 0.05, 0.003)
SLOWING = (1, -1, -1, 1, 1)  # Which way each goes for a slower server.
# TTFT holds much that no step does. But where all runs have the same lengths, nothing else can
# tell what a prompt costs.
TTFT_WEIGHTS = {"same lengths": 0.2, "several": 0.05}
NUDGE = 0.1
ROUNDS = 4
LEAST_GAIN = 0.02  # A round that lowers the cost by a smaller share is the last.

Rows = list[list[float]]


class MeansFit:
    def __init__(self, runs: Sequence[Scenario], limits: Limits) -> None:
        self._runs, self._limits = runs, limits
        self.errors = cache(self._errors)
        start = (
            getattr(runs[0], n) or usual for n, usual in zip(TIMING_CONSTANTS, USUAL, strict=True)
        )
        self._usual: Point = tuple(map(math.log, start))
        # A server may be far slower or faster than the one that was named, and then in all ways.
        slower = -fmean(self._misses(run, self._usual)[1] for run in range(len(runs)))
        beyond = math.copysign(max(0, abs(slower) - math.log(2)), slower)
        self._usual = _moved(self._usual, SLOWING, beyond)
        self._slopes: dict[int, Rows] = {}
        self.best = self._search(range(len(runs)), self._usual, finds_slopes=True)

    def predicted(self, run: int) -> Errors:
        """With constants fitted to the other runs. The slopes cost most, so they are kept."""
        others = [each for each in range(len(self._runs)) if each != run]
        return self.errors(run, self._search(others, self.best, finds_slopes=False))

    def _search(self, runs: Sequence[int], point: Point, finds_slopes: bool) -> Point:
        lengths = zip(*(mean_lengths(self._runs[run]) for run in runs), strict=True)
        are_alike = all(max(each) < 1.2 * min(each) for each in lengths)
        weights = (TTFT_WEIGHTS["same lengths" if are_alike else "several"], 1)

        def residuals(at: Point) -> list[float]:
            misses = (
                w * m for run in runs for w, m in zip(weights, self._misses(run, at), strict=True)
            )
            return [*misses, *map(mul, PULLS, _moved(at, self._usual, -1))]

        def cost(at: Point) -> float:
            return sum(each * each for each in residuals(at))

        pulls = [list(shifted((0,) * len(PULLS), axis, pull)) for axis, pull in enumerate(PULLS)]
        for _ in range(ROUNDS if finds_slopes else 2):
            if finds_slopes:
                self._slopes = {run: self._slopes_at(run, point) for run in runs}
            slopes = [
                [weight * slope for slope in row]
                for run in runs
                for weight, row in zip(weights, self._slopes[run], strict=True)
            ]
            step = _least_squares(slopes + pulls, residuals(point))
            longest, before = max(1, *map(abs, step)), cost(point)
            tries = (_moved(point, step, -share / longest) for share in (1, 0.4))
            point = next((each for each in tries if cost(each) < before), point)
            if cost(point) > (1 - LEAST_GAIN) * before:
                break
        return point

    def _slopes_at(self, run: int, point: Point) -> Rows:
        nudged = [self._misses(run, shifted(point, axis, NUDGE)) for axis in range(len(point))]
        here = enumerate(self._misses(run, point))
        return [[(each[figure] - miss) / NUDGE for each in nudged] for figure, miss in here]

    def _misses(self, run: int, point: Point) -> list[float]:
        """In TTFT and in TPOT."""
        real, ours = self.errors(run, point)
        pairs = (real.ttft_ms, ours.ttft_ms), (real.tpot_ms, ours.tpot_ms)
        return [math.log(ours / real) if real and ours else 0 for real, ours in pairs]

    def _errors(self, run: int, point: Point) -> Errors:
        return errors_of(simulated(self._runs[run].replace(**constants_at(point)), self._limits))


def constants_at(point: Point) -> dict[str, float]:
    """As they are printed, so that the flags give the very figures that the fit reports."""
    values = (float(f"{math.exp(logarithm):.4g}") for logarithm in point)
    pairs = zip(map(OPTIONS.__getitem__, TIMING_CONSTANTS), values, strict=True)
    return {option.name: min(max(value, option.low), option.high) for option, value in pairs}


def _moved(point: Point, direction: Iterable[float], by: float) -> Point:
    return tuple(map(add, point, (by * each for each in direction)))


def _least_squares(matrix: Rows, wanted: list[float]) -> list[float]:
    """By elimination on the normal equations. The pulls keep every pivot above 0."""
    columns = list(zip(*matrix, strict=True))
    rows = [[sum(map(mul, one, other)) for other in (*columns, wanted)] for one in columns]
    for at in range(len(rows)):
        pivot = [cell / rows[at][at] for cell in rows[at]]
        rows = [
            pivot if n == at else list(_moved(tuple(r), pivot, -r[at])) for n, r in enumerate(rows)
        ]
    return [row[-1] for row in rows]
