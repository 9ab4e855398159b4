"""What the benchmarks share: a server on loopback to measure, and a line for each figure."""

import argparse
import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

BATCHLAB = str(Path(sys.executable).with_name("batchlab"))
BATCHLAB_SERVE = (BATCHLAB, "serve", "--no-browser")
PANEL_SERVE = (sys.executable, "-m", "panel", "serve", "--address", "127.0.0.1")
MOST_START_S = 60


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    output: IO[bytes] | None = None  # What it printed, which is only a few lines.

    def own_cpu_s(self) -> float:
        """Of the process that holds the event loop."""
        return sum(self.process.cpu_times()[:2])

    def cpu_s(self) -> float:
        """Of that process and its workers, even those that have ended."""
        total = 0.0
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory_mb(self) -> float:
        """Resident memory with the workers'. Pages that they share count once for each."""
        total = 0
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 1e6

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def serving(command: Sequence[str] = BATCHLAB_SERVE, path: str = "/") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.PIPE) as process:
        try:
            _wait_for_port(port)
            yield Server(
                f"http://localhost:{port}{path}", psutil.Process(process.pid), process.stdout
            )
        finally:
            process.terminate()


def add_server_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--panel-serve",
        nargs="?",
        const="tornado",
        choices=["tornado", "asgi"],
        help="measure `panel serve app`, on this server",
    )


def serving_the_app(panels_server: str | None) -> AbstractContextManager[Server]:
    if not panels_server:
        return serving()
    flags = ["--server", "asgi"] if panels_server == "asgi" else []  # Older Panels lack the flag.
    app = str(Path(__file__).parents[1] / "app")
    return serving((*PANEL_SERVE, app, "--log-level", "warning", *flags), "/app")


def _wait_for_port(port: int) -> None:
    deadline = time.monotonic() + MOST_START_S
    while time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise TimeoutError(f"The server did not start within {MOST_START_S} s.")


def percentile(values: Sequence[float], rank: float) -> float:
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def verdict(met: bool, figures: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {figures}", flush=True)
    return met


def note(figures: str) -> None:
    """A figure that has no target."""
    print(f"       {figures}", flush=True)
