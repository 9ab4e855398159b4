"""Finds and reads the files that are to be marked."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from batchlab.core.errors import InputError
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.scenarios.scheduler_files import read_scheduler
from batchlab.core.traces.text import printable


def read_submissions(names: Iterable[str]) -> list[tuple[str, SchedulerSource | InputError]]:
    """A file that cannot be read comes with the reason, since the others must still be marked."""
    found: list[tuple[str, SchedulerSource | InputError]] = []
    for path in dict.fromkeys(path for name in names for path in _paths(name)):
        try:
            if os.path.isdir(path):
                raise InputError("This folder holds no .py file.")
            found.append((printable(path), read_scheduler(path)))
        except InputError as error:
            found.append((printable(path), error))
    return found


def _paths(name: str) -> list[str]:
    """A folder stands for the Python files in it. On Windows, a `*` arrives unexpanded."""
    if os.path.isdir(name):
        return [str(Path(name, each)) for each in _handed_in(name)] or [name]
    if os.path.lexists(name):
        return [name]
    return [path for match in sorted(glob.glob(name)) for path in _paths(match)] or [name]


def _handed_in(folder: str) -> list[Path]:
    """Where each student has a folder, one with no Python file is listed, so no one is missed."""
    pattern = os.path.join("**", "*.py")
    files = [Path(each) for each in glob.glob(pattern, root_dir=folder, recursive=True)]
    if not files or any(len(file.parts) == 1 for file in files):
        return sorted(files)
    # Names such as __MACOSX and __pycache__ are no student's.
    students = {Path(each) for each in glob.glob(f"[!_]*{os.sep}", root_dir=folder)}
    return sorted([*files, *students - {Path(file.parts[0]) for file in files}])
