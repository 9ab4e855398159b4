"""Each socket is an open file, and a class needs more of those than a process starts with."""

import sys
from contextlib import suppress

MOST_OPEN_FILES = 10_240  # macOS starts a program with 256, and may refuse it more than this.


def raise_open_files_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):  # A smaller class can still be served.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
