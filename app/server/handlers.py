"""What `batchlab serve` adds to Panel's server, so that it holds a whole hall.

Its page needs no session, an eighth of the download, and far less of the event loop for a message.
"""

import gzip
import hashlib
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bokeh.server.tornado import BokehTornado
from bokeh.server.util import check_allowlist
from bokeh.settings import settings
from tornado.httputil import HTTPServerRequest
from tornado.web import ErrorHandler, RedirectHandler, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from batchlab.app.page import runtime
from batchlab.app.page.shell import BOKEHJS, shell
from batchlab.app.visit.visit import Visit, deflated

# Browsers insist on some of these, and Windows' registry may not know them.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".json": "application/json",
    ".wasm": "application/wasm",
    ".zip": "application/zip",
}

_log = logging.getLogger("batchlab")


class GuardedApplication(BokehTornado):
    """Refuses a websocket from a page under a name that the server does not know.

    Tornado by itself admits a page that came from the same host, whatever that is called. Any site
    could then point a name of its own at a laptop's address, and use the server there.
    """

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if "Upgrade" in request.headers and (origin := request.headers.get("Origin")):
            host = urlsplit(origin).netloc.lower()
            if not check_allowlist(host, list(self.websocket_origins)):
                _log.error("Refusing websocket connection from %r; see --allow-origin.", origin)
                return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
        return super().find_handler(request, **kwargs)


def routes(prefix: str, runtime_folder: str | None) -> list[Any]:
    """Bokeh puts the prefix before each."""
    bokehjs = Path(settings.bokehjs_path(), "js", "bokeh.min.js")
    files = {BOKEHJS: bokehjs}
    if runtime_folder:
        files |= {f"pyodide/{name}": Path(runtime_folder, name) for name in runtime.FILES}
    return [
        ("", RedirectHandler, {"url": f"{prefix}/", "permanent": False}),
        ("/ws", _VisitSocket),
        _file_route("", ".html", shell().render(root_url=".").encode()),
        *(_file_route(url, file.suffix, file.read_bytes()) for url, file in files.items()),
    ]


class _VisitSocket(WebSocketHandler):
    """Text from the browser, and deflated text back."""

    def initialize(self) -> None:
        self._visit = Visit(self._send)

    def check_origin(self, origin: str) -> bool:
        return True  # `GuardedApplication` has checked it.

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)

    def on_message(self, message: str | bytes) -> None:
        self._visit.receive(message)

    def on_close(self) -> None:
        self._visit.close()

    def _send(self, text: str) -> None:
        """It is no error if the visitor has just left."""
        with suppress(WebSocketClosedError):
            sent = self.write_message(deflated(text), binary=True)
            sent.add_done_callback(lambda done: done.cancelled() or done.exception())


def _file_route(url: str, suffix: str, content: bytes) -> tuple[str, type[RequestHandler]]:
    """It is gzipped once. Tornado's `compress_response` would do that for each visitor, which
    holds the event loop for about 70 ms each time that it sends BokehJS."""
    packed, etag = gzip.compress(content, 6), f'W/"{hashlib.sha256(content).hexdigest()}"'

    class File(RequestHandler):
        def get(self) -> None:
            self.set_header("Content-Type", _TYPES[suffix])
            self.set_header("Vary", "Accept-Encoding")
            if url.startswith("pyodide/"):  # A file saved from Share loads it from elsewhere.
                self.set_header("Access-Control-Allow-Origin", "*")
            is_versioned = "v" in self.request.arguments and url == BOKEHJS
            self.set_header("Cache-Control", "max-age=31536000" if is_versioned else "no-cache")
            if takes_gzip := "gzip" in self.request.headers.get("Accept-Encoding", ""):
                self.set_header("Content-Encoding", "gzip")
            self.write(packed if takes_gzip else content)

        head = get  # Tornado leaves the body out.

        def compute_etag(self) -> str:
            return etag

    return f"/{re.escape(url)}", File
