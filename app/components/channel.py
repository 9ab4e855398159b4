"""Carries a page's visit on the websocket of its Bokeh session.

Panel and Bokeh admit the socket, with their checks of origin, token and login. After that its
messages are ours: text from the browser, and deflated text back. As events of a Bokeh document they
would cost the event loop several times as much, and need three times the scripts in the browser.
"""

import zlib
from contextlib import suppress
from functools import partial
from weakref import WeakSet

from bokeh.document import Document
from bokeh.server.views.ws import WSHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from batchlab.app.serving.visit import Visit

DEFLATE_LEVEL = 3  # Level 5 takes the event loop twice as long, and saves under a tenth.

pages: WeakSet[Document] = WeakSet()  # Other apps on the same server keep Bokeh's protocol.
_visits: dict[WSHandler, Visit] = {}


def take_sockets() -> None:
    """Changes Bokeh's class, since `panel serve` has made its routes before any of this runs."""
    pass_to_bokeh, tell_bokeh = WSHandler.on_message, WSHandler.on_close

    async def on_message(socket: WSHandler, message: str | bytes) -> None:
        if not (socket.connection and socket.connection.session.document in pages):
            return await pass_to_bokeh(socket, message)
        if socket not in _visits:
            socket.set_nodelay(True)
            _visits[socket] = Visit(partial(_send, socket))
        return _visits[socket].receive(message)

    def on_close(socket: WSHandler) -> None:
        if visit := _visits.pop(socket, None):
            visit.close()
        tell_bokeh(socket)

    WSHandler.on_message = on_message  # type: ignore[assignment, method-assign]
    WSHandler.on_close = on_close  # type: ignore[assignment, method-assign]


def _send(socket: WSHandler, text: str) -> None:
    """It is no error if the visitor has just left."""
    deflated = zlib.compress(text.encode(), DEFLATE_LEVEL)
    with suppress(WebSocketClosedError):
        sent = WebSocketHandler.write_message(socket, deflated, binary=True)
        sent.add_done_callback(lambda done: done.cancelled() or done.exception())
