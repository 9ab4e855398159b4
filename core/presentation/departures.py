"""The settings that depart from the preset, so that none of them works unseen."""

from typing import Any

from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.changes import Query, is_replayed
from batchlab.core.presentation.messages import Changes, Departure
from batchlab.core.scenarios.precedence import overlaid, resolved
from batchlab.core.scenarios.scenario import SHAPE_OF_TRAFFIC, Scenario, unused_options

# The sliders, the two menus and the line about a trace always show these.
_IN_PLAIN_SIGHT = ("slots", "seed", "chunk", "preset", "listed", "a", "b", "columns")


def departures(query: Query, scenario: Scenario, shows_the_real_run: bool) -> list[Departure]:
    """Each comes with the changes that take it back."""
    has_own_traffic = bool(scenario.trace or scenario.listed)
    # The menu then names that traffic, so a preset behind it is out of sight too.
    behind = PRESETS[scenario.preset].options if has_own_traffic else {}
    behind = {name: value for name, value in behind.items() if name not in SHAPE_OF_TRAFFIC}
    given = overlaid(behind, {n: value for n, value in scenario.given.items() if n in query})
    usual, unused = _usual_values(scenario, has_own_traffic), unused_options(scenario)

    def taken_back(name: str) -> Changes:
        # Naming the lower side keeps the change from being taken for one of that side.
        changes = {"b": query.get("b"), name: None}
        if name in query or name not in behind:
            return changes
        return {"preset": None, **{n: str(given[n]) for n in behind if n in given}, **changes}

    found = [
        Departure(key=name, text=_text(name, given[name], name in unused), go=taken_back(name))
        for name in OPTIONS
        if name in given and name not in _IN_PLAIN_SIGHT and given[name] != usual.get(name)
    ]
    if is_replayed(query, scenario) and not shows_the_real_run:
        text = "The real run's server"
        found.insert(0, Departure(key="measured", text=text, go={"measured": None}))
    return found


def _usual_values(scenario: Scenario, has_own_traffic: bool) -> dict[str, object]:
    preset = {} if has_own_traffic else {"preset": scenario.preset}
    engine = {"engine": scenario.engine} if "engine" in scenario.given else {}
    hardware: dict[str, Any] = {"gpu": scenario.gpu, "model": scenario.model}
    usual = resolved({**preset, **engine, **hardware}, must_run=False)
    usual |= {name: OPTIONS[name].default for name in ("engine", "gpu", "model", "kv_blocks")}
    return usual | (dict.fromkeys(("requests", "rate")) if scenario.trace else {})


def _text(name: str, value: Value, is_unused: bool) -> str:
    option = OPTIONS[name]
    shown = option.shown(value)
    unit = f" {option.unit}" if option.unit.strip("×") and shown != option.zero else ""
    return f"{option.label}: {shown}{unit}{' (unused)' * is_unused}"
