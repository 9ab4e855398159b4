"""From a scheduler's runs on a challenge to its mark."""

from collections.abc import Sequence
from dataclasses import dataclass

from batchlab.core.coursework.challenges import Bound, Challenge
from batchlab.core.results.comparison import Comparison

_HOPELESS = 5  # Times a bound. The other seeds cannot make up for one that is so far out.


@dataclass(frozen=True)
class Mark:
    passed: bool = False
    score: int = 0  # 100 is par, and more is better. It is 0 unless the goal is met.
    feedback: str = ""
    error: str = ""  # Why the scheduler could not be marked, in one sentence,
    line: int | None = None  # and the line to blame, if there is one.
    points: int = 0  # From 0 to 100.
    worst_seed: int | None = None  # The run that shows best what is left to gain, if there is one,
    worst_request: int | None = None  # and the id of the request that fared worst in it.


def is_hopeless(challenge: Challenge, run: Comparison) -> bool:
    """Such a scheduler is also the slowest to run, so it is spared the other seeds."""
    bounds = (bound for bound in challenge.bounds if bound.is_relative)
    return any(b.figure.of([run.b]) > _HOPELESS * b.limit([run.a]) for b in bounds)


def judged(challenge: Challenge, runs: Sequence[Comparison]) -> Mark:
    reference, own = [run.a for run in runs], [run.b for run in runs]
    seeds = f"over {len(runs)} seeds" if runs[1:] else f"on seed {runs[0].scenario.seed}"

    def missed(bound: Bound) -> str:
        figure, value, limit = bound.figure, bound.figure.of(own), bound.limit(reference)
        if value <= limit:
            return ""
        if figure.text(value) == figure.text(limit):
            return f"{figure.name} is just over the {figure.text(limit)} allowed"
        return f"{figure.name} is {figure.text(value)}, and may be at most {figure.text(limit)}"

    worst = max(runs, key=lambda run: run.b.latency_ms.max or 0).scenario.seed
    if misses := [text for bound in challenge.bounds if (text := missed(bound))]:
        return Mark(feedback=f"Not yet: {seeds}, {'; '.join(misses)}.", worst_seed=worst)
    figure = challenge.par.figure
    value, par = figure.of(own), challenge.par.limit(reference)
    against = f"{figure.name} is {figure.text(value)}, and par is {figure.text(par)}"
    score, feedback = round(100 * par / value), f"Goal met: {seeds}, {against}."
    return Mark(True, score, feedback, points=min(score, 100), worst_seed=worst)
