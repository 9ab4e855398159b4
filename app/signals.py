"""Lets a command put its files and its processes in order before a signal ends it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPPING = [
    each
    for each in signal.Signals
    if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
]
LOOK_EVERY_S = 0.05  # How often work that waits should look whether a signal has come.


@contextmanager
def held() -> Iterator[list[int]]:
    """Ctrl+C, SIGTERM and the like take effect only when the block ends.

    An exception raised by a handler could strike between any two lines, even those that tidy up.
    So the signals are only added to a list, which long work should look at, and then end early.
    """
    came: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # No other gets signals.
    before = {
        each: signal.signal(each, lambda number, _: came.append(number))
        for each in STOPPING
        if is_main and signal.getsignal(each) not in (signal.SIG_IGN, None)  # As under nohup.
    }
    try:
        yield came
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        if came and before[signal.Signals(came[0])] == signal.SIG_DFL:
            raise SystemExit(128 + came[0])  # As a shell reports it, but with the output flushed.
        if came:
            signal.raise_signal(came[0])
