"""One HTML file that needs no server: the app's own figures, stage, controls and pictures."""

import base64
import gzip
import json
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePath

from bokeh.resources import Resources

from batchlab.app import layouts, resources, teaching
from batchlab.app.replies import showing
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.page.settings import SETTINGS
from batchlab.core.page.standalone import pack
from batchlab.core.page.state import State, resolve
from batchlab.core.pictures.draw import draw

PYODIDE = "https://cdn.jsdelivr.net/pyodide/v314.0.8/full/"

_NOT_IN_A_BROWSER = {"execution", "traces", "homework.py", "roster.py"}


def exportable(state: State) -> State:
    """A scene is exported as it is, and any other view as Compare."""
    trace = state.scenario.trace
    # The file is for publishing, so it does not say where on the author's disk the trace was.
    trace = trace and replace(trace, name=PurePath(trace.name).name)
    changes = {} if state.scene else {"view": "compare"}
    return resolve(state.query.items(), changes, teaching.exhibits(), trace)


def on_each_axis(state: State) -> dict[str, State]:
    """The file holds the picture for both axes, so that the switch works without Python."""
    query, scenes, trace = state.query.items(), teaching.exhibits(), state.scenario.trace
    axes = SETTINGS["axis"].choices if state.exhibit.picture == "timelines" else ()
    states = {axis: resolve(query, {"axis": axis}, scenes, trace) for axis in axes}
    return states | {state.settings.axis: state}


def export_now(state: State, runtime: str) -> str:
    state = exportable(state)
    pictures = {
        axis: draw(each.scenario, each.settings, each.exhibit, PAGE_LIMITS)
        for axis, each in on_each_axis(state).items()
    }
    return page(state, pictures, layouts.layout(state.view, state.scene), runtime)


def page(state: State, pictures: dict[str, str], html: str, runtime: str = PYODIDE) -> str:
    states = on_each_axis(state)
    saved = {
        "opening": showing(state, "", html),
        "replies": {axis: showing(states[axis], pictures[axis], None) for axis in states},
        "runtime": runtime.rstrip("/") + "/",
        "packed": pack(state),
    }
    # Compressed, since a long run's two pictures and its trace would double the file's size.
    packed = gzip.compress(json.dumps(saved, separators=(",", ":")).encode(), mtime=0)
    return (
        resources.templates()
        .get_template("export.html")
        .render(
            frame=layouts.frame("file"),
            stylesheet=resources.stylesheet(),
            # BokehJS starts with its licence notice, which goes along.
            bokeh=Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw,
            script=resources.script("standalone"),
            saved=base64.b64encode(packed).decode(),
            sources=_core_sources(),
        )
    )


@cache
def _core_sources() -> dict[str, str]:
    core = Path(str(files("batchlab.core")))
    paths = {path.relative_to(core): path for path in sorted(core.rglob("*.py"))}
    return {
        f"batchlab/core/{name.as_posix()}": path.read_text(encoding="utf-8")
        for name, path in paths.items()
        if _NOT_IN_A_BROWSER.isdisjoint(name.parts)
    }
