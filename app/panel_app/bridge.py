"""Carries a visit through Panel's own messages, for the page and for `Visualiser`."""

import base64
from typing import Any

from panel.custom import JSComponent
from panel.io.state import state

from batchlab.app.visit.visit import Visit, deflated


class Bridge(JSComponent):
    """Messages go both ways as text, which Bokeh passes on without looking inside."""

    __abstract = True

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)  # type: ignore[no-untyped-call]
        self._visit = visit = Visit(self._reply)
        if state.curdoc and state.curdoc.session_context:
            state.on_session_destroyed(lambda _context: visit.close())

    def _reply(self, text: str) -> None:
        self._send_msg(base64.b64encode(deflated(text)).decode())

    async def _handle_msg(self, data: Any) -> None:  # type: ignore[override]
        self._visit.receive(data)
