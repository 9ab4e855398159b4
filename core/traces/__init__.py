"""Files of real requests, read into a `Trace`. docs/traces.md lists the formats and the limits."""

from batchlab.core.traces.reader import (
    MOST_UPLOAD_BYTES,
    describe,
    read_runs,
    read_trace,
    read_upload,
    read_uploaded_runs,
)

__all__ = [
    "MOST_UPLOAD_BYTES",
    "describe",
    "read_runs",
    "read_trace",
    "read_upload",
    "read_uploaded_runs",
]
