"""Fits the constants of calibrated timing to real runs of one server, and says how well."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from batchlab.core import words
from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.fit_to_means import MeansFit, constants_at
from batchlab.core.results.fit_to_requests import MOST_EFFORT, fit_to_requests
from batchlab.core.results.measured import Errors, errors_of, measured_trace, simulated
from batchlab.core.results.replay import Replay, replay_of
from batchlab.core.scenarios.scenario import Scenario, effort

POOR_ERROR = 0.10


class FittedRun(NamedTuple):
    scenario: Scenario
    before: Errors
    after: Errors
    predicted: Errors | None  # With constants fitted to the other runs alone.

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": measured_trace(self.scenario).name,
            "concurrency": self.scenario.concurrency,
            "measured": self.after.measured._asdict(),
            "before": self.before.simulated._asdict(),
            "after": self.after.simulated._asdict(),
            "predicted": self.predicted and self.predicted.simulated._asdict(),
        }


@dataclass(frozen=True)
class Fit:
    replay: Replay  # What was fitted, with what it takes from the file or assumes.
    options: dict[str, float]  # The constants, and the batch up to which they were measured.
    runs: list[FittedRun]
    warnings: list[str]

    @property
    def scenario(self) -> Scenario:
        return self.replay.scenario.replace(**self.options)

    @property
    def prediction(self) -> str:
        """How far the fit can be trusted at a load that it has not seen, if that can be told."""
        errors = [run.predicted.relative for run in self.runs if run.predicted]
        sizes = {
            n: [abs(e[f"Mean {n}"]) for e in errors if f"Mean {n}" in e] for n in ("TPOT", "TTFT")
        }
        told = [
            f"{name} is {words.percent(median(each))} off ({words.percent(max(each))} at most)"
            for name, each in sizes.items()
            if each
        ]
        if not told:
            return ""
        return f"When each run is predicted from the others, at the median {' and '.join(told)}."

    def to_dict(self) -> dict[str, Any]:
        """What `batchlab fit --json` prints."""
        runs = [run.to_dict() for run in self.runs]
        of_one = {} if runs[1:] else {key: runs[0][key] for key in ("measured", "before", "after")}
        return {
            "format": JSON_FORMAT,
            "options": self.options,
            **of_one,
            "runs": runs,
            "assumed": self.replay.options,
            "warnings": self.warnings,
        }


def fit(scenario: Scenario, limits: Limits = COMMAND_LIMITS, until_ms: float = math.inf) -> Fit:
    """One run with its requests is fitted to their times, and any other runs to their means."""
    replay = replay_of(scenario)
    if replay.scenario.timing != "calibrated":
        raise OptionError("timing must be calibrated, as only that has constants.", ("timing",))
    scenarios, warnings = replay.runs, list[str]()
    by_means = bool(replay.others or measured_trace(replay.scenario).summary)
    if by_means and (work := sum(map(effort, scenarios))) > MOST_EFFORT:
        raise TooLargeError(
            f"A fit makes these runs over and over, and they are as much work as {work:,} short "
            f"requests; the limit is {MOST_EFFORT:,}."
        )
    predictions: list[Errors | None] = [None] * len(scenarios)
    if by_means:
        search = MeansFit(scenarios, limits)
        constants = constants_at(search.best)
        if replay.others:
            predictions = [search.predicted(run) for run in range(len(scenarios))]
        else:
            warnings.append("The means of one load say little about another, so measure several.")
    else:
        constants, warnings = fit_to_requests(replay.scenario, limits, until_ms)
    options = {name: float(f"{value:.4g}") for name, value in constants.items()}
    runs, batch = [], 0.0
    for each, predicted in zip(scenarios, predictions, strict=True):
        before = errors_of(simulated(each, limits))
        run = simulated(each.replace(**options), limits)
        runs.append(FittedRun(each, before, errors_of(run), predicted))
        batch = max(batch, run.usual_batch)
        if run.rejected:
            count, why = len(run.rejected), next(iter(run.rejected.values()))
            warnings.append(
                f"The simulated server rejects {words.counted(count, 'request')}"
                f"{', the first' * (count > 1)} because {why}."
            )
    warnings = [*dict.fromkeys([*_of_the_fit(runs, options), *warnings])]
    return Fit(replay, options | {"fitted_batch": round(batch, 1)}, runs, warnings)


def _of_the_fit(runs: list[FittedRun], constants: dict[str, float]) -> Iterator[str]:
    """Between loads, TTFT is always rough, and the table shows by how much."""
    errors = [(name, error, run) for run in runs for name, error in run.after.relative.items()]
    errors = [each for each in errors if not (runs[1:] and each[0] == "Mean TTFT")] or errors
    name, error, run = max(errors, key=lambda each: abs(each[1]))
    if abs(error) > POOR_ERROR:
        where = f" in {measured_trace(run.scenario).name}" if runs[1:] else ""
        yield (
            f"The fit is poor: {name[0].lower()}{name[1:]} is still off by {error:+.0%}{where}. "
            "Check the model, the GPU, the engine, the slots and the size of the KV pool."
        )
    if high := [name for name in ("bandwidth_share", "peak_share") if constants[name] > 1]:
        yield (
            f"No GPU reaches a {' or '.join(high)} above 1. That makes up for another constant, "
            "or for a wrong model, GPU, number of bits or prefix caching."
        )
