"""Reading a visitor's file. It runs in a worker, so it imports nothing of Bokeh or Panel."""

import base64
from contextlib import suppress

from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.traces import read_upload


def read(encoded: str, name: str, rows: str | None, columns: str | None) -> Trace:
    """As much of the file as a page can run, so that `requests` can be raised afterwards."""
    data = base64.b64decode(encoded)
    try:
        return read_upload(data, name, columns=columns)
    except TooLargeError:
        if not rows:
            raise
    with suppress(InputError):  # The cause may lie in rows that were not asked for.
        return read_upload(data, name, rows=PAGE_LIMITS.requests, columns=columns)
    return read_upload(data, name, rows=int(rows), columns=columns)
