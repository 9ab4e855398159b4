"""Keeps simulation off the server's event loop, so that no visitor holds up the others.

Threads would share the interpreter's lock with the loop, so the work goes to processes. Each
size of job has a queue with a worker of its own, so small jobs never wait behind large ones.
"""

import asyncio
import itertools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, PriorityQueue
from typing import Any, TypeVar

from batchlab.app.serving.cache import Results
from batchlab.app.serving.worker import Worker
from batchlab.core.errors import InputError, SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS, Limits

T = TypeVar("T")

CACHE_BYTES = 40_000_000  # Holds every picture of a class that does the slots exercise.
GRACE_S = 1  # A job that no one waits for may run this much longer: a new worker costs as much.


@dataclass(order=True)
class _Job:
    """Jobs sort into the order in which they run."""

    can_wait: bool
    work: Callable[[], Any] | None = field(compare=False)
    number: int = field(default_factory=itertools.count().__next__)
    future: "Future[Any]" = field(default_factory=Future, compare=False)
    waiters: int = field(default=0, compare=False)
    worker: Worker | None = field(default=None, compare=False)

    def run_on(self, worker: Worker) -> None:
        if (work := self.work) and self.future.set_running_or_notify_cancel():
            self.worker = worker
            try:
                self.future.set_result(worker.run(work, lambda: self.work is not None))
            except Exception as error:
                self.future.set_exception(error)

    def abandon(self) -> None:
        """Should this hit the worker's next job instead, that one is simply tried again."""
        if self.future.running() and self.worker:
            self.worker.interrupt()


class JobQueue:
    def __init__(
        self,
        limits: Limits,
        niceness: int = 0,
        idle_s: float | None = 120,
        most_workers: int = 1,
        most_s: float | None = None,
    ) -> None:
        """A worker ends after `idle_s` without work, which gives its memory back."""
        self.limits, self._most_s = limits, most_s
        self._niceness, self._idle_s, self._most_workers = niceness, idle_s, most_workers
        self._queue: PriorityQueue[_Job] = PriorityQueue()
        self.workers: list[Worker] = []

    @property
    def is_behind(self) -> bool:
        """Whether a job is waiting for a worker."""
        return not self._queue.empty()

    def submit(self, job: _Job) -> None:
        """Workers are added only when needed. Their threads would not survive the server's fork."""
        if not self.workers or (self.is_behind and len(self.workers) < self._most_workers):
            self.workers.append(worker := Worker(self._niceness, self._most_s))
            threading.Thread(target=self._feed, args=(worker,), daemon=True).start()
        self._queue.put(job)

    def _feed(self, worker: Worker) -> None:
        while True:
            try:
                self._queue.get(timeout=self._idle_s).run_on(worker)
            except Empty:
                worker.stop()


# A slider's picture takes some milliseconds, so a whole class keeps a core busy.
SMALL = JobQueue(Limits(40, 1500, 300, 3000, 5000), idle_s=None, most_workers=2)
QUICK = JobQueue(Limits(2000, 600_000, 12_000, 30_000, 100_000), niceness=5, most_workers=2)
BACKGROUND = JobQueue(QUICK.limits, niceness=19, most_workers=2)
LONG = JobQueue(PAGE_LIMITS, niceness=15)
OWN_CODE = JobQueue(PAGE_LIMITS, niceness=5, most_workers=2, most_s=15)

_jobs: dict[Hashable, _Job] = {}
_results = Results(CACHE_BYTES)


async def within_limits(
    queues: tuple[JobQueue, ...], work: Callable[..., T], *args: Hashable, can_wait: bool = False
) -> T:
    """`work(*args, limits)`, in the first of these queues whose limits it keeps to."""
    for queue in queues[:-1]:
        with suppress(TooLargeError):
            return await shared(queue, work, *args, queue.limits, can_wait=can_wait)
    return await shared(queues[-1], work, *args, queues[-1].limits, can_wait=can_wait)


async def shared(
    queue: JobQueue, work: Callable[..., T], *args: Hashable, can_wait: bool = False
) -> T:
    """A class that asks for the same thing at once gets one job, and then its cached result.

    A job that `can_wait` lets all others in its queue go first.
    """
    key = (work, *args)
    if (result := _results.get(key)) is None:
        try:
            result = await _wait_for(key, queue, _Job(can_wait, partial(work, *args)))
        except (TooLargeError, SchedulerError) as error:
            result = copy(error)  # Kept too, or each asker would queue up to hear it again.
        _results.add(key, result)
    if isinstance(result, InputError):
        raise copy(result)  # A copy has no traceback, which would keep its frames alive.
    found: T = result
    return found


async def private(queue: JobQueue, work: Callable[..., T], *args: Any) -> T:
    """Neither shared with other visitors nor kept."""
    result: T = await _wait_for(object(), queue, _Job(False, partial(work, *args)))
    return result


async def _wait_for(key: Hashable, queue: JobQueue, new: _Job) -> Any:
    job = _jobs.setdefault(key, new)
    if job is new:
        queue.submit(job)
    job.waiters += 1
    result = asyncio.wrap_future(job.future)
    result.add_done_callback(lambda done: done.cancelled() or done.exception())  # Mark it as seen.
    try:
        return await asyncio.shield(result)
    finally:
        job.waiters -= 1
        if not job.waiters:
            if not job.future.cancel() and job.future.running():
                asyncio.get_running_loop().call_later(GRACE_S, job.abandon)
            job.work = None  # It may stay in the queue for long, and may hold a whole upload.
            del _jobs[key]
