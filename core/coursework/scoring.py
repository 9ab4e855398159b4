"""From a scheduler's runs on a challenge to its mark."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.coursework.challenges import FIRST_SEED, SEEDS, Challenge, Limit, Scale
from batchlab.core.coursework.measures import Measure
from batchlab.core.results.comparison import Comparison

GOAL_POINTS = 60  # Par earns 100.
_HOPELESS = 10  # Times the reference. Whatever earns a point is within about 5.


@dataclass(frozen=True)
class Mark:
    passed: bool = False
    score: int = 0  # 100 is par, and more is better. It is 0 unless the goal is met.
    feedback: str = ""
    error: str = ""  # Why the scheduler could not be marked, in one sentence,
    line: int | None = None  # and the line to blame, if there is one.
    points: int = 0  # From 0 to 100.
    worst_seed: int | None = None  # The run that shows best what is left to gain, if there is one,
    worst_request: int | None = None  # the id of the request that fared worst in it,
    worst_step: int | None = None  # the step that ends its wait,
    worst_replica: int = 0  # the replica of that step,
    worst_wait: str = ""  # and a sentence on that wait, which does not name the seed.


class _Reading(NamedTuple):
    """A measure's mean over some runs, and the most that the goal allows on those."""

    measure: Measure
    value: float
    most: float

    @property
    def excess(self) -> float:
        return self.value - self.most

    def __str__(self) -> str:
        value, most = words.duration(self.value), words.duration(self.most)
        if value == most or self.value < 0.05:  # The figures would not show it.
            return f"{self.measure.name} is just over the {most} allowed"
        allowed = f"may be at most {most}" if self.most else "must be 0"
        return f"{self.measure.name} is {value}, and {allowed}"


def is_hopeless(challenge: Challenge, run: Comparison) -> bool:
    """Such a scheduler is also the slowest to run, so it is spared the other seeds."""
    reference, own = map(challenge.scale.measure.of_side, run.sides)
    return own > _HOPELESS * reference


def judged(challenge: Challenge, runs: Sequence[Comparison]) -> Mark:
    scale, limits = challenge.scale, challenge.limits
    main, *others = readings = _readings(challenge, runs)
    zero, par = (_moved(scale, landmark, runs) for landmark in (scale.zero, scale.par))
    earned = _points(main.value, zero, main.most, par)
    losses = [(100 - earned) / 100 * (main.excess > 0)]
    for reading, limit in zip(others, limits, strict=True):
        kept = 0.5 ** (max(0, reading.excess) / limit.halving)
        earned *= kept
        losses.append(1 - kept)
    blamed = losses.index(max(losses))  # The scale, if the goal is met.
    worst = max(runs, key=lambda run: _readings(challenge, [run])[blamed].excess)
    measure, run = readings[blamed].measure, worst.sides[1].run
    wait, misses = measure.longest_wait(run), [str(each) for each in readings if each.excess > 0]
    reached = f"{main.measure.name} is {words.duration(main.value)}"
    if not runs[1:] and is_hopeless(challenge, worst):
        misses = [f"{reached}, over {_HOPELESS} times the reference's"]
    why = "; ".join(misses) or f"{reached}, and par is {words.duration(par)}"
    return Mark(
        passed=not misses,
        score=0 if misses else round(100 * par / main.value),
        feedback=f"{'Not yet' if misses else 'Goal met'}: {_seeds(runs)}, {why}.",
        points=min(round(earned), 99 if misses else 100),
        worst_seed=worst.scenario.seed,
        worst_request=wait.request,
        worst_step=wait.step,
        worst_replica=wait.replica,
        worst_wait=f"Request {run.traffic.name(wait.request)} waits {words.duration(wait.ms)} for "
        f"its {measure.until} token.",
    )


def _readings(challenge: Challenge, runs: Sequence[Comparison]) -> list[_Reading]:
    def most(limit: Limit) -> float:
        return limit.most + (_mean(limit.measure, runs, 0) if limit.is_above_reference else 0)

    scale = challenge.scale
    goals = [(scale.measure, _moved(scale, scale.goal, runs))]
    goals += [(limit.measure, most(limit)) for limit in challenge.limits]
    return [_Reading(measure, _mean(measure, runs, 1), goal) for measure, goal in goals]


def _mean(measure: Measure, runs: Sequence[Comparison], side: int) -> float:
    return fmean(measure.of_side(run.sides[side]) for run in runs)


def _moved(scale: Scale, landmark: float, runs: Sequence[Comparison]) -> float:
    """Where a landmark of the students' seeds lies on these."""
    ideal = fmean(scale.ideal_of(run.sides[0].run) for run in runs)
    place = (landmark - scale.ideal) / (scale.reference - scale.ideal)
    return ideal + place * (_mean(scale.measure, runs, 0) - ideal)


def _points(value: float, zero: float, goal: float, par: float) -> float:
    if value > goal:
        return max(0, GOAL_POINTS * (zero - value) / (zero - goal))
    return min(100, GOAL_POINTS + (100 - GOAL_POINTS) * (goal - value) / (goal - par))


def _seeds(runs: Sequence[Comparison]) -> str:
    """Any seed but the students' own may be a teacher's secret."""
    if runs[1:]:
        return f"over {len(runs)} seeds"
    seed = runs[0].scenario.seed
    return f"on seed {seed}" if FIRST_SEED <= seed < FIRST_SEED + SEEDS else "on the first seed"
