"""Runs Panel's server with our handlers, on sockets that are already open."""

import asyncio
import os
import signal
import webbrowser
from typing import Any

from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from panel.io.application import Application
from tornado.ioloop import IOLoop

from batchlab.app.components.page import open_page
from batchlab.app.serving import handlers, room
from batchlab.app.serving.connections import ClassroomServer
from batchlab.app.serving.network import Site
from batchlab.app.web import layouts, runtime
from batchlab.app.web.figures import figure_json

PING_EVERY_S = 30  # nginx closes a websocket that has been silent for 60.
LOOK_EVERY_S = 0.2


def serve(
    site: Site,
    prefix: str,
    further_origins: list[str],
    procs: int,
    open_browser: bool,
    runtime_folder: str | None = None,
) -> int:
    """Returns once a signal has stopped it, with the exit status that a shell gives for that."""
    if runtime_folder:
        os.environ[runtime.ADDRESS_VARIABLE] = f"{prefix}/pyodide/"
    origins = [*site.origins, *further_origins]
    settings = {
        "prefix": prefix,
        "extra_websocket_origins": origins,
        "extra_patterns": handlers.routes(prefix, origins, runtime_folder),
        "websocket_ping_interval": PING_EVERY_S,
        "websocket_ping_timeout": 0,  # The answer may be stuck behind a slow upload.
    }
    # The first visitor should not wait for these, and forked processes share them.
    figure_json("lane"), figure_json("chart"), layouts.layout("compare", "")
    signals = _caught_signals()
    url = f"http://{site.own_host}:{site.port}{prefix}/"
    print(f"batchlab is at {url}  (Ctrl+C stops it)")
    if site.room_hosts:
        print(room.announce([f"{host}:{site.port}" for host in site.room_hosts], prefix))
    print(end="", flush=True)
    first, forks = os.getpid(), list[int]()
    while len(forks) < procs - 1 and os.getpid() == first:
        forks.append(os.fork())
    is_first = os.getpid() == first
    if is_first and open_browser:
        webbrowser.open(url)

    async def run() -> None:
        server = _start(site, settings)
        while not signals and (is_first or os.getppid() == first):
            await asyncio.sleep(LOOK_EVERY_S)
        server.unlisten()

    asyncio.run(run())
    for fork in forks if is_first else ():
        os.kill(fork, signal.SIGTERM)
        os.waitpid(fork, 0)
    return 128 + min(signals, default=0)  # Each process stops its workers as Python exits.


def _start(site: Site, settings: dict[str, Any]) -> BaseServer:
    page = Application(FunctionHandler(open_page))  # type: ignore[no-untyped-call]
    application = BokehTornado({"/app": page}, **settings)
    http = ClassroomServer(application, xheaders=True)
    http.add_sockets(site.sockets)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    return server


def _caught_signals() -> list[int]:
    """A list that gets each signal to stop. Under `nohup`, a hang-up is none."""
    caught: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda number, _frame: caught.append(number))
    return caught
