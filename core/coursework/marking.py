"""Marks one scheduler on one challenge. This runs its code, in the caller's own process."""

import ast
import os
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace

from batchlab.core.coursework.challenges import FIRST_SEED, SEEDS, Bound, Challenge
from batchlab.core.errors import SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.simulator.loading import load

# Several times what any scheduler that is near a goal needs.
_LIMITS = replace(PAGE_LIMITS, plain_slot_steps=50_000)
_HOPELESS = 5  # Times a bound. The other seeds cannot make up for one that is so far out.
_PRIVATE = {"_request_state", "_replica"}
_MAY_IMPORT = ("batchlab.core.simulator.step.", "batchlab.core.simulator.schedulers.")


@dataclass(frozen=True)
class Mark:
    passed: bool = False
    score: int = 0  # 100 is par, and more is better. It is 0 unless the goal is met.
    feedback: str = ""
    error: str = ""  # Why the scheduler could not be marked, in one sentence,
    line: int | None = None  # and the line to blame, if there is one.


def mark(source: SchedulerSource, challenge: Challenge, first_seed: int = FIRST_SEED) -> Mark:
    """What the scheduler prints is dropped, since there are several runs."""
    runs, feedback = [], "It was not marked."
    try:
        with open(os.devnull, "w", errors="replace") as nowhere, redirect_stdout(nowhere):
            _check_fair(source)
            for seed in range(first_seed, first_seed + SEEDS):
                feedback = f"It stopped on seed {seed}."
                runs.append(compare(challenge.scenario(source, seed), limits=_LIMITS))
                if len(runs) == 1 and _is_hopeless(challenge, runs[0]):
                    break
    except SchedulerError as error:
        return Mark(feedback=feedback, error=error.sentence, line=error.line)
    except TooLargeError:
        return Mark(feedback=feedback, error="The run takes far too many steps; do more in each.")
    return _judged(challenge, runs)


def _is_hopeless(challenge: Challenge, run: Comparison) -> bool:
    """Such a scheduler is also the slowest to run, so it is spared the other seeds."""
    bounds = (bound for bound in challenge.bounds if bound.is_relative)
    return any(b.figure.of([run.b]) > _HOPELESS * b.limit([run.a]) for b in bounds)


def _judged(challenge: Challenge, runs: Sequence[Comparison]) -> Mark:
    reference, own = [run.a for run in runs], [run.b for run in runs]
    seeds = f"over {len(runs)} seeds" if runs[1:] else f"on seed {runs[0].scenario.seed}"

    def missed(bound: Bound) -> str:
        figure, value, limit = bound.figure, bound.figure.of(own), bound.limit(reference)
        if value <= limit:
            return ""
        if figure.text(value) == figure.text(limit):
            return f"{figure.name} is just over the {figure.text(limit)} allowed"
        return f"{figure.name} is {figure.text(value)}, and may be at most {figure.text(limit)}"

    if misses := [text for bound in challenge.bounds if (text := missed(bound))]:
        return Mark(feedback=f"Not yet: {seeds}, {'; '.join(misses)}.")
    figure = challenge.par.figure
    value, par = figure.of(own), challenge.par.limit(reference)
    against = f"{figure.name} is {figure.text(value)}, and par is {figure.text(par)}"
    return Mark(True, round(100 * par / value), f"Goal met: {seeds}, {against}.")


def _check_fair(source: SchedulerSource) -> None:
    """Refuses the open ways to learn the answers' lengths. It cannot stop a determined cheat."""
    is_oracle = load(source).is_oracle
    for node in ast.walk(ast.parse(source.text)):
        if isinstance(node, ast.Name) and node.id == "ORACLE" and is_oracle:
            raise _oracle(source, node.lineno)
        if isinstance(node, ast.expr | ast.stmt) and (name := _out_of_bounds(node)):
            sentence = f"A marked scheduler may not use {name}, which is the simulator's own."
            raise SchedulerError(sentence, source.name, node.lineno)
    if is_oracle:
        raise _oracle(source, None)


def _oracle(source: SchedulerSource, line: int | None) -> SchedulerError:
    sentence = "A file that sets ORACLE is not marked: no real server knows an answer's length."
    return SchedulerError(sentence, source.name, line)


def _out_of_bounds(node: ast.AST) -> str:
    match node:
        case ast.Attribute(value=ast.Name(id="self")):
            return ""
        case ast.Attribute(attr=name) | ast.Constant(value=str(name)) if name in _PRIVATE:
            return name
        case ast.Import(names=aliases):
            imported = [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases):
            imported = [f"{module}.{alias.name}" for alias in aliases]
        case _:
            return ""
    ours = (name for name in imported if name.split(".")[0] == "batchlab")
    return next((name for name in ours if not f"{name}.".startswith(_MAY_IMPORT)), "")
