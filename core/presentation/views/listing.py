"""A scheduler's source, as the page shows it: the very function that runs, line for line."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from types import FrameType
from typing import Any

from batchlab.core.presentation.messages import CodeLine, Loop
from batchlab.core.simulator.records import Call
from batchlab.core.simulator.run import Fleet, Run
from batchlab.core.simulator.step import Scheduler

MOST_TRACED_STEPS = 200
NO_SOURCE = "# This is not a plain function whose source can be shown."

_RULES = {
    "static": (
        "If the whole batch has finished:",
        "    free all its slots,",
        "    and fill them from the queue.",
        "Run one step.",
    ),
    "continuous": (
        "If any request has finished:",
        "    free its slot.",
        "Fill free slots from the queue.",
        "Run one step.",
    ),
}


def listing(scheduler: Callable[..., object], calls: Sequence[Call] = ()) -> list[CodeLine]:
    """The lines that made these calls are lit. A helper that made one is shown as well."""
    if not _has_source(scheduler):
        return [CodeLine(code=NO_SOURCE, lit=False)]
    acted = {(call.file, call.line) for call in calls}
    named = map(scheduler.__globals__.get, scheduler.__code__.co_names)
    functions: list[Any] = [scheduler, *filter(_has_source, named)]
    shown: list[CodeLine] = []
    for function in functions:
        source, first = _source_of(function)
        lines = [
            CodeLine(code=code.rstrip(), lit=(function.__code__.co_filename, number) in acted)
            for number, code in enumerate(source, first)
        ]
        if not shown:
            shown = lines
        elif any(line["lit"] for line in lines):
            shown += [CodeLine(code=" ", lit=False), *lines]
    return shown


def _has_source(function: object) -> bool:
    try:
        return inspect.isfunction(function) and bool(_source_of(function))
    except OSError:  # It was typed at a prompt.
        return False


@lru_cache(maxsize=32)
def _source_of(function: Scheduler) -> tuple[list[str], int]:
    """Its lines and the first one's number. Finding them takes as long as simulating a run."""
    return inspect.getsourcelines(function)


def loop_of(run: Run | Fleet) -> Loop:
    """The scheduler's own function, and what it does in each of the run's first steps."""
    source, first = _source_of(run.replicas[0].scheduler)
    loop = Loop(lines=[code.rstrip() for code in source], ran=[], acted=[])
    if isinstance(run, Fleet):  # Each replica is at a line of its own.
        return loop
    own = range(first, first + len(source))
    run = replace(run)  # A fresh copy has explained no step, so its scheduler is seen in each.
    for step in range(min(run.steps, MOST_TRACED_STEPS)):
        ran, calls = _traced(run, step)
        acted = {call.line for call in calls if call.file == run.scheduler.__code__.co_filename}
        loop["ran"].append([number - first for number in own if number in ran | acted])
        loop["acted"].append([number - first for number in own if number in acted])
    return loop


def rule_of(run: Run | Fleet) -> Loop:
    """The policy in plain words, and which of its lines have an effect in each step."""
    loop = Loop(lines=[*_RULES[run.batching]], ran=[], acted=[])
    if isinstance(run, Fleet):
        return loop
    freed, filled = (set(run.stays.column(column)) for column in ("released", "admitted"))
    for step in range(min(run.steps, MOST_TRACED_STEPS)):
        acted = [*[1] * (step in freed), *[2] * (step in filled), 3]
        loop["ran"].append(sorted({0, *acted, *[2] * (run.batching != "static")}))
        loop["acted"].append(acted)
    return loop


def _traced(run: Run, step: int) -> tuple[set[int], list[Call]]:
    """Explaining a step runs its scheduler once more, as a debugger can see."""
    ran: set[int] = set()

    def follow(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code is not run.scheduler.__code__:
            return None
        if event == "line":
            ran.add(frame.f_lineno)
        return follow

    debugger = sys.gettrace()
    sys.settrace(follow)
    try:
        return ran, run.explain(step).calls
    finally:
        sys.settrace(debugger)
