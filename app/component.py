"""What the page and the notebook component share: a Panel component that carries a visit."""

from typing import Any

from panel.custom import JSComponent
from panel.io.state import state

from batchlab.app.visit import Visit
from batchlab.core.traffic import Trace


class Bridge(JSComponent):
    """Messages go both ways as JSON text, which Bokeh passes on without looking inside."""

    __abstract = True

    def __init__(self, trace: Trace | None = None, **params: Any) -> None:
        super().__init__(**params)  # type: ignore[no-untyped-call]
        self._visit = Visit(self._reply, trace)
        if state.curdoc and state.curdoc.session_context:
            visit = self._visit
            state.on_session_destroyed(lambda _context: visit.close())

    def _reply(self, text: str) -> None:
        self._send_msg(text)

    async def _handle_msg(self, data: Any) -> None:  # type: ignore[override]
        self._visit.receive(data)
