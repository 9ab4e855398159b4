"""The one place that uses private names of Panel and Param. The smoke test runs it on the oldest
and the newest release that batchlab supports."""

from typing import Any

import param
from bokeh.document import Document
from bokeh.events import Event
from panel.custom import JSComponent
from panel.io.state import set_curdoc, state

from batchlab.app.serving.visit import Visit
from batchlab.core.inputs.traffic import Trace


class Bridge(JSComponent):
    """A component that carries a visit. Messages go both ways as JSON text, which Bokeh passes on
    without looking inside."""

    __abstract = True

    def __init__(self, trace: Trace | None = None, **params: Any) -> None:
        super().__init__(**params)  # type: ignore[no-untyped-call]
        self._visit = Visit(self._reply, trace)
        if state.curdoc and state.curdoc.session_context:
            visit = self._visit
            state.on_session_destroyed(lambda _context: visit.close())

    def _reply(self, text: str) -> None:
        self._send_msg(text)

    def _process_bokeh_event(self, doc: Document, event: Event) -> None:
        """Panel's own, less its busy indicator: that took a third of the event loop's time."""
        with set_curdoc(doc):
            self._process_event(event)

    async def _handle_msg(self, data: Any) -> None:  # type: ignore[override]
        self._visit.receive(data)


def update_keeping_links(component: param.Parameterized, values: dict[str, Any]) -> None:
    """A plain assignment would cut a parameter's link to the widget that it follows."""
    with param.parameterized._syncing(component, list(values)), param.edit_constant(component):
        component.param.update(values)
