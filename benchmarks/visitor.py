"""A visitor without a browser: it loads a page, opens its websocket, and asks as client.js does."""

import asyncio
import base64
import gzip
import itertools
import json
import re
import time
import zlib
from socket import AF_INET
from typing import Any
from urllib.parse import urljoin, urlsplit

from tornado.httpclient import HTTPRequest
from tornado.httputil import HTTPHeaders
from tornado.websocket import WebSocketClientConnection, websocket_connect

Json = dict[str, Any]

PATIENCE_S = 120
GZIP = b"\x1f\x8b"  # How such a file starts.
KEPT_SOCKETS = 6  # A browser keeps so many to a server, until the server closes them.


class Visitor:
    """On the websocket of `batchlab serve`."""

    def __init__(self, socket: WebSocketClientConnection, kept: list[asyncio.StreamWriter]) -> None:
        self._socket, self._kept = socket, kept
        if socket.protocol:
            socket.protocol.set_nodelay(True)  # As browsers do.
        self._ids = itertools.count(1)
        self._latest = 0
        self.query: dict[str, str] = {}
        self.layout = ""

    @staticmethod
    async def join(url: str, origin: str = "", scripts: bool = False) -> "Visitor":
        """With `scripts`, it also downloads those of this server, as on a first visit."""
        kept: list[asyncio.StreamWriter] = []
        page = gzip.decompress(body) if (body := await _download(url, kept))[:2] == GZIP else body
        sources = re.findall(r'<script[^>]* src="((?:\./)?static/[^"]+)"', page.decode())
        for source in sources if scripts else ():
            await _download(urljoin(url, source), kept)
        _, host, path, *_ = urlsplit(url)
        headers = {"Origin": origin or f"http://{host}"}
        request = HTTPRequest(f"ws://{host}{path.rstrip('/')}/ws", headers=headers)
        if not (token := re.search(r'"token":\s*"([^"]+)"', page.decode())):
            return Visitor(await websocket_connect(request), kept)
        socket = await websocket_connect(request, subprotocols=["bokeh", token[1]])
        await (visitor := _PanelVisitor(socket, kept)).pull_document()
        return visitor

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

    async def play_at(self, due: float) -> Json:
        """The whole of a still picture. It is asked for only if it has not come by then."""
        listening = asyncio.ensure_future(self.next_reply())
        await asyncio.sleep(due - time.monotonic())
        if not listening.done():
            self._post("show", layout=self.layout)
        return await listening

    async def ask(self, kind: str, **fields: object) -> Json:
        self._post(kind, **fields)
        return await self.next_reply()

    def _post(self, kind: str, **fields: object) -> None:
        self._latest = next(self._ids)
        message = {"kind": kind, "id": self._latest, "query": list(self.query.items()), **fields}
        self._send(json.dumps(message))

    async def next_reply(self) -> Json:
        """To the latest message. Sweeps send several."""
        while True:
            reply: Json = json.loads(zlib.decompress(await self._receive()))
            if reply["id"] == self._latest:
                return reply

    def _send(self, text: str) -> None:
        self._socket.write_message(text)

    async def _receive(self) -> bytes:
        frame = await self._frame()
        assert isinstance(frame, bytes)
        return frame

    async def _frame(self) -> str | bytes:
        async with asyncio.timeout(PATIENCE_S):
            frame = await self._socket.read_message()
        if frame is None:
            raise ConnectionError("The server closed the websocket.")
        return frame


class _PanelVisitor(Visitor):
    """In a Bokeh session, as BokehJS is. Our messages are events of the document's first root."""

    async def pull_document(self) -> None:
        await self._read("ACK")
        self._write("PULL-DOC-REQ", {})
        self._root = {"id": (await self._read("PULL-DOC-REPLY"))["doc"]["roots"][0]["id"]}
        self._write_event("document_ready")

    def _send(self, text: str) -> None:
        self._write_event("data_event", model=self._root, data=text)

    async def _receive(self) -> bytes:
        while True:
            for event in (await self._read("PATCH-DOC"))["events"]:
                if event["kind"] == "MessageSent":
                    return base64.b64decode(dict(event["msg_data"]["values"]["entries"])["data"])

    def _write_event(self, name: str, **values: object) -> None:
        event = {
            "type": "event",
            "name": name,
            "values": {"type": "map", "entries": [*values.items()]},
        }
        sent = {"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}
        self._write("PATCH-DOC", {"events": [sent]})

    def _write(self, kind: str, content: Json) -> None:
        """A message is three frames: a header, metadata and its content."""
        for part in ({"msgid": str(self._latest), "msgtype": kind}, {}, content):
            self._socket.write_message(json.dumps(part))

    async def _read(self, kind: str) -> Json:
        while True:
            header, _, content = [json.loads(await self._frame()) for _ in range(3)]
            for _ in range(2 * header.get("num_buffers", 0)):
                await self._frame()
            if header["msgtype"] == kind:
                return dict(content)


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
