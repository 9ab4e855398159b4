"""What a page asks the simulator for: above all a picture, as JSON text."""

import json
from typing import TypeVar

from batchlab.core.coursework.exercises import EXERCISES
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.limits import Limits
from batchlab.core.presentation.charts.load import load_picture
from batchlab.core.presentation.charts.roofline import why_batch
from batchlab.core.presentation.charts.tradeoffs import knee_picture
from batchlab.core.presentation.colours import colours_of
from batchlab.core.presentation.last_run import compared, forget
from batchlab.core.presentation.messages import SIDE_NAMES, Picture, SideName
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.views.batch import batch_picture, flat_picture
from batchlab.core.presentation.views.blurbs import blurb
from batchlab.core.presentation.views.chats import chats
from batchlab.core.presentation.views.compare import close_up, timelines
from batchlab.core.presentation.views.experts import experts_picture
from batchlab.core.presentation.views.explore import explore
from batchlab.core.presentation.views.inspect import Executed, execution_of, inside
from batchlab.core.presentation.views.kv_cache import kv_cache_picture
from batchlab.core.presentation.views.lab import lab
from batchlab.core.presentation.views.measures import goodput_picture
from batchlab.core.presentation.views.real_run import real_run
from batchlab.core.presentation.views.samplers import samplers_picture
from batchlab.core.results import footnotes
from batchlab.core.results.caveats import caveats
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.knee import knee_now
from batchlab.core.results.report import requests_csv
from batchlab.core.results.studies import Experiment
from batchlab.core.scenarios.scenario import Scenario

T = TypeVar("T")


def draw(scenario: Scenario, settings: Settings, exhibit: Exhibit, limits: Limits) -> str:
    comparison = compared(scenario, limits)
    picture = _picture(comparison, settings, exhibit, limits)
    if exhibit.exercise:
        picture["verdict"] = EXERCISES[exhibit.exercise](comparison)
    return _with_footnotes(picture, comparison, is_swept=exhibit.picture == "explore")


def draw_still(scenario: Scenario, settings: Settings, exhibit: Exhibit, limits: Limits) -> str:
    """Timelines that look the same, but cannot be played or pointed at, for half the cost."""
    comparison = compared(scenario, limits)
    return _with_footnotes(timelines(comparison, settings, exhibit, is_still=True), comparison)


def draw_step(scenario: Scenario, settings: Settings, executed: Executed, limits: Limits) -> str:
    comparison = compared(scenario, limits)
    return _with_footnotes(inside(comparison, settings, executed), comparison)


def execute(scenario: Scenario, side: int, sampler: str, limits: Limits) -> Executed:
    return execution_of(compared(scenario, limits), side, sampler)


def _with_footnotes(picture: Picture, comparison: Comparison, is_swept: bool = False) -> str:
    scenario, sides = comparison.scenario, comparison.sides
    with_pool = footnotes.pool_matters(sides, with_any_slots=is_swept)
    picture["setting"] = footnotes.setting(scenario, with_pool=with_pool)
    picture["engine"] = ENGINES[sides[1].scenario.engine].summary
    picture["warnings"] = footnotes.notes(sides)
    picture["notes"] = [*caveats(scenario), *picture.get("notes", [])]
    if "replayed" in picture:  # A real run says itself what was assumed, and how far off that is.
        picture["notes"] = []
    picture["has_own_sides"] = scenario.has_own_sides
    picture["hardware"] = footnotes.hardware(scenario)
    names = (
        SideName(key=side.key, label=side.label, about=blurb(side, other))
        for side, other in (sides, sides[::-1])
    )
    picture["sides"] = dict(zip(SIDE_NAMES, names, strict=True))
    return as_json(picture)


def as_json(picture: Picture) -> str:
    return json.dumps(picture, separators=(",", ":"), allow_nan=False, check_circular=False)


def requests_table(scenario: Scenario, limits: Limits) -> str:
    return requests_csv(compared(scenario, limits).sides)


def steps_near(scenario: Scenario, settings: Settings, at: float, limits: Limits) -> str:
    return json.dumps(close_up(compared(scenario, limits), settings, at))


def run_experiment(experiment: Experiment[T], limits: Limits) -> T:
    forget()
    return experiment(limits)


def _picture(
    comparison: Comparison, settings: Settings, exhibit: Exhibit, limits: Limits
) -> Picture:
    scenario, lower = comparison.scenario, comparison.sides[1]
    match exhibit.picture:
        case "timelines":
            return timelines(comparison, settings, exhibit)
        case "lab":
            return lab(comparison, settings)
        case "measured":
            return real_run(lower.run, exhibit.notes, limits)
        case "chats":
            return chats(comparison)
        case "roofline":
            return why_batch(lower.scenario)
        case "explore":
            return explore(comparison, settings)
        case "flat" | "batch":
            of_step = flat_picture if exhibit.picture == "flat" else batch_picture
            run = settings.replica_of(lower.run)
            return of_step(run, settings.step, colours_of(comparison.sides))
        case "knee":
            return knee_picture(knee_now(scenario, settings.target), settings.target)
        case "kv-cache":
            return kv_cache_picture(lower.scenario)
        case "metrics" | "goodput":
            return goodput_picture(lower, with_example=exhibit.picture == "metrics")
        case "load":
            return load_picture(scenario, limits)
        case "experts":
            return experts_picture(lower.scenario)
        case "samplers":
            return samplers_picture(lower.run)
        case "inspect":
            return inside(comparison, settings)
    return {}  # Only the footnotes are wanted.
