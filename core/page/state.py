"""A page's state: what its URL says, checked against the option table.

The browser holds the query and sends it with each change, so the same code serves the app and,
under Pyodide, an exported page.
"""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from batchlab.core.errors import OptionError, TooLargeError, quoted
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.options import OPTIONS, Option, Value, given_twice, nearest
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.inputs.scenario import Scenario, unused_options
from batchlab.core.inputs.traffic import Trace
from batchlab.core.page.settings import SETTINGS, Settings

Query = dict[str, str]
Changes = Mapping[str, str | None]  # None takes a parameter out.

_WINDOW = ("start", "end")


@dataclass(frozen=True)
class Exhibit:
    """What a view or a scene shows: a kind of picture, and the options that it starts from."""

    picture: str = "timelines"
    options: tuple[tuple[str, Value], ...] = ()
    rows: tuple[str, ...] = ()  # Of the head-to-head table; all, if empty.
    exercise: str = ""
    headline: str = "time"  # One of summary.HEADLINES.
    strips: bool = True  # Whether step times and KV blocks show under the timelines.


@dataclass(frozen=True)
class State:
    query: Query
    scenario: Scenario
    settings: Settings
    exhibit: Exhibit
    alerts: tuple[str, ...] = ()
    scene: str = ""

    @property
    def view(self) -> str:
        return self.query.get("view", "compare")

    def for_controls(self) -> dict[str, Any]:
        """What the browser needs to set the URL and the controls."""
        values = self.scenario.to_dict() | vars(self.settings)
        table = OPTIONS | SETTINGS
        return {
            "query": self.query,
            "alerts": self.alerts,
            "values": values,
            "shown": {
                name: table[name].zero if value == 0 and table[name].zero else value
                for name, value in values.items()
            },
            "disabled": unused_options(self.scenario),
        }


def resolve(
    pairs: Iterable[tuple[str, str]],
    changes: Changes,
    scenes: Mapping[str, Exhibit],
    trace: Trace | None = None,
) -> State:
    """The state that a query and some changes to it ask for. What is refused becomes an alert."""
    alerts: list[str] = []
    query = _changed(_once_each(pairs, alerts), changes)
    query = _checked(query, scenes, alerts)
    scene, exhibit = "", Exhibit()
    if query.get("view") == "lesson":
        scene = query.get("scene") or next(iter(scenes))
        exhibit, trace = scenes[scene], None
    elif query.get("view") in ("explore", "inspect", "quiz"):
        exhibit = Exhibit(query["view"])

    while True:
        try:
            scenario = _scenario(query, exhibit, trace)
            break
        except OptionError as error:
            alerts.append(str(error))
            blamed = sorted((n for n in error.names if n in query), key=lambda n: n not in changes)
            if not blamed:
                raise
            del query[blamed[0]]
    # The URL holds only what the user changed, so a value that is back at its default goes.
    for name in changes:
        if name in query and _is_default(name, query, scenario, exhibit):
            del query[name]
    chosen = dict(exhibit.options) | query
    names = (setting.name for setting in fields(Settings))
    values: dict[str, Any] = {n: SETTINGS[n].parse(chosen[n]) for n in names if n in chosen}
    return State(query, scenario, Settings(**values), exhibit, tuple(alerts), scene)


def fallbacks(
    pairs: list[tuple[str, str]],
    scenes: Mapping[str, Exhibit],
    refused: State,
    error: TooLargeError,
) -> Iterator[State]:
    """What to show in place of a run that is too large: the page as it was, else the defaults."""
    alert = past_the_limit(error, refused.scenario)
    settings = [(name, text) for name, text in pairs if name not in OPTIONS]
    for kept, trace in ((pairs, refused.scenario.trace), (settings, None)):
        yield replace(resolve(kept, {}, scenes, trace), alerts=(*refused.alerts, alert))


def past_the_limit(error: TooLargeError, scenario: Scenario) -> str:
    options = scenario.given | ({"trace": scenario.trace.name} if scenario.trace else {})
    words = [w for name, v in options.items() for w in (f"--{name.replace('_', '-')}", str(v))]
    command = shlex.join(["batchlab", "compare", *words])
    return f"{error} That limit is the page's; in a terminal, run: {command}"


def parse_controls(text: str) -> str:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    for name in names:
        if name not in OPTIONS and name != "none":
            raise OptionError(
                f"controls names {quoted(name)}, but takes none or a list of options such as "
                f"slots,chunk{nearest(name, OPTIONS) or '.'}",
                ("controls",),
            )
    return ",".join(dict.fromkeys(names)) or "none"


def _once_each(pairs: Iterable[tuple[str, str]], alerts: list[str]) -> Query:
    seen: dict[str, list[str]] = {}
    for name, text in pairs:
        if name in OPTIONS or name in SETTINGS or name in ("scene", "controls"):
            seen.setdefault(name, []).append(text)
    alerts += [str(given_twice(name, *texts[:2])) for name, texts in seen.items() if texts[1:]]
    return {name: texts[0] for name, texts in seen.items() if not texts[1:]}


def _changed(query: Query, changes: Changes) -> Query:
    for name, text in changes.items():
        for stale in _outdated_by(name, text or ""):
            query.pop(stale, None)
        if text is None:
            query.pop(name, None)
        else:
            query[name] = text
    return query


def _outdated_by(name: str, text: str) -> Iterable[str]:
    if name == "preset" and text in PRESETS:
        return (*PRESETS[text].options, *_WINDOW, "step")
    if name == "engine" and text in ENGINES:
        return ENGINES[text].options
    if name == "view":
        return ("scene", "policy", "step", "sampler")
    return _WINDOW if name in ("axis", "trace") else ()


def _checked(query: Query, scenes: Mapping[str, Exhibit], alerts: list[str]) -> Query:
    scene = Option("scene", "Scene", "choice", None, "", choices=dict.fromkeys(scenes, ""))
    table = OPTIONS | SETTINGS | {"scene": scene}
    checked = {}
    for name, text in query.items():
        try:
            if name == "trace":
                alerts.append(f"trace is {quoted(text)}, but a link cannot name a file; upload it.")
            elif name == "controls":
                checked[name] = parse_controls(text)
            elif name in table:
                checked[name] = str(table[name].parse(text))
        except OptionError as error:
            alerts.append(str(error))
    if float(checked.get("end", "inf")) <= float(checked.get("start", 0)):
        alerts.append(f"end is {checked.pop('end')}, but must be after start.")
    if "scene" in checked:
        checked.setdefault("view", "lesson")
    return checked


def _scenario(query: Query, exhibit: Exhibit, trace: Trace | None) -> Scenario:
    options = dict(exhibit.options) | query
    return Scenario(**{n: value for n, value in options.items() if n in OPTIONS}, trace=trace)


def _is_default(name: str, query: Query, scenario: Scenario, exhibit: Exhibit) -> bool:
    if name in SETTINGS:
        return query[name] == str(dict(exhibit.options).get(name, SETTINGS[name].default))
    others = {other: text for other, text in query.items() if other != name}
    try:
        return name in OPTIONS and _scenario(others, exhibit, scenario.trace) == scenario
    except OptionError:
        return False
