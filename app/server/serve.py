"""Runs Panel's server with our handlers, on sockets that are already open."""

import asyncio
import gc
import os
import webbrowser
from collections.abc import Callable, Sequence
from itertools import takewhile
from select import select
from typing import Any, NamedTuple

from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from panel.io.application import Application
from tornado.ioloop import IOLoop

from batchlab.app import signals
from batchlab.app.page import layouts, runtime
from batchlab.app.page.plots import plot_json
from batchlab.app.panel_app.page import open_page
from batchlab.app.server import handlers
from batchlab.app.server.connections import ClassroomServer
from batchlab.app.server.network import Site
from batchlab.app.visit import room
from batchlab.app.workers.worker import give_large_blocks_back

PING_EVERY_S = 30  # nginx closes a websocket that has been silent for 60.
LOOK_EVERY_S = 0.2


class Greeting(NamedTuple):
    """What is printed, and opened in a browser, once the server is ready."""

    lines: list[str]
    opens: str | None


def serve_page(
    site: Site,
    prefix: str,
    origins: list[str],
    procs: int,
    open_browser: bool,
    runtime_folder: str | None = None,
) -> None:
    if runtime_folder:
        os.environ[runtime.ADDRESS_VARIABLE] = f"{prefix}/pyodide/"
    url = f"{site.url}{prefix}/"
    lines = [f"batchlab is at {url}  (Ctrl+C stops it)"]
    if site.room_hosts:
        lines.append(room.announce(site.room_addresses, f"{prefix}/", "Share"))
    greeting = Greeting(lines, url if open_browser else None)
    serve(site, handlers.routes(prefix, runtime_folder), greeting, prefix, origins, procs)


def serve(
    site: Site,
    routes: list[Any],
    greeting: Greeting,
    prefix: str = "",
    origins: Sequence[str] = (),
    procs: int = 1,
) -> None:
    settings = {
        "prefix": prefix,
        "extra_websocket_origins": [*site.origins, *origins],
        "extra_patterns": routes,
        "websocket_ping_interval": PING_EVERY_S,
        "websocket_ping_timeout": 0,  # The answer may be stuck behind a slow upload.
    }
    # The first visitor should not wait for these, and forked processes share them.
    plot_json("lane"), plot_json("chart"), layouts.layout("compare", "")
    give_large_blocks_back()
    gc.freeze()  # Or each full collection would hold up the class while it goes through Panel.
    with signals.held() as stopped:  # Python then exits as usual, and so stops the workers.
        print(*greeting.lines, sep="\n", flush=True)
        # The first process holds this pipe open, so its forks see when it ends, however that is.
        lifeline, held = os.pipe()
        forks = [*takewhile(bool, (os.fork() for _ in range(procs - 1)))]  # A fork itself gets 0.
        if len(forks) < procs - 1:
            os.close(held)
            asyncio.run(_run(site, settings, lambda: stopped or select([lifeline], [], [], 0)[0]))
            return
        if greeting.opens:
            webbrowser.open(greeting.opens)
        asyncio.run(_run(site, settings, lambda: stopped))
        os.close(held)
        for fork in forks:
            os.waitpid(fork, 0)


async def _run(site: Site, settings: dict[str, Any], is_over: Callable[[], object]) -> None:
    page = Application(FunctionHandler(open_page))  # type: ignore[no-untyped-call]
    application = handlers.GuardedApplication({"/app": page}, **settings)
    http = ClassroomServer(application, xheaders=True)
    http.add_sockets(site.sockets)
    BaseServer(IOLoop.current(), application, http).start()
    while not is_over():
        await asyncio.sleep(LOOK_EVERY_S)
    http.stop()
