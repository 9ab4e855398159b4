"""Runs the page on Panel's server, on sockets that are already open."""

import asyncio
import os
import re
import signal
import webbrowser
from typing import Any

from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from panel.io.application import Application
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.web import StaticFileHandler

from batchlab.app.components.page import open_page, warm_up
from batchlab.app.serving import room
from batchlab.app.serving.network import Site
from batchlab.app.web import runtime


class _RuntimeFile(StaticFileHandler):
    def get_content_type(self) -> str:
        """Browsers insist on these two, and Windows' registry may not know them."""
        known = {"mjs": "text/javascript", "wasm": "application/wasm"}
        return known.get(self.path.rpartition(".")[2]) or super().get_content_type()


def serve(
    site: Site,
    prefix: str,
    origins: list[str],
    procs: int,
    open_browser: bool,
    runtime_folder: str | None = None,
) -> None:
    routes: list[Any] = []
    if runtime_folder:
        os.environ[runtime.ADDRESS_VARIABLE] = f"{prefix}/pyodide/"
        names = "|".join(map(re.escape, runtime.FILES))
        folder = {"path": os.path.abspath(runtime_folder)}
        routes.append((f"/pyodide/({names})", _RuntimeFile, folder))
    url = f"http://{site.own_host}:{site.port}{prefix}/"
    warm_up()  # The first visitor should not wait for it, and forked processes share it.
    # Nothing needs saving, and unwinding Bokeh's tasks prints warnings. Workers end by themselves.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    print(f"batchlab is at {url}  (Ctrl+C stops it)")
    if site.room_hosts:
        print(room.announce([f"{host}:{site.port}" for host in site.room_hosts], prefix))
    print(end="", flush=True)
    parent = os.getpid()
    is_first = all(os.fork() for _ in range(procs - 1))  # A child gets 0, and forks no more.
    if is_first and open_browser:
        webbrowser.open(url)
    asyncio.run(_run(site, prefix, origins, routes, None if is_first else parent))


async def _run(
    site: Site, prefix: str, origins: list[str], routes: list[Any], parent: int | None
) -> None:
    page = Application(FunctionHandler(open_page))  # type: ignore[no-untyped-call]
    application = BokehTornado(
        {"/": page},
        prefix=prefix,
        extra_websocket_origins=[*site.origins, *origins],
        extra_patterns=routes,
    )
    http = HTTPServer(application, xheaders=True)
    http.add_sockets(site.sockets)
    BaseServer(IOLoop.current(), application, http).start()
    while parent is None or os.getppid() == parent:  # A forked server ends with the first one.
        await asyncio.sleep(0.5)
