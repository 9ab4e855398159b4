"""A line of progress in a terminal, for work that turns out to take a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_S = 0.5
REDRAW_S = 0.1


@contextmanager
def progress_line(things: str) -> Iterator[Callable[[str, int, int], None]]:
    due, width = time.monotonic() + QUIET_S, 0

    def show(label: str, done: int, total: int) -> None:
        nonlocal due, width
        if time.monotonic() > due and sys.stderr.isatty():
            line = f"{label}: {done:,} of {total:,} {things} ({done / total:.0%})"
            print("\r" + line.ljust(width), end="", file=sys.stderr, flush=True)
            due, width = time.monotonic() + REDRAW_S, max(width, len(line))

    try:
        yield show
    finally:
        if width:
            print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)
