"""Servers on loopback, for tests."""

import asyncio
import os
import signal
import socket
import subprocess
import sysconfig
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
SHARED_DATA = ROOT.parent / "shared" / "data"  # Other people's, and so perhaps absent.
BIN = Path(sysconfig.get_path("scripts"))
CTRL_C = pytest.param(
    "Ctrl+C",
    marks=pytest.mark.skipif(os.name == "nt", reason="Windows would send it to pytest as well"),
)
SIGHUP = pytest.param(
    "SIGHUP", marks=pytest.mark.skipif(os.name == "nt", reason="Windows has none")
)


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text("utf-8")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, url, cwd=ROOT, env=None):
    """Starts a command, and waits until `url` answers."""
    # Windows cannot delete the log while a worker that is about to end still has it open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log_path = Path(folder) / "log"
        with log_path.open("wb") as log:
            words = list(map(str, command))
            process = subprocess.Popen(words, cwd=cwd, env=env, stdout=log, stderr=log)
        server = Server(url, process, log_path)
        try:
            _wait_for(server)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


def batchlab_serve(*flags, port=None, path="/"):
    port = port or free_port()
    command = [BIN / "batchlab", "serve", "--no-browser", "--port", port, *flags]
    return running(command, f"http://localhost:{port}{path}")


def batchlab_live(*flags, port=None, env=None):
    port = port or free_port()
    command = [BIN / "batchlab", "live", "--no-browser", "--port", port, *flags]
    return running(command, f"http://localhost:{port}/", env=env)


def panel_serve(*flags, port=None, target="app"):
    port = port or free_port()
    command = [BIN / "panel", "serve", target, "--address", "127.0.0.1", "--port", port, *flags]
    return running(command, f"http://localhost:{port}/{Path(target).stem}")


def panel_asgi(*flags, port=None):
    if not find_spec("panel.io.asgi"):
        pytest.skip("this Panel has no ASGI server")
    return panel_serve("--server", "asgi", *flags, port=port)


@contextmanager
def static_site(folder):
    """Serves a folder as any static host would, from an origin other than the app's."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}/"
        finally:
            http.shutdown()


def run(coroutine):
    """In a thread, since Playwright may have an event loop running in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, asyncio.wait_for(coroutine, 300)).result()


def eventually(condition):
    """What `condition` gives once that is true, or when two minutes have passed."""
    deadline = time.monotonic() + 120
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def family(process):
    """A process with all its descendants. On Windows, a command is only a launcher for Python."""
    first = psutil.Process(process.pid)
    return [first, *first.children(recursive=True)]


def of_each(processes, action):
    """What `action` gives for each. A worker may end at any moment, and is then passed over."""
    results = []
    for process in processes:
        with suppress(psutil.Error, OSError):  # Systems differ in how they say that.
            results.append(action(process))
    return results


def workers_of(process):
    """Without the launcher that each has on Windows."""

    def if_worker(each):
        return "--multiprocessing-fork" in each.cmdline() and not each.children() and each

    return list(filter(None, of_each(family(process), if_worker)))


@contextmanager
def paused(processes):
    of_each(processes, psutil.Process.suspend)
    try:
        yield
    finally:
        of_each(processes, psutil.Process.resume)


def stop(process, how):
    """For Ctrl+C it must lead a process group, since a terminal signals the whole group."""
    if how == "Ctrl+C":
        os.killpg(process.pid, signal.SIGINT)
    elif how == "SIGHUP":
        process.send_signal(signal.SIGHUP)
    else:
        {"SIGTERM": process.terminate, "SIGKILL": process.kill}[how]()


def _wait_for(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.process.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(server.url, timeout=60).close()
            return
        except OSError:
            time.sleep(0.2)
    raise RuntimeError(f"{server.url} did not answer:\n{server.log}")
