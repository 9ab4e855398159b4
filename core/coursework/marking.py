"""Marks one scheduler on one challenge. This runs its code, in the caller's own process."""

import ast
import os
from contextlib import redirect_stdout
from dataclasses import replace

from batchlab.core.coursework.challenges import FIRST_SEED, SEEDS, Challenge
from batchlab.core.coursework.scoring import Mark, is_hopeless, judged
from batchlab.core.errors import SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.results.comparison import compare
from batchlab.core.simulator.loading import load

# Several times what any scheduler that is near a goal needs.
_LIMITS = replace(PAGE_LIMITS, plain_slot_steps=50_000)
_PRIVATE = {"_request_state", "_replica"}
_MAY_IMPORT = ("batchlab.core.simulator.step.", "batchlab.core.simulator.schedulers.")


def mark(source: SchedulerSource, challenge: Challenge, first_seed: int = FIRST_SEED) -> Mark:
    """What the scheduler prints is dropped, since there are several runs."""
    runs, feedback = [], "It was not marked."
    try:
        with open(os.devnull, "w", errors="replace") as nowhere, redirect_stdout(nowhere):
            _check_fair(source)
            for seed in range(first_seed, first_seed + SEEDS):
                feedback = f"It stopped on seed {seed}."
                runs.append(compare(challenge.scenario(source, seed), limits=_LIMITS))
                if len(runs) == 1 and is_hopeless(challenge, runs[0]):
                    break
    except SchedulerError as error:
        return Mark(feedback=feedback, error=error.sentence, line=error.line)
    except TooLargeError:
        return Mark(feedback=feedback, error="The run takes far too many steps; do more in each.")
    return judged(challenge, runs)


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
