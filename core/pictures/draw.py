"""What a page asks the simulator for: above all a picture, as JSON text."""

import json

from batchlab.core.coursework.exercises import EXERCISES
from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.scenario import Scenario
from batchlab.core.page.settings import Settings
from batchlab.core.page.state import Exhibit
from batchlab.core.pictures.batch import batch_picture
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.kept import compared, forget
from batchlab.core.pictures.roofline import roofline, why_batch
from batchlab.core.pictures.timelines import timelines
from batchlab.core.pictures.tradeoffs import knee_charts, knee_sentence
from batchlab.core.results import summary
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.report import requests_csv
from batchlab.core.results.studies import knee_now
from batchlab.core.results.sweeps import SweepRow, Task


def draw(scenario: Scenario, settings: Settings, exhibit: Exhibit, limits: Limits) -> str:
    picture = _picture(compared(scenario, limits), settings, exhibit)
    return json.dumps(picture, separators=(",", ":"), allow_nan=False)


def requests_table(scenario: Scenario, limits: Limits) -> str:
    return requests_csv(compared(scenario, limits))


def sweep_rows(task: Task, limits: Limits) -> list[SweepRow]:
    forget()
    return task(limits)


def _picture(comparison: Comparison, settings: Settings, exhibit: Exhibit) -> Json:
    scenario, continuous = comparison.scenario, comparison.runs["continuous"]
    match exhibit.picture:
        case "timelines":
            verdict = EXERCISES[exhibit.exercise](comparison) if exhibit.exercise else None
            return timelines(comparison, settings, exhibit) | {"verdict": verdict}
        case "roofline":
            return why_batch(scenario)
        case "explore":
            return roofline(continuous)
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
