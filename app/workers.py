"""Keeps long work off the server's event loop, so that no visitor holds up the others.

Threads would share the interpreter's lock with the loop, so the work goes to processes. Each
*lane* is one process with a queue of its own: small jobs never wait behind large ones.
"""

import asyncio
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from batchlab.core.errors import TooLargeError
from batchlab.core.limits import PAGE_LIMITS, Limits

T = TypeVar("T")

IDLE_S = 120  # A lane's process ends after this long without work.
CACHE_BYTES = 40_000_000
_BYTES_PER_ROW = 3000  # About what a sweep's row takes.


@dataclass(frozen=True)
class Lane:
    name: str
    limits: Limits
    niceness: int = 0


HERE = Lane("here", Limits(40, 1500, 300))  # On the event loop: a few milliseconds.
QUICK = Lane("quick", Limits(2000, 600_000, 12_000))
BACKGROUND = Lane("background", QUICK.limits, niceness=10)
LONG = Lane("long", PAGE_LIMITS, niceness=10)


@dataclass
class _Job:
    future: "Future[Any]"
    waiters: int = 0


_pools: dict[Lane, ProcessPoolExecutor] = {}
_jobs: dict[Hashable, _Job] = {}
_cache: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_cached_bytes = 0


async def within_limits(lanes: tuple[Lane, ...], work: Callable[..., T], *args: Hashable) -> T:
    """`work(*args, limits)`, in the first of these lanes whose limits it keeps to."""
    for lane in lanes[:-1]:
        with suppress(TooLargeError):
            return await shared(lane, work, *args, lane.limits)
    return await shared(lanes[-1], work, *args, lanes[-1].limits)


async def shared(lane: Lane, work: Callable[..., T], *args: Hashable) -> T:
    """A class that asks for the same thing at once gets one job, and then its cached result."""
    key = (work, *args)
    if key in _cache:
        _cache.move_to_end(key)
        result: T = _cache[key][0]
        return result
    result = work(*args) if lane is HERE else await _wait_for(key, lane, work, args)
    _remember(key, result)
    return result


async def private(lane: Lane, work: Callable[..., T], *args: Any) -> T:
    return await _wait_for(object(), lane, work, args)


async def _wait_for(key: Hashable, lane: Lane, work: Callable[..., T], args: tuple[Any, ...]) -> T:
    job = _jobs.get(key) or _jobs.setdefault(key, _Job(_submit(lane, work, args)))
    job.waiters += 1
    result: asyncio.Future[T] = asyncio.wrap_future(job.future)
    result.add_done_callback(lambda done: done.cancelled() or done.exception())  # Mark it as seen.
    try:
        return await asyncio.shield(result)
    finally:
        job.waiters -= 1
        if not job.waiters:
            job.future.cancel()  # No effect once it has started.
            del _jobs[key]


def _submit(lane: Lane, work: Callable[..., T], args: tuple[Any, ...]) -> "Future[T]":
    future: Future[T]
    with suppress(KeyError, BrokenProcessPool):
        future = _pools[lane].submit(work, *args)
        return future
    # Unlike the standard pool, loky's does not import the main script again, and Panel with it.
    _pools[lane] = ProcessPoolExecutor(
        max_workers=1,
        timeout=IDLE_S,
        initializer=_start_worker,
        initargs=(os.getpid(), lane.niceness),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    future = _pools[lane].submit(work, *args)
    return future


def _start_worker(server: int, niceness: int) -> None:
    if not hasattr(os, "nice"):  # Windows: the idle timeout ends an orphan there.
        return
    os.nice(niceness)

    def end_with_server() -> None:
        while os.getppid() == server:
            time.sleep(0.5)
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()


def _remember(key: tuple[Any, ...], result: Any) -> None:
    global _cached_bytes
    if key in _cache:
        return
    size = len(result) * (1 if isinstance(result, str) else _BYTES_PER_ROW) + _trace_bytes(key)
    _cache[key] = (result, size)
    _cached_bytes += size
    while _cached_bytes > CACHE_BYTES:
        _cached_bytes -= _cache.popitem(last=False)[1][1]


def _trace_bytes(key: tuple[Any, ...]) -> int:
    """A key keeps its scenario's upload alive, so that counts too, though keys may share it."""
    scenario = getattr(key[1], "scenario", key[1])
    trace = getattr(scenario, "trace", None)
    return 2000 + (30 * trace.rows if trace else 0)
