"""Keeps simulation off the server's event loop, so that no visitor holds up the others.

Threads would share the interpreter's lock with the loop, so the work goes to processes. Each
size of work has a queue with workers of its own, so a small run never waits behind a large one.
"""

import asyncio
import itertools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from queue import Empty, PriorityQueue
from typing import Any, TypeVar

from batchlab.app.workers.cache import Results
from batchlab.app.workers.worker import Worker
from batchlab.core.errors import InputError, SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS, Limits
from batchlab.core.inputs.own_scheduler import SchedulerFunction, SchedulerSource
from batchlab.core.scenarios.scenario import Scenario

T = TypeVar("T")

CACHE_BYTES = 28_000_000  # Holds every picture of a class that does the slots exercise.


class Turn(IntEnum):
    """Within a queue, work lets all that has an earlier turn go first."""

    NOW = 0
    SWEEP = 1
    SPARE = 2  # No one has asked for it yet.


@dataclass(order=True)
class _Ticket:
    """A place in a queue, for all who wait for the same work. Tickets sort into their turns."""

    turn: Turn
    work: Callable[[], Any] | None = field(compare=False)  # None once no one waits for it.
    number: int = field(default_factory=itertools.count().__next__)
    future: "Future[Any]" = field(default_factory=Future, compare=False)
    waiters: int = field(default=0, compare=False)

    def run_on(self, worker: Worker) -> None:
        if (work := self.work) and self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(worker.run(work, is_wanted=lambda: self.work is not None))
            except Exception as error:
                self.future.set_exception(error)


class WorkQueue:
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
        self._queue: PriorityQueue[_Ticket] = PriorityQueue()
        self.workers: list[Worker] = []

    @property
    def is_behind(self) -> bool:
        """Whether any work is waiting for a worker."""
        return not self._queue.empty()

    def submit(self, ticket: _Ticket) -> None:
        """Workers are added only when needed. Their threads would not survive the server's fork."""
        if not self.workers or (self.is_behind and len(self.workers) < self._most_workers):
            self.workers.append(worker := Worker(self._niceness, self._most_s))
            threading.Thread(target=self._feed, args=(worker,), daemon=True).start()
        self._queue.put(ticket)

    def _feed(self, worker: Worker) -> None:
        while True:
            try:
                self._queue.get(timeout=self._idle_s).run_on(worker)
            except Empty:
                worker.stop()


# A slider's picture takes some milliseconds, so a whole class keeps a core busy.
SMALL = WorkQueue(Limits(40, 1500, 300, 3000, 5000), idle_s=None, most_workers=2)
QUICK = WorkQueue(
    Limits(2000, 600_000, 12_000, 30_000, 100_000, drafted_tokens=50_000),
    niceness=5,
    most_workers=2,
)
BACKGROUND = WorkQueue(QUICK.limits, niceness=19, most_workers=2)
LONG = WorkQueue(PAGE_LIMITS, niceness=15)
OWN_CODE = WorkQueue(PAGE_LIMITS, niceness=5, most_workers=2, most_s=15)

_tickets: dict[Hashable, _Ticket] = {}
_results = Results(CACHE_BYTES)


async def simulated(
    scenario: Scenario,
    by_size: tuple[WorkQueue, ...],
    work: Callable[..., T],
    *args: Hashable,
    turn: Turn = Turn.NOW,
) -> T:
    """`work(*args, limits)`, in the first of these queues whose limits it keeps to."""
    kinds = {type(code) for s in scenario.sides for code in (s.scheduler, s.scenario.router)}
    if SchedulerFunction in kinds:  # A notebook's function does not exist in another process.
        return work(*args, PAGE_LIMITS)
    *smaller, largest = (OWN_CODE,) if SchedulerSource in kinds else by_size
    for queue in smaller:
        if scenario.requests <= queue.limits.requests:  # Or a worker would start only to refuse.
            with suppress(TooLargeError):
                return await shared(queue, work, *args, queue.limits, turn=turn)
    return await shared(largest, work, *args, largest.limits, turn=turn)


async def shared(
    queue: WorkQueue, work: Callable[..., T], *args: Hashable, turn: Turn = Turn.NOW
) -> T:
    """A class that asks for the same thing at once gets it made once, and then from the cache."""
    key = (work, *args)
    if (result := _results.get(key)) is None:
        try:
            # Whoever is in a hurry must not share the ticket of one who is not.
            result = await _wait_for((turn, key), queue, _Ticket(turn, partial(work, *args)))
        except (TooLargeError, SchedulerError) as error:
            result = copy(error)  # Kept too, or each asker would queue up to hear it again.
        _results.add(key, result)
    if isinstance(result, InputError):
        raise copy(result)  # A copy has no traceback, which would keep its frames alive.
    found: T = result
    return found


async def private(queue: WorkQueue, work: Callable[..., T], *args: Any) -> T:
    """Neither shared with other visitors nor kept."""
    result: T = await _wait_for(object(), queue, _Ticket(Turn.NOW, partial(work, *args)))
    return result


async def _wait_for(key: Hashable, queue: WorkQueue, new: _Ticket) -> Any:
    ticket = _tickets.setdefault(key, new)
    if ticket is new:
        queue.submit(ticket)
    ticket.waiters += 1
    result = asyncio.wrap_future(ticket.future)
    result.add_done_callback(lambda done: done.cancelled() or done.exception())  # Mark it as seen.
    try:
        return await asyncio.shield(result)
    finally:
        ticket.waiters -= 1
        if not ticket.waiters:
            ticket.future.cancel()
            ticket.work = None  # It may stay in the queue for long, and may hold a whole upload.
            del _tickets[key]
