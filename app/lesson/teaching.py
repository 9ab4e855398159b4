"""The lesson and the quiz, with their numbers from the simulator."""

import json
import os
import re
from collections.abc import Callable
from functools import cache, partial
from statistics import median
from typing import Any

import jinja2
from jinja2 import Undefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from batchlab.app.lesson import lesson_files
from batchlab.app.lesson.lesson_files import Entry, Text, blaming
from batchlab.core import Comparison, Scenario, compare, sweep, words
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import SETTINGS
from batchlab.core.presentation.state import Exhibit, resolve
from batchlab.core.results.knee import knee_slots
from batchlab.core.results.metrics import padding_share
from batchlab.core.results.overload import mean_wait, overload
from batchlab.core.scenarios.precedence import parse_option


def use_folder(folder: str) -> None:
    """Serves a lecturer's own files from now on. A mistake in them is raised here, not in class."""
    os.environ[lesson_files.FOLDER_VARIABLE] = os.path.abspath(folder)
    for read in (_scene_entries, exhibits):
        read.cache_clear()
    own = lesson_files.own_files()
    for name, (place, _) in _scene_entries().items():
        if place.startswith(tuple(map(str, own.values()))):
            scene_text(name)
            with blaming(f"{place}, options"):
                _check_picture(name)
    if lesson_files.QUIZ in own:
        quiz_questions()


def _check_picture(scene: str) -> None:
    state = resolve([("scene", scene)], (), exhibits())
    picture = json.loads(draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS))
    if picture.get("nothing"):
        raise InputError(f"the scene cannot be drawn. {picture['headline']}")


@cache
def _scene_entries() -> dict[str, Entry]:
    return {entry.fields["name"]: entry for entry in lesson_files.scene_entries()}


def scenes() -> dict[str, Text]:
    """The lesson's scenes and then the exercises, by name, with their numbers still to fill in."""
    return {name: entry.fields for name, entry in _scene_entries().items()}


@cache
def exhibits() -> dict[str, Exhibit]:
    found = {}
    for name, (place, scene) in _scene_entries().items():
        with blaming(f"{place}, options"):
            found[name] = Exhibit(
                picture=scene.get("picture", "timelines"),
                options=tuple(starting_options(scene).items()),
                rows=tuple(scene.get("rows", ())),
                headline=scene.get("headline", "time"),
                strips=scene.get("strips"),
                upper_only=scene.get("static_only", False),
                loops=scene.get("loops", False),
                rules=scene.get("rules", False),
                pools=scene.get("pools", False),
                exercise=scene.get("exercise", ""),
            )
            resolve([("scene", name)], (), found)
    return found


def starting_options(scene: Text) -> dict[str, Value]:
    """As a link has them. In the file, a side may also be a table, and the requests a list."""
    options = scene.get("options", {}).items()
    return {name: raw if name in SETTINGS else parse_option(name, raw) for name, raw in options}


def scene_text(name: str) -> Text:
    return _with_numbers(_scene_entries()[name])


def with_terms(texts: list[str], terms: list[str]) -> list[Markup]:
    """The texts as HTML, with each term marked where it first stands."""
    whole = "\0".join(texts)
    for term in terms:  # Control characters stand in for the tags until the text is escaped.
        whole = re.sub(lesson_files.pattern_of(term), "\1\\g<0>\2", whole, count=1)
    html = str(escape(whole)).replace("\1", "<dfn>").replace("\2", "</dfn>")
    return [*map(Markup, html.split("\0"))]


def quiz_questions() -> list[Text]:
    return [_with_numbers(entry) for entry in lesson_files.question_entries(scenes())]


def _with_numbers(entry: Entry) -> Text:
    with blaming(f"{entry.place}, options"):
        options = {n: value for n, value in starting_options(entry.fields).items() if n in OPTIONS}
    own = {"here": partial(_here, options)}
    with blaming(entry.place):
        return {name: _filled(name, value, own) for name, value in entry.fields.items()}


def _filled(field: str, value: Any, own: Text) -> Any:
    if isinstance(value, dict):
        return {key: _filled(f"{field}.{key}", item, own) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(f"{field}[{number}]", item, own) for number, item in enumerate(value, 1)]
    if not isinstance(value, str):
        return value
    try:
        return _environment().from_string(value).render(own)
    except Exception as error:  # An expression can fail in any way that Python can.
        raise InputError(f"in {field}, between the braces: {str(error).rstrip('.')}.") from None


@cache
def _run(**options: Any) -> Comparison:
    return compare(Scenario(**options), limits=PAGE_LIMITS)


def _here(start: Text, /, **changes: Any) -> Comparison:
    return _run(**start | changes)


def _waits(comparison: Comparison) -> dict[str, float | None]:
    found = overload(comparison.scenario, PAGE_LIMITS)
    return {
        "capacity": found.capacity,
        "clients": found.clients,
        "clients_ms": mean_wait(found.of_clients),
    }


@cache
def _speedups(seeds: int = 20, **options: Any) -> dict[str, float]:
    scenario = Scenario(**options)
    gains = [row.speedup or 1 for row in sweep(scenario, "slots", [scenario.slots], seeds=seeds)]
    return {"least": min(gains), "median": median(gains), "most": max(gains), "seeds": seeds}


def _hardware(**options: Any) -> dict[str, Any]:
    scenario = Scenario(**options)
    served = scenario.deployment
    return {
        "model": served.model_label,
        "gpu": served.gpu_label,
        "weights_gb": round(served.weight_bytes / 1e9),
        "read_ms": served.base_step_ns / NS_PER_MS,
        "ridge": int(served.ridge_tokens),
        "kv_kb": round(served.kv_bytes_per_token / 1e3),
        "experts": served.model.experts,
        "experts_per_token": served.model.experts_per_token,
    }


def _knee(target_ms: float, **options: Any) -> int | None:
    return knee_slots(Scenario(**options), target_ms)


def _printable(value: object) -> object:
    """Python would print `None` or a repr into the lesson."""
    if value is None:
        raise InputError("it has no value with these options")
    if isinstance(value, bool) or not isinstance(value, str | int | float | Undefined):
        raise InputError(f"it gives {quoted(value)}, which is neither a number nor text")
    return value


def _formatted(form: Callable[[Any], str], value: object) -> str:
    return form(_printable(value))


@cache
def _environment() -> jinja2.Environment:
    """What a teacher can call between double braces; docs/teaching.md lists it."""
    # Sandboxed, since lessons are passed from one lecturer to another.
    environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, finalize=_printable)
    environment.globals |= {
        "run": _run,
        "speedups": _speedups,
        "hardware": _hardware,
        "knee": _knee,
    }
    filters: dict[str, Callable[..., Any]] = {
        "ms": words.duration,
        "times": words.round_times,
        "percent": words.percent,
        "whole": words.whole,
    }
    environment.filters |= {name: partial(_formatted, form) for name, form in filters.items()}
    environment.filters |= {"padding": padding_share, "waits": _waits}
    return environment
