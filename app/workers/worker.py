"""One worker process. Pebble runs it, carries the work there and back, and can stop it."""

import atexit
import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

from pebble import ProcessExpired, ProcessPool

from batchlab.core.errors import SchedulerError

T = TypeVar("T")

GRACE_S = 1  # Work that no one waits for may run this much longer: a new worker costs as much.

_LARGE_BYTES = 1_000_000  # glibc gives such a block back to the system as soon as it is freed.
_M_MMAP_THRESHOLD = -3  # That setting's number for `mallopt`.
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "OPENBLAS_NUM_THREADS": "1",  # One core for NumPy.
    "MALLOC_MMAP_THRESHOLD_": str(_LARGE_BYTES),
}
_starting = threading.Lock()


class WorkerDiedError(Exception):
    """The process ended before it had answered."""


def give_large_blocks_back() -> None:
    """In this process too, as in the workers. Otherwise each copy of an upload stays resident."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


@contextmanager
def _starting_afresh() -> Iterator[None]:
    """Keeps from a new process what `multiprocessing` would pass on to it.

    It would run the main script again. That may be Panel's command, which is slow and large, or a
    user's script, which would start a second server. It would take a student's signal.py in the
    working folder for Python's own. And it would get the terminal's Ctrl+C while it is starting.
    """
    with _starting, ExitStack() as undo:
        undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
        sys.modules["__main__"] = ModuleType("__main__")
        for name in _ENVIRONMENT.keys() - os.environ.keys():
            undo.callback(os.environ.pop, name)
            os.environ[name] = _ENVIRONMENT[name]
        if sys.platform != "win32":
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
        yield


class _Context(SpawnContext):
    class Process(SpawnProcess):
        start = _starting_afresh()(SpawnProcess.start)

    RLock = _starting_afresh()(SpawnContext.RLock)  # The first lock starts a process to track it.


class Worker:
    """A process that starts with its first work, and again if it has died or was stopped."""

    def __init__(self, niceness: int = 0, most_s: float | None = None) -> None:
        """`most_s` is for work that runs someone's scheduler, which may never return."""
        self._niceness, self._most_s = niceness, most_s
        self._pool: ProcessPool | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def run(self, work: Callable[[], T], is_wanted: Callable[[], bool] = lambda: True) -> T:
        for _ in range(2):  # Only one more try, since the work itself may be what kills it.
            with suppress(ProcessExpired, BrokenExecutor):
                return self._try(work, is_wanted)
            self.stop()
            if not is_wanted():
                break
        raise WorkerDiedError("A worker process died, perhaps as the system ran out of memory.")

    def stop(self) -> None:
        with self._lock:
            if pool := self._pool:
                self._pool = None
                pool.stop()  # type: ignore[no-untyped-call]
                pool.join()

    def _try(self, work: Callable[[], T], is_wanted: Callable[[], bool]) -> T:
        with self._lock:
            if not threading.main_thread().is_alive():  # Python is exiting.
                raise BrokenExecutor
            pool = self._pool = self._pool or ProcessPool(
                1, initializer=_prepare, initargs=[self._niceness], context=_Context()
            )
            try:
                outcome = pool.schedule(work, timeout=self._most_s)
            except RuntimeError as error:  # Pebble gives a pool up if its process dies while idle.
                raise BrokenExecutor from error
        while not wait([outcome], GRACE_S).done:
            if not pool.active or (outcome.running() and not is_wanted()):
                raise BrokenExecutor
        try:
            return outcome.result()
        except TimeoutError:
            raise SchedulerError(
                f"The scheduler was stopped after {self._most_s} s. Look for a loop that never "
                "ends, or try fewer requests."
            ) from None


def _prepare(niceness: int) -> None:
    """Runs first in each new process."""
    if hasattr(os, "nice"):
        os.nice(niceness)
    gc.set_threshold(20_000)  # A run makes many small objects and next to no cycles.
    sys.stdout = sys.stderr  # It is not buffered, so a scheduler's print() shows at once.
    threading.Thread(target=_end_with_the_server, daemon=True).start()


def _end_with_the_server() -> None:
    """Even if that is killed, and so cannot stop its workers."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
