"""A list of jobs on several processes, for a command that must be able to stop at any moment.

`ProcessPoolExecutor` cannot stop a job that has begun, which Pebble can.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from batchlab.app import signals

T = TypeVar("T")


class WorkerDiedError(Exception):
    """A process ended before it had answered."""


def in_parallel(
    jobs: Sequence[Callable[[], T]], processes: int, on_result: Callable[[T], object]
) -> list[T]:
    """The results, in the jobs' order. An error in any job, or a signal, stops them all."""
    import pebble  # Most commands run in one process, and start sooner.

    # A forked worker starts at once, but only on Linux is forking known to be safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    sys.stdout.flush()  # Or each fork would write what is waiting there.
    with signals.held() as stopped:
        pool = pebble.ProcessPool(processes, initializer=_prepare, context=context)
        try:
            futures = [pool.schedule(job) for job in jobs]
            for future in futures:
                future.add_done_callback(finished.put)
            left = len(futures)
            while left and not stopped:
                with suppress(Empty):
                    on_result(finished.get(timeout=signals.LOOK_EVERY_S).result())
                    left -= 1
        except (pebble.ProcessExpired, BrokenExecutor):
            message = "A worker process died, perhaps because the system ran out of memory."
            raise WorkerDiedError(message) from None
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()
    return [future.result() for future in futures]


def _prepare() -> None:
    """What a scheduler prints must not spoil JSON or CSV, and no worker may outlive its parent."""
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
