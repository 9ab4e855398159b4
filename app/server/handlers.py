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
from batchlab.core.presentation.own_values import Own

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
    """Refuses a websocket or a post from a page under a name that the server does not know.

    Tornado by itself admits a page that came from the same host, whatever that is called. Any site
    could then point a name of its own at a laptop's address, and use the server there.
    """

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        only_reads = request.method in ("GET", "HEAD") and "Upgrade" not in request.headers
        if not only_reads and (origin := request.headers.get("Origin")):
            host = urlsplit(origin).netloc.lower()
            if not check_allowlist(host, list(self.websocket_origins)):
                what = "websocket connection" if "Upgrade" in request.headers else "a request"
                _log.error("Refusing %s from %r; see serve's --allow-origin.", what, origin)
                return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
        return super().find_handler(request, **kwargs)


def routes(prefix: str, runtime_folder: str | None, own: tuple[Own, ...] = ()) -> list[Any]:
    """Bokeh puts the prefix before each."""
    bokehjs = Path(settings.bokehjs_path(), "js", "bokeh.min.js")
    files = {BOKEHJS: bokehjs}
    if runtime_folder:
        files |= {f"pyodide/{name}": Path(runtime_folder, name) for name in runtime.FILES}
    return [
        ("", RedirectHandler, {"url": f"{prefix}/", "permanent": False}),
        ("/ws", _VisitSocket, {"own": own}),
        ("/", file_handler("", ".html", shell().render(root_url=".").encode())),
        *(
            (f"/{re.escape(url)}", file_handler(url, file.suffix, file.read_bytes()))
            for url, file in files.items()
        ),
    ]


class _VisitSocket(WebSocketHandler):
    """Text from the browser, and deflated text back."""

    def initialize(self, own: tuple[Own, ...]) -> None:
        self._visit = Visit(self._send)
        self._visit.own = own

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


def file_handler(url: str, suffix: str, content: bytes) -> type[RequestHandler]:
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

    return File
