"""A bar of progress in a terminal, for work that turns out to take a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_S = 0.5


@contextmanager
def progress_line(things: str) -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return
    from tqdm import tqdm

    # One process draws, and may fork, so tqdm needs neither its semaphore nor its thread.
    tqdm.set_lock(threading.RLock())
    tqdm.monitor_interval = 0
    form = f"{{desc}}: {{n:,}} of {{total:,}} {things} |{{bar}}| {{percentage:.0f}}%"
    with tqdm(total=1, bar_format=form, delay=QUIET_S, leave=False, miniters=0) as bar:

        def show(label: str, done: int, total: int) -> None:
            bar.desc, bar.total = label, total
            bar.update(done - bar.n)

        yield show
