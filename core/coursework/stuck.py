"""Finds the line to blame where a scheduler raises nothing: it never returns, or gets nowhere."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from io import StringIO
from traceback import walk_stack
from types import FrameType
from typing import Any

from batchlab.core.errors import InputError, TimeUpError
from batchlab.core.simulator.step import Step


class Watchdog:
    """A handler for a signal that comes many times a second. It ends a call that takes too long."""

    def __init__(self, name: str, most_s: float = 3) -> None:
        self._name, self._most_s = name, most_s
        self._since: dict[FrameType, float] = {}

    def __call__(self, number: int, frame: FrameType | None) -> None:
        now, own = time.monotonic(), (f for f, _ in walk_stack(frame) if _is_of(f, self._name))
        self._since = {each: self._since.get(each, now) for each in own}
        ages = [now - since for since in self._since.values()]
        # It waits a little for the loop's own line, since a function that it calls is not to blame.
        if ages and (ages[0] > self._most_s or ages[-1] > 2 * self._most_s):
            raise TimeUpError(
                f"One call ran for over {self._most_s:g} s; look for a loop that never ends."
            )


def line_of_no_progress(name: str, run: Callable[[], object]) -> int | None:
    """Makes the run again. If the last call preempted, that is the line, or else where it ended."""
    last = preempting = None

    def follow(frame: FrameType, event: str, arg: object) -> Any:
        nonlocal last, preempting
        if frame.f_code is Step.preempt.__code__:
            preempting = last
        if not _is_of(frame, name):
            return None
        if event == "call" and frame.f_code.co_name == "schedule":
            preempting = None
        last = frame.f_lineno
        return follow

    before = sys.gettrace()
    sys.settrace(follow)
    try:
        with suppress(InputError), redirect_stdout(StringIO()):  # It has printed all that once.
            run()
    finally:
        sys.settrace(before)
    return preempting or last


def _is_of(frame: FrameType, name: str) -> bool:
    return frame.f_code.co_filename.startswith(f"<{name} ")
