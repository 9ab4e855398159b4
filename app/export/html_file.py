"""One HTML file that needs no server: the app's own figures, stage, controls and pictures."""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import PurePath
from typing import Any, NamedTuple

from bokeh.resources import Resources

from batchlab.app import resources
from batchlab.app.lesson import teaching
from batchlab.app.page import layouts
from batchlab.app.page.replies import showing
from batchlab.app.page.runtime import setup
from batchlab.core.inputs.hardware import Model
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.messages import Changes
from batchlab.core.presentation.own_values import query_for
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import LISTS, SETTINGS
from batchlab.core.presentation.standalone import pack
from batchlab.core.presentation.state import State, resolve

_SWITCHES = {
    "lab": ("challenge",),
    "timelines": ("axis",),
    "inspect": ("policy", "sampler"),
    "explore": ("question",),
}
_MOST_SAVED_REPLICAS = 4  # With more, choosing one in Inspect needs Python.
_WHOLE_RUN = {"start": None, "end": str(SETTINGS["end"].high)}


class Variant(NamedTuple):
    """A picture that the file holds, so that a switch works without Python."""

    switches: dict[str, str]
    state: State


def exportable(state: State) -> State:
    """The file is for publishing, so it has no file's path, and not the trace's other columns."""
    trace = state.scenario.trace
    trace = trace and _for_publishing(trace)
    if not state.own or state.view == "lab":
        return resolve(state.query.items(), {}, teaching.exhibits(), trace)
    scenario = state.scenario
    sides = {
        key: _without_paths(scenario.overrides(key)) for key in "ab" if scenario.overrides(key)
    }
    query, own = query_for(scenario.replace(**_without_paths(scenario.given) | sides))
    return resolve((state.query | query).items(), {}, teaching.exhibits(), trace, own)


def _for_publishing(trace: Trace) -> Trace:
    others = tuple(map(_for_publishing, trace.others))
    return replace(trace, name=PurePath(trace.name).name, header=(), others=others)


def _without_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    def bare(value: Any) -> Any:
        if isinstance(value, SchedulerSource):
            return replace(value, name=PurePath(value.name).name)
        return replace(value, file=PurePath(value.file).name) if isinstance(value, Model) else value

    return {option: bare(value) for option, value in options.items()}


def variants(state: State) -> list[Variant]:
    """The state itself, and then every other position of its switches."""
    names = _SWITCHES.get(state.exhibit.picture, ())
    replicas = max(side.scenario.replicas for side in state.scenario.sides)
    if "policy" in names and 1 < replicas <= _MOST_SAVED_REPLICAS:
        names += ("replica",)
    own = {name: str(state.for_controls()["values"][name]) for name in names}
    choices = {name: list(SETTINGS[name].choices) for name in names}
    choices["policy"] = [side.key for side in state.scenario.sides]
    choices["replica"] = [*dict.fromkeys(map(str, (*range(replicas), state.settings.replica)))]
    found = []
    for values in product(*(choices[name] for name in names)):
        switches = dict(zip(names, values, strict=True))
        found.append(Variant(switches, _changed(state, dict(switches.items() - own.items()))))
    found.sort(key=lambda variant: variant.switches != own)
    if "axis" in names:
        found += [Variant(s | {"window": "whole"}, _changed(v, _WHOLE_RUN)) for s, v in found]
    return found


def _changed(state: State, changes: Changes) -> State:
    return resolve(
        state.query.items(), changes, teaching.exhibits(), state.scenario.trace, state.own
    )


def export_now(state: State, runtime: str) -> str:
    state = exportable(state)
    pictures = [draw(s.scenario, s.settings, s.exhibit, PAGE_LIMITS) for _, s in variants(state)]
    return page(state, pictures, layouts.layout(state.layout, state.scene), runtime)


def page(state: State, pictures: list[str], html: str, runtime: str) -> str:
    """`pictures` has one for each of the state's `variants`."""
    distinct = list(dict.fromkeys(pictures))
    replies: list[dict[str, Any]] = [
        {**showing(each, "", None), "switches": switches, "picture": distinct.index(picture)}
        for (switches, each), picture in zip(variants(state), pictures, strict=True)
    ]
    if state.view == "explore":  # Its thousand runs would freeze the reader's page.
        frozen = (OPTIONS | SETTINGS).keys() - {"question"}
        for reply in replies:
            reply["state"]["disabled"] = dict.fromkeys(sorted(frozen), "")
    saved = {
        "layout": showing(state, "", html)["layout"],
        "replies": replies,
        "pictures": distinct,
        "python": setup(pack(state), runtime),
        "lists": LISTS,
    }
    # Compressed, since a long run's pictures, its trace and the core would double the file's size.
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
        )
    )
