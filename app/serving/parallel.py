"""A list of jobs on several processes, for a command that must be able to stop at any moment.

`ProcessPoolExecutor` cannot stop a job that has begun, and its processes outlive a killed parent.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from batchlab.app.serving.worker import Worker

T = TypeVar("T")

WAKE_EVERY_S = 0.1  # On Windows, Ctrl+C does not interrupt a wait.


def in_parallel(jobs: Iterable[Callable[[], T]], processes: int) -> Generator[T, None, None]:
    """The results, in the jobs' order. An error in any job, or closing this, stops them all."""
    idle: SimpleQueue[Worker] = SimpleQueue()
    ended: list[bool] = []
    finished: SimpleQueue[Future[T]] = SimpleQueue()

    def run(job: Callable[[], T]) -> T:
        worker = idle.get()
        try:
            return worker.run(job, is_wanted=lambda: not ended)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(processes) as threads, ExitStack() as at_the_end:
        for _ in range(processes):
            idle.put(worker := Worker())
            at_the_end.callback(worker.stop)
        at_the_end.callback(threads.shutdown, wait=False, cancel_futures=True)
        at_the_end.callback(ended.append, True)
        futures = [threads.submit(run, job) for job in jobs]
        for future in futures:
            future.add_done_callback(finished.put)
        for future in futures:
            while not future.done():
                with suppress(Empty):
                    finished.get(timeout=WAKE_EVERY_S).result()  # Raises a later job's error too.
            yield future.result()
