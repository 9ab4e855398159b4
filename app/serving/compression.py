"""Sends the page and its scripts gzipped, since a class shares one Wi-Fi."""

import asyncio
import gzip
from functools import lru_cache
from pathlib import Path
from typing import Any

from bokeh.server.views.doc_handler import DocHandler
from tornado.web import RequestHandler, StaticFileHandler

_SUFFIXES = (".js", ".mjs", ".wasm")


def compress_replies() -> None:
    """Changes Tornado's classes, since `panel serve` has made its routes before this runs."""
    _compress_pages()
    _compress_scripts()


def _takes_gzip(handler: RequestHandler) -> bool:
    handler.set_header("Vary", "Accept-Encoding")
    headers = handler.request.headers
    return "gzip" in headers.get("Accept-Encoding", "") and "Range" not in headers


def _compress_pages() -> None:
    """Each has a token of its own, so it is compressed anew, and quickly."""

    def write(handler: DocHandler, page: str | bytes | dict[str, Any]) -> None:
        if isinstance(page, str) and _takes_gzip(handler):
            handler.set_header("Content-Encoding", "gzip")
            page = gzip.compress(page.encode(), 1)
        RequestHandler.write(handler, page)

    DocHandler.write = write  # type: ignore[assignment, method-assign]


def _compress_scripts() -> None:
    """Each is compressed once, since a class asks for the same few."""
    send_plainly = StaticFileHandler.get

    async def get(handler: StaticFileHandler, path: str, include_body: bool = True) -> None:
        if not (path.endswith(_SUFFIXES) and _takes_gzip(handler) and include_body):
            return await send_plainly(handler, path, include_body)
        # As for HEAD, this checks the path and the browser's cache, and sets the headers.
        handler.request.method = "HEAD"
        try:
            await send_plainly(handler, path, include_body=False)
        finally:
            handler.request.method = "GET"
        if handler.get_status() == 200 and handler.absolute_path:
            content = await _gzipped(handler.absolute_path, handler.modified)
            handler.set_header("Content-Encoding", "gzip")
            handler.set_header("Content-Length", len(content))
            handler.write(content)
        return None

    StaticFileHandler.get = get  # type: ignore[assignment, method-assign]


@lru_cache(maxsize=16)
def _gzipped(file: str, _modified: object) -> "asyncio.Future[bytes]":
    """A future, so that those who ask at once share the work, and the event loop is not held up."""
    loop = asyncio.get_running_loop()
    return loop.run_in_executor(None, lambda: gzip.compress(Path(file).read_bytes(), 6, mtime=0))
