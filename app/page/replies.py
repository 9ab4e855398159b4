"""The reply that puts a state on the screen, whether it comes from a server or sits in a file."""

from typing import NotRequired, TypedDict

from batchlab.app.page.plots import plot_json
from batchlab.core.presentation.messages import Controls
from batchlab.core.presentation.state import State
from batchlab.core.results.measured import is_measured
from batchlab.core.traces import describe


class AboutTrace(TypedDict):
    name: str
    about: str
    header: tuple[str, ...]
    columns: tuple[str, str, str]
    leads_to_real_run: bool


class Layout(TypedDict):
    key: str
    html: str
    figures: dict[str, str]  # Bokeh's JSON for each kind that the HTML has a place for.


class Reply(TypedDict):
    state: Controls
    picture: str  # A `Picture` as JSON, which the server passes on without reading it.
    trace: NotRequired[AboutTrace]
    layout: NotRequired[Layout]


def layout_key(state: State) -> str:
    return f"{state.layout}/{state.scene}"


def showing(state: State, picture: str, html: str | None) -> Reply:
    """`html` is the layout, if the browser does not have it yet."""
    reply: Reply = {"state": state.for_controls(), "picture": picture}
    if trace := state.scenario.trace:
        faulty_times = "" if trace.is_measured else trace.measured_note
        reply["trace"] = AboutTrace(
            name=trace.name,
            about=f"{describe(trace)} {faulty_times}".strip(),
            header=trace.header,
            columns=trace.columns,
            leads_to_real_run=is_measured(state.scenario) and state.layout != "measured",
        )
    if html:
        kinds = [kind for kind in ("lane", "chart") if f'data-figure="{kind}"' in html]
        figures = {kind: plot_json(kind) for kind in kinds}
        reply["layout"] = {"key": layout_key(state), "html": html, "figures": figures}
    return reply
