"""Reading a visitor's file. It runs in a worker, so it imports nothing of Bokeh or Panel."""

import base64
from contextlib import suppress

from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.last_run import forget
from batchlab.core.results.replay import together
from batchlab.core.traces import read_uploaded_runs


def read(files: list[tuple[str, str]], rows: str | None, columns: str | None) -> Trace:
    """Each file is a name and its bytes in base 64. Several are runs of one server."""
    forget()  # The largest run and the largest file would not fit in memory together.
    runs: list[Trace] = []
    for name, encoded in files:
        runs += _runs(base64.b64decode(encoded), name[:200], rows, columns)
        trace = together(runs)  # Each time, so that too many are refused before all are read.
    return trace


def _runs(data: bytes, name: str, rows: str | None, columns: str | None) -> list[Trace]:
    """As much of the file as a page can run, so that `requests` can be raised afterwards."""
    try:
        return read_uploaded_runs(data, name, columns=columns)
    except TooLargeError:
        if not rows:
            raise
    with suppress(InputError):  # The cause may lie in rows that were not asked for.
        return read_uploaded_runs(data, name, rows=PAGE_LIMITS.requests, columns=columns)
    return read_uploaded_runs(data, name, rows=int(rows), columns=columns)
