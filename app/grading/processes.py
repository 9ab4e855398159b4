"""Marks many files at once, each in the sandbox."""

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from batchlab.app.grading.sandbox.build import STACK_BYTES, built
from batchlab.app.grading.sandbox.host import SandboxedFile
from batchlab.app.grading.worst_run import picture_of
from batchlab.app.parallel import in_parallel
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.marking import mark_by
from batchlab.core.coursework.scoring import Mark
from batchlab.core.inputs.own_scheduler import SchedulerSource


@dataclass(frozen=True)
class MarkingTask:
    source: SchedulerSource
    challenge: str
    seed: int
    seconds: float
    memory_mb: int


@dataclass(frozen=True)
class Marked:
    mark: Mark
    worst_run: str = ""  # Its picture, if there is a run to show.


def marks_of(
    tasks: Iterable[MarkingTask], processes: int, progress: Callable[[int], object]
) -> list[Marked]:
    """In the tasks' order. `progress` is told how many are done."""
    if not (tasks := list(tasks)):
        return []
    build, done = built(partial(print, file=sys.stderr, flush=True)), count(1)
    jobs = [partial(_on_a_deep_stack, build, task) for task in tasks]
    return in_parallel(jobs, min(processes, len(jobs)), lambda _: progress(next(done)))


def _on_a_deep_stack(build: Path, task: MarkingTask) -> Marked:
    """The guest runs on the host's stack, and on Windows a main thread's is too small for it."""
    threading.stack_size(4 * STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_marked, build, task).result()


def _marked(build: Path, task: MarkingTask) -> Marked:
    challenge = CHALLENGES[task.challenge]
    file = SandboxedFile(build, task.source.text, challenge, task.seconds, task.memory_mb)
    with closing(file):
        mark, worst = mark_by(file.load, file.run, challenge, task.seed)
    return Marked(mark, picture_of(worst, mark.worst_request) if worst else "")
