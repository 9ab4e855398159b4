"""From a page's state to its picture, as JSON text."""

import json
from functools import lru_cache

from batchlab.core import summary
from batchlab.core.comparison import Comparison, compare
from batchlab.core.exercises import EXERCISES
from batchlab.core.limits import Limits
from batchlab.core.pictures.batch import batch_picture
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.roofline import roofline
from batchlab.core.pictures.timelines import timelines
from batchlab.core.pictures.tradeoffs import knee_charts, knee_sentence
from batchlab.core.report import requests_csv
from batchlab.core.scenario import Scenario
from batchlab.core.settings import Settings
from batchlab.core.state import Exhibit
from batchlab.core.studies import knee_now


def draw(scenario: Scenario, settings: Settings, exhibit: Exhibit, limits: Limits) -> str:
    picture = _picture(compared(scenario, limits), settings, exhibit)
    return json.dumps(picture, separators=(",", ":"), allow_nan=False)


def requests_table(scenario: Scenario, limits: Limits) -> str:
    return requests_csv(compared(scenario, limits))


@lru_cache(maxsize=1)
def compared(scenario: Scenario, limits: Limits) -> Comparison:
    """Kept for a while, since moving the window or the step shows the same runs again."""
    return compare(scenario, limits=limits)


def _picture(comparison: Comparison, settings: Settings, exhibit: Exhibit) -> Json:
    scenario, continuous = comparison.scenario, comparison.runs["continuous"]
    match exhibit.picture:
        case "timelines":
            verdict = EXERCISES[exhibit.exercise](comparison) if exhibit.exercise else None
            return timelines(comparison, settings, exhibit) | {"verdict": verdict}
        case "roofline":
            return roofline(continuous)
        case "explore":
            return roofline(continuous) | {"headline": summary.headline(comparison)}
        case "batch":
            return batch_picture(continuous, settings.step)
        case "knee":
            study = knee_now(scenario, settings.target)
            return {
                "headline": knee_sentence(study, settings.target),
                "setting": summary.setting(scenario),
                "charts": knee_charts(study, settings.target) if study.results else {},
            }
        case "inspect":
            from batchlab.core.pictures.inside import inside  # Only this one imports NumPy.

            return inside(comparison, settings)
    return {}
