"""Explore: one question at a time, answered from whatever its study has found so far."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from batchlab.core.errors import OptionError, SchedulerError
from batchlab.core.inputs.overrides import overrides_text
from batchlab.core.presentation.charts import (
    drafts,
    omissions,
    routers,
    seeds,
    split,
    surveys,
    tradeoffs,
)
from batchlab.core.presentation.charts.capacity import capacity_chart, capacity_sentence
from batchlab.core.presentation.charts.clients import clients_chart
from batchlab.core.presentation.charts.roofline import roofline, steps_past_the_ridge
from batchlab.core.presentation.messages import Charts, Picture
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.views.suggested_traffic import offer, offer_of_splits, shows_effect
from batchlab.core.results.capacity import LEAST_GOODPUT, Capacity
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.exploration import Exploration
from batchlab.core.results.report import csv_text
from batchlab.core.results.studies import Runner, Study
from batchlab.core.results.surveys import SURVEYS
from batchlab.core.results.surveys.drafts import DraftSurvey
from batchlab.core.results.surveys.routers import RouterSurvey
from batchlab.core.results.surveys.split import SplitSurvey
from batchlab.core.results.surveys.survey import Survey
from batchlab.core.results.sweeps import flat_result, flat_row
from batchlab.core.scenarios.names import differences
from batchlab.core.scenarios.scenario import Scenario

# The charts of each question that a study answers. The caption of the first is its answer.
CHARTS = {
    "seeds": ("median", "heat"),
    "knee": ("itl", "throughput", "latency"),
    "spread": ("spread",),
    "chunk": ("chunk",),
    "rate": ("rate",),
    "clients": ("clients",),
}
_CHARTS_OF_SURVEYS = {
    "drafts": ("drafts",),
    "router": ("router", "prompts"),
    "split": ("split", "goodput"),
}
_ABOUT = {
    "seeds": "A seed is the number that picks one random draw of arrivals and lengths.",
    "knee": "P99 ITL is the time that 99% of the gaps between two tokens stay under. "
    "Throughput is the output tokens a second (tok/s) of all requests together.",
    "rate": "Latency is the time from a request's arrival to its last token.",
    "roofline": "The ridge is the number of tokens in a step at which the arithmetic takes as long "
    "as reading the weights.",
    "chunk": "A chunk is the most prompt tokens that one step reads. TTFT is the time to a "
    "request's first token.",
    "clients": "Each client sends a request as soon as its last one is answered. There are slots "
    "for all, unless a side sets its own. Both paces are in tokens a second (tok/s). "
    "Up and to the right is better.",
    "drafts": "Drafts are guessed tokens. The gain is how many times shorter they make the mean "
    "time per output token. These times are estimates: real servers under load gain less.",
    "router": "A router picks one of several equal servers, the replicas. Imbalance is how many "
    "more requests the busiest has than the idlest, on average. Up and to the left is better.",
    "split": f"A rate is sustained if {LEAST_GOODPUT:.0%} of requests keep both targets, and the "
    "queue does not grow. Several prefill chunks are tried, whatever you have set.",
}


def explore(comparison: Comparison, settings: Settings) -> Picture:
    """What Explore shows before any study is in."""
    lower = comparison.sides[1]
    picture: Picture = {
        "asking": {settings.question: True, "targets": settings.question in ("capacity", "split")},
        "charts": {},
        "measures": seeds.measure_names(comparison.scenario),
        "comparing": _about(settings.question, comparison),
    }
    if settings.question != "roofline":
        return picture
    charts = roofline(lower)
    unseen = None if steps_past_the_ridge(lower.run) else offer("roofline", comparison.scenario)
    answer = str(charts["step_time"].get("caption"))
    return {**picture, "charts": charts, "answer": answer, "offer": unseen, "done": True}


def _about(question: str, comparison: Comparison) -> str:
    upper, lower = comparison.sides
    sentences = [_ABOUT.get(question, "")]
    if question in ("seeds", "spread"):
        sentences.append(
            f"A speed-up is how many times sooner the run ends with {lower.phrase} than with "
            f"{upper.phrase}."
        )
    if question in ("seeds", "knee") and max(upper.scenario.replicas, lower.scenario.replicas) > 1:
        sentences.append("The slots are those of each replica.")
    if question in ("knee", "chunk") and lower.scenario.draft_tokens:
        sentences.append("With drafts, a gap may bring several tokens.")
    differing = {*differences(comparison.scenario)} - {"batching"}
    if question in SURVEYS and differing - {*SURVEYS[question].of_sides}:
        sentences.append(f"The server is the one with {lower.phrase}.")
    return " ".join(filter(None, sentences))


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
        elif settings.question in SURVEYS:
            survey = SURVEYS[settings.question](scenario, self._run)
            self.picture = lambda: _of_survey(settings.question, survey, scenario)
            await survey.run()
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


def _of_survey(question: str, survey: Survey, scenario: Scenario) -> Picture:
    charts, answer, unseen = Charts(), "", None
    match survey:
        case DraftSurvey():
            charts, answer = drafts.drafts_charts(survey), drafts.drafts_answer(survey)
            if not drafts.stops_paying(survey):
                unseen = offer(question, scenario, None if charts else "")
        case RouterSurvey():
            charts, answer = routers.router_charts(survey), routers.router_answer(survey)
            if not routers.routers_differ(survey):
                unseen = offer(question, scenario, None if charts else "")
        case SplitSurvey():
            charts, answer = split.split_charts(survey), split.split_answer(survey)
            unseen = offer_of_splits(scenario, split.split_verdict(survey))
    if not survey.done:
        return {"charts": charts, "answer": "", "progress": min(1, survey.progress), "done": False}
    if not charts:
        answer = survey.why_not or f"{answer} {surveys.warning(survey)}".strip()
        charts = {chart: {"empty": answer} for chart in _CHARTS_OF_SURVEYS[question]}
    return {"charts": charts, "answer": answer, "offer": unseen, "progress": 1, "done": True}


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


async def sweeps_csv(scenario: Scenario, settings: Settings, run: Runner) -> str:
    """A survey has a row for each run, with its figures in the lower side's columns."""
    exploration = Exploration(scenario, settings.target, run)
    await exploration.run()
    rows = [row for item in exploration.studies.items() for row in _rows_of(*item)]
    for name, kind in SURVEYS.items():
        await (survey := kind(scenario, run)).run()
        rows += (
            {"study": name, "option": survey.option, "value": str(options[survey.option])}
            | {"seed": scenario.seed}
            | flat_result(scenario.sides[1].key, found.result)
            | {"run_options": overrides_text(dict(options)), "imbalance": found.imbalance}
            for options, found in survey.runs
        )
    blank = dict.fromkeys(column for row in rows for column in row)
    return csv_text(blank | row for row in rows)


def _rows_of(name: str, study: Study) -> Iterator[dict[str, Any]]:
    for value, of_value in study.rows.items():
        for row in of_value:
            cells = {column: c for column, c in flat_row(row).items() if column != study.option}
            yield {"study": name, "option": study.option, "value": value} | cells
