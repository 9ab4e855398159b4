"""Reads a scheduler's file, however it was saved."""

import os
from typing import IO

from batchlab.core.inputs.own_scheduler import SchedulerSource

MOST_BYTES = 1_000_000


def read_scheduler(path: str | os.PathLike[str]) -> SchedulerSource:
    from batchlab.core.traces import text  # Most runs read no file, and start sooner.

    name = os.fspath(path)
    with text.naming(name), text.open_file(path) as file:
        return SchedulerSource(text.printable(name), source_text(file))


def source_text(file: IO[bytes], most_bytes: int = MOST_BYTES) -> str:
    from batchlab.core.traces import text

    data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise text.FileError(f"it is over the limit of {most_bytes // text.MB} MB")
    # tokenize.open would refuse a file in UTF-16, or with an accent as older editors save it.
    source = text.decoded(data).text
    if "\0" in source or source.startswith(("{\\rtf", "%PDF")):
        raise text.FileError("it is not plain text; save it as a Python file")
    return source
