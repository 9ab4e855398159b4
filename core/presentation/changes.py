"""What using a control does to a page's query. Most set one parameter; these are the exceptions.

They follow one rule. What was made for some traffic goes when other traffic is chosen, and
everything else stays until its user changes it.
"""

import json
from collections.abc import Iterable, Sequence

from batchlab.core.errors import OptionError
from batchlab.core.inputs.engines import ENGINE_OPTIONS, ENGINES
from batchlab.core.inputs.listed import listed_text, read_cell, read_listed
from batchlab.core.inputs.option import Option
from batchlab.core.inputs.options import GPU_FIGURES, OPTIONS, SIDE_OPTIONS, TIMING_CONSTANTS
from batchlab.core.inputs.overrides import overrides_text
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.messages import Changes, Fault
from batchlab.core.presentation.own_values import Own, value_of
from batchlab.core.scenarios.pairs import PAIRS, PIN, is_pinned, pair_of
from batchlab.core.scenarios.precedence import RIVALS, overlaid
from batchlab.core.scenarios.scenario import SHAPE_OF_TRAFFIC, Scenario

Query = dict[str, str]

PAIR = Option(
    "pair", "Sides", "choice", "batching", "What the two timelines compare.",
    choices={name: pair.label for name, pair in PAIRS.items()}
    | {PIN: "Pin these settings as the upper side"},
)  # fmt: skip

_WINDOW = ("start", "end")
_FITTED = (*TIMING_CONSTANTS, "fitted_batch")
_OF_A_TRACE = ("load", "repeat")
# Of a preset's options, these suit any traffic. Its pool, say, is sized to its own requests.
_FOR_ANY_TRAFFIC = (
    "slots", "chunk", "timing", "draft_tokens", "replicas", "router", "prefill_replicas",
    "link_gb_s",
)  # fmt: skip


def changed(query: Query, scenario: Scenario, changes: Changes, own: Sequence[Own] = ()) -> Query:
    """The query after some changes that were made together. `scenario` is that of the query."""
    plain = dict(changes)
    if "trace" in plain and "preset" not in plain:
        query = _without_preset(query, scenario)
    if "pair" in plain:
        if is_replayed(query, scenario):  # The real server has one side, so it becomes a what-if.
            query = {name: text for name, text in query.items() if name != "measured"}
            query = {name: str(value) for name, value in scenario.given.items()} | query
        query = _with_pair(query, scenario, str(PAIR.parse(plain.pop("pair"))))
    if "cells" in plain:
        plain["listed"] = read_table(plain.pop("cells") or "")[0]
    if "b" not in plain:
        for name in [name for name in lower_only(scenario) if name in plain]:
            query = _with_lower(query, scenario, name, value_of(name, plain.pop(name), own))
    stale = {each for name, text in plain.items() for each in _outdated_by(name, text, scenario)}
    if is_replayed(query, scenario) and plain.keys() & {*SIDE_OPTIONS} - {*_FITTED}:
        stale.update(_FITTED if "measured" not in plain else ())  # They made up for another server.
    kept = {name: text for name, text in query.items() if name not in stale}
    query = {name: text for name, text in {**kept, **plain}.items() if text is not None}
    if changes.keys() & {"pair", "preset", "trace"} and _lacks_replicas(query):
        query["replicas"] = str(max(2, scenario.replicas))
    return query


def _lacks_replicas(query: Query) -> bool:
    """Whether the sides are about a fleet, though nothing says how large it is."""
    parts = f"{query.get('a', '')},{query.get('b', '')}".split(",")
    of_sides = {part.partition(":")[0] for part in parts}
    preset = PRESETS.get(query.get("preset", ""))
    given = {*query, *of_sides, *(preset.options if preset else ())}
    return bool(of_sides & {"router", "prefill_replicas"}) and "replicas" not in given


def is_replayed(query: Query, scenario: Scenario) -> bool:
    """Whether the server is that of a trace's real run, wherever the query does not say."""
    return query.get("measured") == "1" and bool(scenario.trace and scenario.trace.is_measured)


def lower_only(scenario: Scenario) -> list[str]:
    """The options whose controls edit the lower side, since the shared value would not show."""
    if is_pinned(scenario):
        return list(SIDE_OPTIONS)
    overridden = scenario.overrides("a") | scenario.overrides("b")
    return [name for name in SIDE_OPTIONS if name in overridden or RIVALS.get(name) in overridden]


def displaced_by(menu: str) -> list[str]:
    """The parameters that one choice or another from this menu may change."""
    by_presets = {name for preset in PRESETS for name in _outdated_by("preset", preset, Scenario())}
    by_pairs = {name for pair in PAIRS.values() for name in pair.options}
    displaced = {
        "preset": {"preset", *by_presets},
        "engine": {"engine", "b", *ENGINE_OPTIONS},
        "pair": {"preset", "a", "b", *SIDE_OPTIONS, *by_pairs, *by_presets},
    }
    return sorted(displaced.get(menu, ()))


def read_table(text: str) -> tuple[str, list[Fault]]:
    """The option `listed` for the editor's cells, and the cells that are bad.

    Each cell comes as what was typed and what it last held. A bad one keeps that last value, so
    that the rest of the table still runs.
    """
    rows, faults = [], []
    for row, cells in enumerate(json.loads(text)):
        values = []
        for column, (typed, before) in enumerate(cells):
            try:
                values.append(read_cell(column, typed))
            except OptionError as error:
                values.append(before)
                faults.append(Fault(row=row, column=column, text=error.on_screen))
        rows.append(values)
    return listed_text(read_listed(rows)), faults


def _outdated_by(name: str, text: str | None, scenario: Scenario) -> Iterable[str]:
    if name == "preset" and text in PRESETS:
        # A preset shows what it was made to show: its own traffic, on its own slots.
        set_by_either = PRESETS[text].options | PRESETS[scenario.preset].options
        rivals = [RIVALS[option] for option in set_by_either if option in RIVALS]
        of_the_traffic = (*SHAPE_OF_TRAFFIC, *_OF_A_TRACE, "listed", *_WINDOW, "replica", "step")
        return (*set_by_either, *rivals, *of_the_traffic, "slots")
    if name == "engine" and text in ENGINES:
        return ENGINE_OPTIONS
    if name == "gpu":
        return GPU_FIGURES
    if name == "view":
        return ("scene", "policy", "replica", "step", "sampler", "question", "challenge")
    if name == "challenge":
        return (*_WINDOW, "policy", "replica", "step")
    if name == "replica":
        return ("step",)
    if name == "trace":
        # A real run brings its own server, so what was said or fitted of another goes.
        is_real = scenario.trace and scenario.trace.is_measured
        stated = [option for option, _ in scenario.trace.stated] if scenario.trace else []
        return ("listed", *_OF_A_TRACE, *_WINDOW, "step", *((*stated, *_FITTED) if is_real else ()))
    if name in RIVALS and text:
        return (RIVALS[name],)
    return _WINDOW if name == "axis" else ()


def _without_preset(query: Query, scenario: Scenario) -> Query:
    """For a trace in the preset's place. The server stays as it is, but now by name."""
    made_with = PRESETS[scenario.preset].options
    staying = {
        name: str(value)
        for name, value in made_with.items()
        if name in _FOR_ANY_TRAFFIC and value == getattr(scenario, name) != OPTIONS[name].default
    }
    return staying | {name: text for name, text in query.items() if name != "preset"}


def _with_pair(query: Query, scenario: Scenario, name: str) -> Query:
    if name == PIN:
        return _pinned(query, scenario)
    pair, query = PAIRS[name], _without_sides(query, scenario)
    if not pair.sides:
        return query
    stale, added = {"engine", *ENGINE_OPTIONS}, pair.sides | pair.options
    if scenario.trace or scenario.listed:  # The user's own requests stay.
        added = {name: text for name, text in added.items() if name not in SHAPE_OF_TRAFFIC}
    else:
        stale |= {"preset", *_outdated_by("preset", pair.preset, scenario)}
        if pair.preset != OPTIONS["preset"].default:
            added = {"preset": pair.preset} | added
    return {name: text for name, text in query.items() if name not in stale} | added


def _without_sides(query: Query, scenario: Scenario) -> Query:
    """What a ready pair brought goes with it. What the controls set for the lower side stays."""
    pair = PAIRS.get(pair_of(scenario), PAIRS["batching"])
    brought = pair.options | ({"preset": pair.preset} if pair.sides and not scenario.listed else {})
    kept = {
        name: text
        for name, text in query.items()
        if name not in ("a", "b", *_WINDOW, "replica", "step") and text != brought.get(name)
    }
    by_hand = SIDE_OPTIONS if is_pinned(scenario) else ("slots",)
    lower = scenario.overrides("b").items()
    return overlaid(kept, {name: str(value) for name, value in lower if name in by_hand})


def _pinned(query: Query, scenario: Scenario) -> Query:
    """The lower side's settings become the scenario's own, and the upper side holds on to them."""
    _, batching, lower = scenario.sides[1]
    others = {name: text for name, text in query.items() if name not in (*SIDE_OPTIONS, "a", "b")}
    own = {name: str(value) for name, value in lower.given.items() if name in SIDE_OPTIONS}
    sides = ("a", "b") if batching == "static" else ("a",)
    return others | own | dict.fromkeys(sides, f"batching:{batching}")


def _with_lower(query: Query, scenario: Scenario, name: str, raw: object) -> Query:
    """An option keeps its place among the overrides, since the first one chooses the headline."""
    overrides = scenario.overrides("b")
    if raw is None:
        overrides.pop(name, None)
    elif name == "engine":
        # An engine sets its own options even where the scenario was given others.
        engine, gpu = OPTIONS[name].parse(raw), scenario.sides[1].scenario.deployment.gpu
        own = {n: v for n, v in ENGINES[str(engine)].options_on(gpu).items() if n in query}
        is_back = is_pinned(scenario) and engine == scenario.engine
        overrides = {n: v for n, v in overrides.items() if n not in ENGINE_OPTIONS}
        overrides |= {name: engine} | ({} if is_back else own)
    else:
        overrides = overlaid(overrides, {name: OPTIONS[name].parse(raw)})
    if is_pinned(scenario) and all(getattr(scenario, n, v) == v for n, v in overrides.items()):
        overrides = {n: v for n, v in overrides.items() if n == "batching"}
    others = {other: value for other, value in query.items() if other != "b"}
    return others | ({"b": overrides_text(overrides)} if overrides or not scenario.a else {})
