"""Marks files in processes of their own, so that one that goes wrong spoils no other's mark.

This guards against accidents. It is no sandbox: a file can do whatever its user can.

Pebble would save nothing here. It watches no memory and stops no grandchildren, and since each
fresh process must import it and the whole command, marking took half as much CPU time again.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import psutil

from batchlab.app import signals
from batchlab.app.grading import child
from batchlab.core.coursework.scoring import Mark
from batchlab.core.inputs.own_scheduler import SchedulerSource

WATCH_EVERY_S = 0.05


@dataclass(frozen=True)
class Job:
    source: SchedulerSource
    challenge: str
    seed: int
    seconds: float
    memory_mb: int


def marks_of(jobs: Iterable[Job], processes: int, progress: Callable[[int], object]) -> list[Mark]:
    """In the jobs' order. A signal stops the processes that are still running."""
    cancelled = Event()
    with signals.held() as stopped, ThreadPoolExecutor(processes) as threads:
        try:
            futures = [threads.submit(_mark_apart, job, cancelled) for job in jobs]
            for done, future in enumerate(futures):
                while not (future.done() or stopped):
                    progress(done)
                    wait([future], signals.LOOK_EVERY_S)
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def _mark_apart(job: Job, cancelled: Event) -> Mark:
    with TemporaryDirectory(prefix="batchlab-", ignore_cleanup_errors=True) as name:
        job_file, mark_file, scratch = (Path(name, each) for each in ("job", "mark", "scratch"))
        job_file.write_text(json.dumps(asdict(job)), "utf-8")
        scratch.mkdir()
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__, job_file, mark_file],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": "0"},
            # A group of its own, so that whatever it starts can be stopped with it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            trouble = _watch(process, job, cancelled)
        finally:
            _stop(process)
        return Mark(feedback="It was stopped.", error=trouble) if trouble else _read(mark_file)


def _watch(process: subprocess.Popen[bytes], job: Job, cancelled: Event) -> str:
    """Waits for the process to end. If it must be stopped, says why."""
    deadline = time.monotonic() + job.seconds
    while process.poll() is None and not cancelled.wait(WATCH_EVERY_S):
        if time.monotonic() > deadline:
            return f"It ran for over {job.seconds:g} s; look for a loop that never ends."
        with suppress(psutil.Error):
            if sum(p.memory_info().rss for p in _family(process)) > job.memory_mb * child.MB:
                return f"It used over {job.memory_mb:,} MB of memory."
    return ""


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """In a virtual environment on Windows, Python itself is a child of the process."""
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for member in _family(process) if process.poll() is None else ():
            with suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _read(mark_file: Path) -> Mark:
    try:
        return Mark(**json.loads(mark_file.read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return Mark(feedback="It was not marked.", error="Its process crashed or exited early.")
