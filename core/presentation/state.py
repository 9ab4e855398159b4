"""A page's state: what its URL says, checked against the option table.

The browser holds the query and sends it with each change, so the same code serves the app and,
under Pyodide, an exported page.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from batchlab.core.coursework.challenges import CHALLENGES, FIRST_SEED, STARTER
from batchlab.core.errors import OptionError, TooLargeError, quoted
from batchlab.core.inputs.option import Option, Value, given_twice
from batchlab.core.inputs.options import CODE_OPTIONS, OPTIONS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.changes import Query, changed, is_replayed, lower_only, read_table
from batchlab.core.presentation.departures import departures
from batchlab.core.presentation.messages import Changes, Controls, Fault
from batchlab.core.presentation.own_values import IN_THE_LAB, Own, checked_text, value_of
from batchlab.core.presentation.settings import (
    LISTS,
    SETTINGS,
    Settings,
    parse_controls,
    parse_list,
)
from batchlab.core.results.measured import is_measured
from batchlab.core.results.replay import replay_of
from batchlab.core.scenarios.pairs import pair_of
from batchlab.core.scenarios.precedence import overlaid
from batchlab.core.scenarios.scenario import Scenario, cut_note, unused_options
from batchlab.core.words import counted

_TABLE = OPTIONS | SETTINGS
_NO_STEP_AXIS = {"axis": "replicas share no steps"}


@dataclass(frozen=True)
class Exhibit:
    """What a view or a scene shows: a kind of picture, and the options that it starts from."""

    picture: str = "timelines"
    options: tuple[tuple[str, Value], ...] = ()
    rows: tuple[str, ...] = ()  # Of the head-to-head table; those that tell, if empty.
    exercise: str = ""
    headline: str = "time"  # What the headline is about: see `headline_about`.
    strips: bool | None = None  # Whether step times and KV blocks show; by default, if they tell.
    upper_only: bool = False
    loops: bool = False  # Whether each scheduler's source stands beside its timeline.
    rules: bool = False  # Whether its rule stands there in plain words.
    pools: bool = False  # Whether what each KV pool holds stands above the timelines.
    notes: tuple[str, ...] = ()  # Of a real run: what its file says, and what is assumed.


@dataclass(frozen=True)
class State:
    query: Query
    scenario: Scenario
    settings: Settings
    exhibit: Exhibit
    alerts: tuple[str, ...] = ()
    scene: str = ""
    faults: tuple[Fault, ...] = ()
    own: tuple[Own, ...] = ()

    @property
    def view(self) -> str:
        return self.query.get("view", "compare")

    @property
    def layout(self) -> str:
        """The name of its template. Compare has a second one, for a real run."""
        return "measured" if self.exhibit.picture == "measured" else self.view

    @property
    def is_altered(self) -> bool:
        """Whether it differs from how its scene starts, in more than how the run is looked at."""
        if not self.scene or self.query.keys() <= {"view", "scene"}:
            return False
        start = _state({"scene": self.scene}, _Host({self.scene: self.exhibit}, None, ()))
        own, first = (
            (s.settings.target, s.settings.step, [side.scenario for side in s.scenario.sides])
            for s in (self, start)
        )
        return own != first

    def value_of(self, name: str) -> object:
        """Of any option or setting, whether or not the query gives it."""
        source = self.scenario if name in OPTIONS else self.settings
        return getattr(source, name, self.query.get(name, str(_TABLE[name].default)))

    def for_controls(self) -> Controls:
        """A control shows the lower side's value, which is the shared one unless a side differs."""
        scenario, lower = self.scenario, self.scenario.sides[1].scenario
        values = lower.to_dict() | vars(self.settings)
        values["kv_tokens"] = lower.kv_tokens or lower.kv_blocks * lower.block_size
        values |= {name: str(getattr(lower, name)) for name in CODE_OPTIONS}
        values["policy"] = scenario.sides[self.settings.side].key
        shown = {n: (value == 0 and _TABLE[n].zero) or value for n, value in values.items()}
        values |= {"a": scenario.a, "b": scenario.b, "listed": scenario.listed}
        values["pair"] = pair_of(scenario)
        if scenario.trace or scenario.listed:
            values["preset"] = "listed" if scenario.listed else ""
        return {
            "query": self.query,
            "alerts": list(self.alerts),
            "faults": list(self.faults),
            "values": values,
            "shown": shown,
            "disabled": unused_options(scenario) | (_NO_STEP_AXIS if scenario.has_a_fleet else {}),
            "lower_only": lower_only(scenario),
            "departures": departures(self.query, scenario, self.layout == "measured"),
            "cut": cut_note(scenario),
            "is_altered": self.is_altered,
            "own": [
                {"option": o.option, "name": o.name, "label": getattr(o.value, "label", o.name)}
                for o in self.own
            ],
        }


class _Host(NamedTuple):
    """What a page has besides its query."""

    scenes: Mapping[str, Exhibit]
    trace: Trace | None
    own: tuple[Own, ...]


def resolve(
    pairs: Iterable[tuple[str, str]],
    changes: Changes | Sequence[Changes],
    scenes: Mapping[str, Exhibit],
    trace: Trace | None = None,
    own: Sequence[Own] = (),
) -> State:
    """The state that a link asks for, after one set of changes or several in turn.

    Whatever is refused becomes an alert. A bad parameter of the link falls back to its default, and
    a bad change leaves everything as it was.
    """
    host = _Host(scenes, trace, tuple(own))
    state = _of_link(pairs, host)
    for together in _in_turn(changes):
        state = _after(state, together, host)
    return state


def fallbacks(
    pairs: list[tuple[str, str]],
    changes: Changes | Sequence[Changes],
    scenes: Mapping[str, Exhibit],
    refused: State,
    error: TooLargeError,
) -> Iterator[State]:
    """What to show in place of a run that is too large, best first: the page before its last
    change, before all of them, and with the default options."""
    alerts = (*refused.alerts, past_the_limit(error, refused.scenario))
    for kept in (_in_turn(changes)[:-1], ()):
        earlier = resolve(pairs, kept, scenes, refused.scenario.trace, refused.own)
        yield replace(earlier, alerts=alerts)
    settings = [(name, text) for name, text in pairs if name not in OPTIONS]
    yield replace(resolve(settings, (), scenes), alerts=alerts)


def past_the_limit(error: TooLargeError, scenario: Scenario) -> str:
    cure = "Set Repeat to 1" if scenario.requests_in_all > scenario.requests else "Lower Requests"
    way_out = (
        "Shorten the requests" if "requests" in unused_options(scenario) else f"{cure} under More"
    )
    return f"{error} {way_out}. That limit is the page's: batchlab compare takes larger runs."


def _in_turn(changes: Changes | Sequence[Changes]) -> Sequence[Changes]:
    return [changes] if isinstance(changes, Mapping) else changes


def _of_link(pairs: Iterable[tuple[str, str]], host: _Host) -> State:
    seen: dict[str, list[str]] = {}
    for name, text in pairs:
        if name in OPTIONS or name in SETTINGS or name in ("scene", "controls"):
            seen.setdefault(name, []).append(text)
    alerts = [str(given_twice(name, *texts[:2])) for name, texts in seen.items() if texts[1:]]
    query = {name: texts[0] for name, texts in seen.items() if not texts[1:]}
    query |= _implied_by(query, host)
    while True:
        try:
            return replace(_state(query, host), alerts=tuple(alerts))
        except OptionError as error:
            alerts.append(str(error))
            if not (blamed := [name for name in error.names if name in query]):
                raise
            del query[blamed[0]]


def _implied_by(query: Query, host: _Host) -> Query:
    """A released link may set a control without naming the scene or question that has it."""
    sets_the_roofline = query.keys() & {"slots", "gpu", "model", "controls"}
    if query.get("view") == "lesson" and sets_the_roofline and "why-batch" in host.scenes:
        return {"scene": query.get("scene", "why-batch")}
    if query.get("view") == "explore" and "target" in query:
        return {"question": query.get("question", "knee")}
    return {}


def _after(before: State, changes: Changes, host: _Host) -> State:
    try:
        state = _state(changed(before.query, before.scenario, changes, host.own), host)
        if changes.keys() == {"requests"}:
            _check_rows(state.scenario)
    except OptionError as error:
        if len(changes) == 1:
            return replace(before, alerts=(*before.alerts, error.on_screen))
        for name, text in changes.items():  # The sound ones still apply.
            before = _after(before, {name: text}, host)
        return before
    # The URL holds only what the user changed, so a value that is back where it began goes.
    for name in changes:
        if name in state.query and name in _TABLE:
            with suppress(OptionError):
                others = {other: text for other, text in state.query.items() if other != name}
                without = _state(others, host)
                if _is_redundant(name, state, without):
                    state = without
    faults = tuple(read_table(cells)[1]) if (cells := changes.get("cells")) else before.faults
    return replace(state, alerts=before.alerts, faults=faults)


def _check_rows(scenario: Scenario) -> None:
    """A scenario would run the rows that there are, and the box would spring back unexplained."""
    trace, asked = scenario.trace, int(scenario.given.get("requests", 0))
    if trace and asked > trace.rows:
        rows = counted(trace.rows, "row")
        why = (
            f"the page reads only the first {rows} of"
            if trace.is_cut
            else f"there are only {rows} in"
        )
        raise OptionError(f"Requests is {asked:,}, but {why} {trace.name}.", ("requests",))


def _is_redundant(name: str, state: State, without: State) -> bool:
    trace = state.scenario.trace
    if name in OPTIONS and trace and trace.is_measured:  # Its replay assumes what is not given.
        return False
    if name == "question" and "target" in state.query:
        return False
    # Naming the default engine would override a preset's chunk, which its user did not ask for.
    if name == "engine" or name not in OPTIONS:
        return without.value_of(name) == state.value_of(name)
    return without.scenario == state.scenario


def _state(asked: Query, host: _Host) -> State:
    """Raises an `OptionError` for the first thing in the query that cannot be."""
    scenes, trace, own = host
    query = {name: _checked(name, text, host) for name, text in asked.items()}
    if float(query.get("end", "inf")) <= float(query.get("start", 0)):
        raise OptionError(f"end is {query['end']}, but must be after start.", ("end",))
    if "scene" in query:
        query.setdefault("view", "lesson")
    scene, exhibit = "", Exhibit()
    if query.get("view") == "lesson":
        scene = query.get("scene") or next(iter(scenes))
        exhibit, trace = scenes[scene], None
    elif query.get("view") in ("explore", "inspect", "lab", "quiz"):
        exhibit = Exhibit(query["view"])
    if "listed" in query:
        trace = None
    defaults = {each.option: each.name for each in own if each.is_default and not scene}
    chosen = overlaid(defaults | dict(exhibit.options), query)
    names = (setting.name for setting in fields(Settings))
    values: dict[str, Any] = {n: SETTINGS[n].parse(chosen[n]) for n in names if n in chosen}
    settings = Settings(**values)
    if exhibit.picture == "lab":
        scenario = _of_challenge(settings.challenge, int(query.get("seed", FIRST_SEED)), own)
    else:
        options = {n: value_of(n, raw, own) for n, raw in chosen.items() if n in OPTIONS}
        scenario = Scenario(**options, trace=trace)
    if settings.axis == "steps" and scenario.has_a_fleet:
        stale = ("axis", "start", "end") if "axis" in query else ()  # That window is in steps.
        query = {name: text for name, text in query.items() if name not in stale}
        start, end = (float(query[edge]) if edge in query else None for edge in ("start", "end"))
        settings = replace(settings, axis="ms", start=start, end=end)
    state = State(query, scenario, settings, exhibit, scene=scene, own=own)
    return _replayed(state) if is_replayed(query, scenario) else state


def _replayed(state: State) -> State:
    """Every view shows the real run's server, and Compare sets the real run above it."""
    scenario = state.scenario.replace(a=None, b=None)
    try:
        replay = replay_of(
            scenario if is_measured(scenario) else scenario.replace(load=1, repeat=1)
        )
    except OptionError as error:  # The file's model may not fit this GPU.
        raise OptionError(str(error), ("measured",), error.on_screen) from None
    # Other arrivals than the real ones are a what-if, and Explore's studies make their own.
    if state.view == "explore" or not is_measured(scenario):
        return replace(state, scenario=scenario.replace(**replay.options))
    real_run = Exhibit("measured", notes=tuple(filter(None, replay.notes)))
    exhibit = real_run if state.view == "compare" else state.exhibit
    return replace(state, scenario=replay.scenario, exhibit=exhibit)


def _of_challenge(name: str, seed: int, own: Sequence[Own]) -> Scenario:
    """A challenge sets every other option. A server has no code but the starter to run."""
    challenge, codes = CHALLENGES[name], (each.value for each in own if each.option == IN_THE_LAB)
    written = (code and replace(code, name=f"your {challenge.option}") for code in codes)
    return challenge.scenario(next(written, SchedulerSource("the starter", STARTER)), seed)


def _checked(name: str, text: str, host: _Host) -> str:
    if name == "trace":
        message = f"trace is {quoted(text)}, but a link cannot name a file; upload it."
        raise OptionError(message, (name,))
    if name == "controls":
        return parse_controls(text)
    if name in LISTS:
        return parse_list(name, text)
    if name == "scene":
        scene = Option("scene", "Scene", "choice", None, "", choices=dict.fromkeys(host.scenes, ""))
        return str(scene.parse(text))
    return (
        str(SETTINGS[name].parse(text)) if name in SETTINGS else checked_text(name, text, host.own)
    )
