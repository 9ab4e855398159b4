"""Reads a scheduler's file, however it was saved."""

import os

from batchlab.core.inputs.own_scheduler import SchedulerSource

MOST_BYTES = 1_000_000


def read_scheduler(path: str | os.PathLike[str]) -> SchedulerSource:
    from batchlab.core.traces import text  # Most runs read no file, and start sooner.

    name = os.fspath(path)
    with text.naming(name), text.open_file(path) as file:
        data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise text.FileError(f"it is over the limit of {MOST_BYTES // text.MB} MB")
        # tokenize.open would refuse a file in UTF-16, or with an accent as older editors save it.
        source = text.decoded(data).text
        if "\0" in source or source.startswith(("{\\rtf", "%PDF")):
            raise text.FileError("it is not plain text; save it as a Python file")
    return SchedulerSource(text.printable(name), source)
