"""Marks one scheduler on one challenge."""

import os
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial

from batchlab.core.coursework.challenges import FIRST_SEED, SEEDS, Challenge
from batchlab.core.coursework.marked_source import MarkedSource
from batchlab.core.coursework.scoring import Mark, is_hopeless, judged
from batchlab.core.errors import SchedulerError, TimeUpError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.results.comparison import Comparison, compare

# Several times what any scheduler that is near a goal needs.
LIMITS = replace(PAGE_LIMITS, chosen_slot_steps=50_000)
_MOST_STOPS = 8


def mark(
    source: SchedulerSource,
    challenge: Challenge,
    first_seed: int = FIRST_SEED,
    runner: Callable[..., Comparison] = compare,
) -> Mark:
    """This runs its code in the caller's own process. What it prints is dropped."""
    source = MarkedSource(source.name, source.text)

    def run(seed: int) -> Comparison:
        return runner(challenge.scenario(source, seed), limits=LIMITS)

    with (
        open(os.devnull, "w", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        return mark_by(partial(source.loaded, challenge.function), run, challenge, first_seed)[0]


def mark_by(
    load: Callable[[], object],
    run: Callable[[int], Comparison],
    challenge: Challenge,
    first_seed: int,
) -> tuple[Mark, Comparison | None]:
    """The mark and its worst run. `load` tries the file's top, and `run` runs it on a seed."""
    runs: dict[int, Comparison] = {}
    stops: dict[int, SchedulerError] = {}
    try:
        load()
    except SchedulerError as error:
        return Mark(feedback="It was not marked.", error=error.sentence, line=error.line), None
    for seed in range(first_seed, first_seed + SEEDS):
        try:
            runs[seed] = run(seed)
        except SchedulerError as error:
            stops[seed] = error
        except TooLargeError:
            stops[seed] = TimeUpError("The run takes far too many steps; do more in each.")
        if len(stops) == _MOST_STOPS or isinstance(stops.get(seed), TimeUpError):
            break
        if seed == first_seed and runs and is_hopeless(challenge, runs[seed]):
            break
    result = judged(challenge, list(runs.values())) if runs else Mark()
    if stops:  # A rare mistake may never show on a student's own seeds, so it must not cost all.
        seed, stop = next(iter(stops.items()))
        points = result.points * len(runs) // SEEDS
        share = f" It earns points only for what it finished: {len(runs)} of {SEEDS} runs."
        feedback = f"It stopped on seed {seed}.{share if points else ''}"
        result = Mark(feedback=feedback, error=stop.sentence, line=stop.line, points=points)
    if first_seed != FIRST_SEED:
        result = replace(result, feedback=_without_seeds(result.feedback, first_seed))
    return result, None if result.worst_seed is None else runs[result.worst_seed]


def _without_seeds(feedback: str, first_seed: int) -> str:
    """Whoever knows a teacher's seed can work out every answer's length."""
    return re.sub(
        r"\bseed (\d+)", lambda seed: f"run {int(seed[1]) - first_seed + 1} of {SEEDS}", feedback
    )
