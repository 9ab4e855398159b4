"""Makes room for a class's sockets. Each browser keeps six open, besides its websocket."""

import asyncio
import select
import sys
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream

from batchlab.app.open_files import raise_open_files_limit

IDLE_S = 5  # Tornado waits an hour for the next request. Downloads and websockets are not timed.
# On Windows, Tornado watches sockets with select(), and stops for good if there are more than 512.
MOST_WINDOWS_SOCKETS = 480
ON_WINDOWS = sys.platform == "win32"
LOOK_EVERY_S = 0.05


class Turnstile:
    """Lets connections through in their order, but only so many at a time."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._inside: set[IOStream] = set()
        self._turn = asyncio.Lock()

    async def admit(self, stream: IOStream) -> None:
        async with self._turn:
            while self._is_full():
                await asyncio.sleep(LOOK_EVERY_S)
            self._inside.add(stream)

    def _is_full(self) -> bool:
        self._inside = {stream for stream in self._inside if not stream.closed()}
        return len(self._inside) >= self._most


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


class ClassroomServer(HTTPServer):
    def initialize(self, *args: Any, **settings: Any) -> None:
        raise_open_files_limit()
        settings["idle_connection_timeout"] = IDLE_S
        super().initialize(*args, **settings)
        self._turnstile = Turnstile(MOST_WINDOWS_SOCKETS) if ON_WINDOWS else None

    async def handle_stream(self, stream: IOStream, address: Any) -> None:  # type: ignore[override]
        if self._turnstile:
            if not await is_asking(stream):
                return stream.close()
            await self._turnstile.admit(stream)  # Tornado watches a socket only once it reads it.
        return super().handle_stream(stream, address)
