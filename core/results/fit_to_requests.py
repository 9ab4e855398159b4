"""Fits the roofline's three constants to the times of one run's single requests."""

import math
import statistics
from functools import cache
from operator import mul, sub

from batchlab.core import words
from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.options import OPTIONS, ROOFLINE_CONSTANTS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.measured import measured_times, simulated
from batchlab.core.results.simplex import Point, minimise, shifted
from batchlab.core.scenarios.scenario import Scenario, effort

USUAL_EFFORT = 1500  # Of the requests that are fitted, since they are run some 100 times.
MOST_EFFORT = 100_000  # The same, where even the fewest rows are more than that.
LEAST_ROWS = 10
POOR_SCATTER = 0.25  # Of single requests' times, as a share of the mean latency.
LEAST_SCATTER = 0.005  # No real server repeats itself more closely.
LEAST_OVERHEAD_MS = 0.01  # The search is over logarithms, so it cannot reach 0.
PULL = 1.0  # Towards the proportions that the search starts from.
NUDGE = math.log(1.5)


def fit_to_requests(
    scenario: Scenario, limits: Limits, until_ms: float
) -> tuple[dict[str, float], list[str]]:
    """The constants and any warnings. Only the tokens that came by `until_ms` count."""
    fitted = _first_rows(scenario)
    misses = _Misses(fitted, limits, until_ms)
    best, warnings = _search(misses, _point_of(scenario)), []
    if (scatter := misses.scatter(best)) > POOR_SCATTER:
        warnings.append(f"Single requests are still off by {scatter:.0%} of the mean latency.")
    if loose := _undetermined(misses, best):
        warnings.append(
            f"This run cannot tell the constants apart: {' or '.join(loose)} could be a third "
            "lower, and the fit be about as good. Trust them only together, on traffic like this."
        )
    if (rows := fitted.requests) < scenario.requests:
        warnings.append(f"Only the first {rows:,} rows were fitted; the errors are over all.")
    return _constants(best), warnings


def _first_rows(scenario: Scenario) -> Scenario:
    """The start of the trace: as much of it as can be run over and over."""
    rows = max(LEAST_ROWS, scenario.requests * USUAL_EFFORT // effort(scenario))
    fitted = scenario.replace(requests=min(scenario.requests, rows))
    if (work := effort(fitted)) > MOST_EFFORT:
        raise TooLargeError(
            f"A fit runs the first {words.counted(fitted.requests, 'row')} over and over, and here "
            f"that is as much work as {work:,} short requests; the limit is {MOST_EFFORT:,}."
        )
    return fitted


class _Misses:
    """By how much a choice of constants misses each measured time."""

    def __init__(self, scenario: Scenario, limits: Limits, until_ms: float) -> None:
        self._scenario, self._limits = scenario, limits
        real, until_ns = measured_times(scenario), until_ms * NS_PER_MS
        if not real.arrival_ns:
            raise OptionError("The trace's first rows are all skipped, so remove them.", ("trace",))
        if (trace := scenario.trace) and (trace.is_cut or scenario.requests < trace.rows):
            # After this, the real server was also busy with the requests that are left out.
            until_ns = min(until_ns, max(real.first_token_ns))
        self._real_ns = [*real.first_token_ns, *real.finish_ns]
        self._counted = [at for at, time_ns in enumerate(self._real_ns) if time_ns <= until_ns]
        self._mean_latency_ns = (sum(real.finish_ns) - sum(real.arrival_ns)) / len(real.finish_ns)
        self.at = cache(self._at)

    def _at(self, point: Point) -> list[float]:
        """Each as a share of the mean latency."""
        run = simulated(self._scenario.replace(**_constants(point)), self._limits)
        ours_ns = [*run.first_token_ns, *run.finish_ns]
        held_ns = [*map(sub, run.sent_ns, run.traffic.arrival_ns)] * 2  # By the client's limit.
        return [
            (time_ns - held_ns[at] - self._real_ns[at]) / self._mean_latency_ns
            for at in self._counted
            if (time_ns := ours_ns[at]) is not None
        ]

    def scatter(self, point: Point) -> float:
        return _root_mean_square(self.at(point))


def _point_of(scenario: Scenario) -> Point:
    values = (getattr(scenario, name) for name in ROOFLINE_CONSTANTS)
    return tuple(math.log(value or LEAST_OVERHEAD_MS) for value in values)


def _constants(point: Point) -> dict[str, float]:
    constants = {}
    for name, logarithm in zip(ROOFLINE_CONSTANTS, point, strict=True):
        low, high = OPTIONS[name].low or LEAST_OVERHEAD_MS, OPTIONS[name].high
        constants[name] = min(max(math.exp(min(logarithm, math.log(high))), low), high)
    return constants


def _search(misses: _Misses, start: Point) -> Point:
    """The server may be far slower than the one that was named, so its pace is found first."""
    overhead, bandwidth, peak = start
    for slower in (math.log(2) * power for power in range(1, 14)):
        point = (overhead + slower, bandwidth - slower, peak - slower)
        if misses.scatter(point) >= misses.scatter(start):
            break
        start = point

    def cost(point: Point) -> float:
        """Of fits that are about as good, the one that keeps the constants' proportions wins."""
        slower = (point[0] - overhead, bandwidth - point[1], peak - point[2])
        return misses.scatter(point) * (1 + PULL * statistics.pvariance(slower))

    # A simplex can shrink before it has arrived, so a second one starts from where it stopped.
    for reach in (-0.7, 0.25):
        found = minimise(cost, start, reach, rounds=25)
        start = tuple(map(math.log, _constants(found).values()))
    return start


def _undetermined(misses: _Misses, best: Point) -> list[str]:
    """The constants whose change the other two could make up for, to a linear approximation."""
    at_best, effects = misses.at(best), []
    for axis in range(len(best)):
        nudged = misses.at(shifted(best, axis, -NUDGE))
        effects.append([a - b for a, b in zip(nudged, at_best, strict=True)])
    noise, loose = max(misses.scatter(best), LEAST_SCATTER), []
    for axis, name in enumerate(ROOFLINE_CONSTANTS):
        one, other = effects[:axis] + effects[axis + 1 :]
        its_own = _without(_without(effects[axis], one), _without(other, one))
        if _root_mean_square(its_own) < noise:
            loose.append(name)
    return loose


def _without(vector: list[float], direction: list[float]) -> list[float]:
    """What is left of a vector once its part along a direction is taken away."""
    length = sum(map(mul, direction, direction))
    along = sum(map(mul, vector, direction)) / length if length else 0
    return [a - along * b for a, b in zip(vector, direction, strict=True)]


def _root_mean_square(values: list[float]) -> float:
    return math.hypot(*values) / math.sqrt(len(values) or 1)
