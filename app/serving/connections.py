"""Makes room for a class's sockets. Each browser keeps six open, besides its websocket."""

import asyncio
import select
import sys
from contextlib import suppress
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream

IDLE_S = 5  # Tornado waits an hour for the next request. Downloads and websockets are not timed.
MOST_OPEN_FILES = 10_240  # macOS starts a program with 256, and may refuse it more than this.
# On Windows, Tornado watches sockets with select(), and stops for good if there are more than 512.
MOST_WINDOWS_SOCKETS = 480
LOOK_EVERY_S = 0.05


class Turnstile:
    """Lets connections through in their order, but only so many at a time."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.inside: set[IOStream] = set()
        self._turn = asyncio.Lock()

    async def admit(self, stream: IOStream) -> None:
        async with self._turn:
            while self._is_full():
                await asyncio.sleep(LOOK_EVERY_S)
            self.inside.add(stream)

    def _is_full(self) -> bool:
        self.inside = {stream for stream in self.inside if not stream.closed()}
        return len(self.inside) >= self._most


async def is_asking(stream: IOStream) -> bool:
    """Waits for a connection's first bytes. Time in which the event loop is busy does not count.

    On Windows, a busy loop hears of its timers before its sockets. Tornado's own timeout would then
    drop a request that had long been sent, and a browser does not send a first one again.
    """
    for _ in range(round(IDLE_S / LOOK_EVERY_S)):
        if select.select([stream.socket], [], [], 0)[0]:
            return True
        await asyncio.sleep(LOOK_EVERY_S)
    return False


def make_room() -> None:
    """Changes Tornado's class, since `panel serve` has made its server before any of this runs."""
    raise_open_files_limit()
    start_serving, turnstile = HTTPServer.handle_stream, Turnstile(MOST_WINDOWS_SOCKETS)

    async def handle_stream(server: HTTPServer, stream: IOStream, address: Any) -> None:
        server.conn_params.header_timeout = IDLE_S
        if sys.platform == "win32":
            if not await is_asking(stream):
                stream.close()
                return
            # Under `panel serve`, the first visitors came in before there was a turnstile.
            turnstile.inside.update(connection.stream for connection in server._connections)
            await turnstile.admit(stream)  # Tornado does not watch a socket until it reads from it.
        start_serving(server, stream, address)

    HTTPServer.handle_stream = handle_stream  # type: ignore[assignment, method-assign]


def raise_open_files_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):  # A smaller class can still be served.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
