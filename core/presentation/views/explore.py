"""Explore: one question at a time, answered from whatever its study has found so far."""

from collections.abc import Callable, Iterable

from batchlab.core.errors import OptionError, SchedulerError
from batchlab.core.presentation.charts import omissions, seeds, tradeoffs
from batchlab.core.presentation.charts.capacity import capacity_chart, capacity_sentence
from batchlab.core.presentation.charts.clients import clients_chart
from batchlab.core.presentation.charts.roofline import roofline, steps_past_the_ridge
from batchlab.core.presentation.messages import Charts, Picture
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.views.suggested_traffic import offer, shows_effect
from batchlab.core.results.capacity import Capacity
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.report import csv_text
from batchlab.core.results.studies import Exploration, Runner, Study
from batchlab.core.results.sweeps import flat_row
from batchlab.core.scenarios.scenario import Scenario

# The charts of each question that a study answers. The caption of the first is its answer.
CHARTS = {
    "seeds": ("median", "heat"),
    "knee": ("itl", "throughput", "latency", "ttft"),
    "spread": ("spread",),
    "chunk": ("chunk",),
    "rate": ("rate",),
    "clients": ("clients",),
}
_ABOUT_CLIENTS = (
    "Each client sends a request as its last one ends. All get a slot, unless a side sets its own. "
    "Up and to the right is better."
)


def explore(comparison: Comparison, settings: Settings) -> Picture:
    """What Explore shows before any study is in."""
    upper, lower = comparison.sides
    comparing = (
        f"A speed-up is how many times sooner the run ends with {lower.phrase} than with "
        f"{upper.phrase}."
    )
    captions = dict.fromkeys(("seeds", "spread"), comparing) | {"clients": _ABOUT_CLIENTS}
    picture: Picture = {
        "asking": {settings.question: True},
        "charts": {},
        "measures": seeds.measure_names(comparison.scenario),
        "comparing": captions.get(settings.question, ""),
    }
    if settings.question != "roofline":
        return picture
    charts = roofline(lower)
    unseen = None if steps_past_the_ridge(lower.run) else offer("roofline", comparison.scenario)
    answer = str(charts["step_time"].get("caption"))
    return {**picture, "charts": charts, "answer": answer, "offer": unseen, "done": True}


class Inquiry:
    """The runs that answer one question. `run` makes them, and can look at `picture` in between."""

    def __init__(self, scenario: Scenario, settings: Settings, run: Runner) -> None:
        self._scenario, self._settings, self._run = scenario, settings, run
        self.picture: Callable[[], Picture] = lambda: Picture()  # What is known so far.

    async def run(self) -> None:
        scenario, settings = self._scenario, self._settings
        if settings.question in CHARTS:
            exploration = Exploration(scenario, settings.target, self._run)
            self.picture = lambda: _of_study(exploration, settings)
            await exploration.run(only=settings.question)
        elif settings.question == "capacity":
            try:
                capacity = Capacity(scenario, self._run)
                self.picture = lambda: _of_capacity(capacity)
                await capacity.run()
            except (OptionError, SchedulerError) as error:
                why = error.on_screen if isinstance(error, OptionError) else error.with_place
                unanswered = _unanswered("capacity", ("capacity",), why, scenario)
                self.picture = lambda: unanswered


def _unanswered(question: str, charts: Iterable[str], why: str, scenario: Scenario) -> Picture:
    blank: Charts = {chart: {"empty": why} for chart in charts}
    return {
        "charts": blank,
        "answer": why,
        "offer": offer(question, scenario, why=""),
        "done": True,
    }


def _of_capacity(capacity: Capacity) -> Picture:
    answer, charts = capacity_sentence(capacity), Charts()
    if any(curve.points for curve in capacity.curves):
        charts["capacity"] = capacity_chart(capacity)
    elif capacity.done:
        return _unanswered("capacity", ("capacity",), answer, capacity.scenario)
    return {
        "charts": charts,
        "answer": answer,
        "progress": capacity.progress,
        "done": capacity.done,
    }


def _of_study(exploration: Exploration, settings: Settings) -> Picture:
    name = settings.question
    if why := exploration.skipped.get(name):
        return _unanswered(name, CHARTS[name], why, exploration.scenario)
    study = exploration.studies[name]
    charts = study_charts(name, study, settings)
    first = charts.get(CHARTS[name][0], {"empty": ""})
    answer = str(first.get("empty") or (first.get("caption", "") if study.done else ""))
    if name == "seeds" and "caption" in first:
        answer = seeds.always_sentence(study)
    is_unseen = study.done and not shows_effect(name, study, settings)
    return {
        "charts": charts,
        "answer": answer,
        "offer": offer(name, exploration.scenario) if is_unseen else None,
        "progress": min(1, study.tried / (study.planned or 1)),
        "done": study.done,
    }


def study_charts(name: str, study: Study, settings: Settings) -> Charts:
    if not (study.comparable if name in ("seeds", "spread") else study.results):
        return empty(name, _why_empty(study)) if study.done else {}
    if name == "seeds":
        median = seeds.median_chart(study, settings.measure)
        if study.seeds == 1:
            return {"heat": {"empty": "One seed"}, "median": median}
        return {"heat": seeds.heat_map(study, settings.measure), "median": median}
    if name == "knee":
        return tradeoffs.knee_charts(study, settings.target)
    if name == "clients":
        return {name: clients_chart(study)}
    draw = {"spread": seeds.spread_chart, "chunk": tradeoffs.chunk_chart}
    return {name: draw.get(name, tradeoffs.rate_chart)(study)}


def _why_empty(study: Study) -> str:
    if study.tried or study.mistake:
        return f"There is nothing to draw. {omissions.warning(study)}"
    return "Too few requests run to show at what rate the queue grows."


def empty(name: str, why: str) -> Charts:
    return {chart: {"empty": why} for chart in CHARTS[name]}


def exploration_csv(exploration: Exploration) -> str:
    def rows(name: str, study: Study) -> list[dict[str, object]]:
        return [
            {"study": name, "option": study.option, "value": value}
            | {column: cell for column, cell in flat_row(row).items() if column != study.option}
            for value, of_value in study.rows.items()
            for row in of_value
        ]

    return csv_text(row for item in exploration.studies.items() for row in rows(*item))
