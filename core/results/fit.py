"""Fits the three constants of calibrated timing to the measured times of a real run."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from operator import mul
from typing import Any

from batchlab.core import words
from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.options import OPTIONS, TIMING_CONSTANTS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.measured import Errors, Replay, errors_of, measured_times, replay_of
from batchlab.core.results.simplex import Point, minimise, shifted
from batchlab.core.scenarios.scenario import Scenario, effort
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate

USUAL_EFFORT = 1500  # Of the requests that are fitted, since they are run some 100 times.
MOST_EFFORT = 100_000  # The same, where even the fewest rows are more than that.
LEAST_ROWS = 10
POOR_ERROR = 0.10  # In any of the four figures.
POOR_SCATTER = 0.25  # Of single requests' times, as a share of the mean latency.
LEAST_SCATTER = 0.005  # No real server repeats itself more closely.
LEAST_OVERHEAD_MS = 0.01  # The search is over logarithms, so it cannot reach 0.
PULL = 1.0  # Towards the proportions that the search starts from.
NUDGE = math.log(1.5)


@dataclass(frozen=True)
class Fit:
    replay: Replay  # What was fitted, with what it takes from the file or assumes.
    options: dict[str, float]  # The three constants.
    before: Errors  # Both are over the whole run.
    after: Errors
    warnings: list[str]

    @property
    def scenario(self) -> Scenario:
        return self.replay.scenario.replace(**self.options)

    def to_dict(self) -> dict[str, Any]:
        """What `batchlab fit --json` prints."""
        return {
            "format": JSON_FORMAT,
            "options": self.options,
            "measured": self.after.measured._asdict(),
            "before": self.before.simulated._asdict(),
            "after": self.after.simulated._asdict(),
            "assumed": self.replay.options,
            "warnings": self.warnings,
        }


def fit(scenario: Scenario, limits: Limits = COMMAND_LIMITS, until_ms: float = math.inf) -> Fit:
    """Minimises the squared error of the first and last tokens that came by `until_ms`."""
    replay = replay_of(scenario)
    scenario = replay.scenario
    if scenario.timing != "calibrated":
        raise OptionError("timing must be calibrated, as only that has constants.", ("timing",))
    fitted = _first_rows(scenario)
    before, rejected = _first_run(scenario, limits)
    misses = _Misses(fitted, limits, until_ms)
    best = _search(misses, _point_of(scenario))
    options = {name: float(f"{value:.4g}") for name, value in _constants(best).items()}
    after = errors_of(_run(scenario.replace(**options), limits))

    warnings = [*_of_a_poor_fit(after, misses.scatter(best)), *_of_the_constants(misses, best)]
    if rejected:
        count, why = len(rejected), next(iter(rejected.values()))
        warnings.append(
            f"The simulated server rejects {words.counted(count, 'request')}"
            f"{', the first' * (count > 1)} because {why}."
        )
    if (rows := fitted.requests) < scenario.requests:
        warnings.append(f"Only the first {rows:,} rows were fitted; the errors are over all.")
    return Fit(replay, options, before, after, warnings)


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


def _first_run(scenario: Scenario, limits: Limits) -> tuple[Errors, Mapping[int, str]]:
    """Its errors and whom it rejects. The run itself is let go, since it may be large."""
    run = _run(scenario, limits)
    return errors_of(run), run.rejected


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
        run = _run(self._scenario.replace(**_constants(point)), self._limits)
        ours_ns = [*run.first_token_ns, *run.finish_ns]
        return [
            (time_ns - self._real_ns[at]) / self._mean_latency_ns
            for at in self._counted
            if (time_ns := ours_ns[at]) is not None
        ]

    def scatter(self, point: Point) -> float:
        return _root_mean_square(self.at(point))


def _run(scenario: Scenario, limits: Limits) -> Run:
    return simulate(scenario, "continuous", traffic_within(scenario, limits), limits)


def _point_of(scenario: Scenario) -> Point:
    values = (getattr(scenario, name) for name in TIMING_CONSTANTS)
    return tuple(math.log(value or LEAST_OVERHEAD_MS) for value in values)


def _constants(point: Point) -> dict[str, float]:
    constants = {}
    for name, logarithm in zip(TIMING_CONSTANTS, point, strict=True):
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


def _of_a_poor_fit(after: Errors, scatter: float) -> list[str]:
    name, error = max(after.relative.items(), key=lambda each: abs(each[1]))
    if abs(error) > POOR_ERROR:
        symptom = f"{name[0].lower()}{name[1:]} is still off by {error:+.0%}"
    elif scatter > POOR_SCATTER:
        symptom = f"single requests are off by {scatter:.0%} of the mean latency"
    else:
        return []
    suspects = "the model, the GPU, the engine, the slots and the size of the KV pool"
    return [f"The fit is poor: {symptom}. Check {suspects}."]


def _of_the_constants(misses: _Misses, best: Point) -> list[str]:
    warnings, constants = [], _constants(best)
    if high := [name for name in TIMING_CONSTANTS[1:] if constants[name] > 1]:
        warnings.append(
            f"No GPU reaches a {' or '.join(high)} above 1. That makes up for another constant, "
            "or for a wrong model, GPU, number of bits or prefix caching."
        )
    if loose := _undetermined(misses, best):
        which = " or ".join(loose)
        warnings.append(
            f"This run cannot tell the constants apart: {which} could be a third lower, and the "
            "fit be about as good. Trust them only together, on traffic like this."
        )
    return warnings


def _undetermined(misses: _Misses, best: Point) -> list[str]:
    """The constants whose change the other two could make up for, to a linear approximation."""
    at_best, effects = misses.at(best), []
    for axis in range(len(best)):
        nudged = misses.at(shifted(best, axis, -NUDGE))
        effects.append([a - b for a, b in zip(nudged, at_best, strict=True)])
    noise, loose = max(misses.scatter(best), LEAST_SCATTER), []
    for axis, name in enumerate(TIMING_CONSTANTS):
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
