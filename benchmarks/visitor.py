"""A visitor without a browser: it loads a page, opens its websocket, and asks as client.js does."""

import asyncio
import gzip
import itertools
import json
import re
import zlib
from socket import AF_INET
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

from tornado.httpclient import HTTPRequest
from tornado.httputil import HTTPHeaders
from tornado.websocket import WebSocketClientConnection, websocket_connect

Json = dict[str, Any]

PATIENCE_S = 120
GZIP = b"\x1f\x8b"  # How such a file starts.
KEPT_SOCKETS = 6  # A browser keeps so many to a server, until the server closes them.


class Visitor:
    """`join` works on any Panel page; the other methods only on batchlab's."""

    def __init__(self, socket: WebSocketClientConnection, kept: list[asyncio.StreamWriter]) -> None:
        self._socket, self._kept = socket, kept
        if socket.protocol:
            socket.protocol.set_nodelay(True)  # As browsers do.
        self._ids = itertools.count(1)
        self._latest = 0
        self.query: dict[str, str] = {}
        self.layout = ""

    @classmethod
    async def join(cls, url: str, origin: str = "", scripts: bool = False) -> Self:
        """With `scripts`, it also downloads those of this server, as on a first visit."""
        kept: list[asyncio.StreamWriter] = []
        page = gzip.decompress(body) if (body := await _download(url, kept))[:2] == GZIP else body
        sources = re.findall(r'<script[^>]* src="((?:\./)?static/[^"]+)"', page.decode())
        for source in sources if scripts else ():
            await _download(urljoin(url, source), kept)
        token = re.findall(r'"token"(?::\s*| content=)"([^"]+)"', page.decode())[0]
        _, host, path, *_ = urlsplit(url)
        headers = {"Origin": origin or f"http://{host}"}
        request = HTTPRequest(f"ws://{host}{path.rstrip('/')}/ws", headers=headers)
        visitor = cls(await websocket_connect(request, subprotocols=["bokeh", token]), kept)
        await visitor._read_from_bokeh("ACK")
        return visitor

    async def pull_document(self) -> None:
        """What BokehJS does next on an ordinary Panel page."""
        for part in ({"msgid": "pull", "msgtype": "PULL-DOC-REQ"}, {}, {}):
            self._socket.write_message(json.dumps(part))
        await self._read_from_bokeh("PULL-DOC-REPLY")

    def leave(self) -> None:
        self._socket.close()
        for connection in self._kept:
            connection.close()

    async def show(self, by_slider: bool = False, /, **changes: object) -> Json:
        texts = {name: str(value) for name, value in changes.items()}
        reply = await self.ask("show", changes=texts, layout=self.layout, may_be_still=by_slider)
        if "state" in reply:
            self.query = reply["state"]["query"]
            self.layout = reply["layout"]["key"] if "layout" in reply else self.layout
        return reply

    async def ask(self, kind: str, **fields: object) -> Json:
        self._latest = next(self._ids)
        message = {"kind": kind, "id": self._latest, "query": list(self.query.items()), **fields}
        self._socket.write_message(json.dumps(message))
        return await self.next_reply()

    async def next_reply(self) -> Json:
        """To the latest message. Sweeps send several."""
        while True:
            frame = await self._frame()
            assert isinstance(frame, bytes)
            reply: Json = json.loads(zlib.decompress(frame))
            if reply["id"] == self._latest:
                return reply

    async def _read_from_bokeh(self, kind: str) -> None:
        """A message is a header, metadata and content, then two frames for each buffer."""
        while True:
            header = json.loads(await self._frame())
            for _ in range(2 + 2 * header.get("num_buffers", 0)):
                await self._frame()
            if header["msgtype"] == kind:
                return

    async def _frame(self) -> str | bytes:
        async with asyncio.timeout(PATIENCE_S):
            frame = await self._socket.read_message()
        if frame is None:
            raise ConnectionError("The server closed the websocket.")
        return frame


async def _download(url: str, kept: list[asyncio.StreamWriter]) -> bytes:
    """Leaves its connection open in `kept`, which Tornado's client cannot do."""
    if len(kept) == KEPT_SOCKETS:
        kept.pop(0).close()
    parts = urlsplit(url)
    path = url.partition(parts.netloc)[2]
    async with asyncio.timeout(PATIENCE_S):
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port, family=AF_INET)
        kept.append(writer)
        lines = (f"GET {path} HTTP/1.1", f"Host: {parts.netloc}", "Accept-Encoding: gzip")
        writer.write("\r\n".join((*lines, "", "")).encode())
        status, headers = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n", 1)
        if status.split()[1] != "200":
            raise ConnectionError(f"{url} gave {status}.")
        return await reader.readexactly(int(HTTPHeaders.parse(headers)["Content-Length"]))
