"""The scheduler file that whoever started the server is working on. No visitor can name one."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from batchlab.core.errors import InputError
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.own_values import Own
from batchlab.core.scenarios.scheduler_files import read_scheduler

FILE_VARIABLE = "BATCHLAB_SCHEDULER"
LOOK_EVERY_S = 0.3

_last_read: dict[str, SchedulerSource] = {}


def watch(file: str) -> None:
    os.environ[FILE_VARIABLE] = os.path.abspath(file)
    current()


def current() -> tuple[Own, ...]:
    """Many editors save by deleting and renaming, so a file that is gone stays as it last was."""
    if not (file := os.environ.get(FILE_VARIABLE)):
        return ()
    try:
        _last_read[file] = replace(read_scheduler(file), name=Path(file).name.replace(",", " "))
    except InputError:
        if file not in _last_read:
            raise
    return (Own("scheduler", _last_read[file].name, _last_read[file], is_default=True),)


async def on_each_save(tell: Callable[[], None]) -> None:
    with suppress(InputError):
        seen = current()
        while seen:
            await asyncio.sleep(LOOK_EVERY_S)
            if (now := current()) != seen:
                seen = now
                tell()
