"""Cache hits against imbalance for each router, and what the two come to."""

from collections.abc import Callable
from pathlib import PurePath

from batchlab.core import words
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.own_scheduler import OwnScheduler
from batchlab.core.presentation.charts import surveys
from batchlab.core.presentation.charts.chart import (
    SERIES,
    Chart,
    doubling,
    linear,
    shares,
    times_scale,
)
from batchlab.core.presentation.messages import Changes, ChartPlot, Charts, NoChart
from batchlab.core.results.surveys.routers import RouterSurvey
from batchlab.core.results.surveys.survey import Found

Router = str | OwnScheduler

TELLING_HITS = 0.05  # Of the prompt tokens, between the best router and the worst.
_LOOKS = (SERIES[0], SERIES[2], SERIES[1], SERIES[3])  # So the router by prefix has the solid line.
_ANCHORS = ("top_center", "bottom_center") * 2  # Two that coincide keep their labels apart.


def router_charts(survey: RouterSurvey) -> Charts:
    if not (points := _own_points(survey)):
        return {}
    gaps = [found.imbalance for found in points.values()]
    chart = Chart(
        linear("Imbalance, in requests", [1, 1.15 * max(gaps)], words.number),
        shares("Prompt tokens that hit the cache", words.percent, high=1.08),
    )
    rows = []
    for router, series, anchor in zip(survey.found, _LOOKS, _ANCHORS, strict=False):
        if found := points.get(router):
            at, go = (found.imbalance, found.hit_share), _pair(survey, router)
            surveys.dot(chart, at, series, _tip(_label(router), found), go, found)
            anchor = anchor if at[0] > chart.x.high / 8 else anchor.replace("center", "left")
            anchor = anchor if at[1] > 0.08 else anchor.replace("top", "bottom")
            chart.drawing.add("notes", x=at[0], y=at[1], text=_label(router), anchor=anchor)
            rows.append([_label(router), *_figures(found)])
    hits = surveys.finished(chart, survey, router_answer(survey))
    hits["table"] = {"head": ["Router", "Cache hits", "Imbalance", "Mean TTFT"], "rows": rows}
    return {"router": hits, "prompts": _against_prompts(survey)}


def router_answer(survey: RouterSurvey) -> str:
    if not (points := _own_points(survey)):
        return "There is nothing to draw."

    def best(column: int, lowest: Callable[[Found], float]) -> str:
        """All that read the same as the best are named."""
        figure = _figures(min(points.values(), key=lowest))[column]
        names = [_label(r) for r, f in points.items() if _figures(f)[column] == figure]
        return f"{'all alike' if len(names) == len(points) > 1 else words.listed(names)} ({figure})"

    hits, even = best(0, lambda found: -found.hit_share), best(1, lambda found: found.imbalance)
    soonest = best(2, lambda found: found.result.ttft_ms.mean or 0)
    return f"Most cache hits: {hits}. Least imbalance: {even}. Best mean TTFT: {soonest}."


def routers_differ(survey: RouterSurvey) -> bool:
    hits = [found.hit_share for found in _own_points(survey).values()] or [0]
    return max(hits) - min(hits) > TELLING_HITS


def _against_prompts(survey: RouterSurvey) -> ChartPlot | NoChart:
    if survey.scenario.trace:
        return {"empty": "The trace gives the prompts."}
    ttfts = {
        (router, groups): ttft
        for router, of_groups in survey.found.items()
        for groups, found in sorted(of_groups.items())
        if (ttft := found.result.ttft_ms.mean)
    }
    chart = Chart(
        doubling("System prompts (log scale)", (groups for _, groups in ttfts)),
        times_scale("Mean TTFT", ttfts.values()),
    )
    for router, series in zip(survey.found, _LOOKS, strict=False):
        line = [(groups, ttft) for (each, groups), ttft in ttfts.items() if each == router]
        chart.line(_label(router), series, line, dots=False)
        for groups, ttft in line:
            found, go = survey.found[router][groups], _pair(survey, router, groups)
            tip = _tip(f"{_label(router)}, {words.counted(groups, 'system prompt')}", found)
            surveys.dot(chart, (groups, ttft), series, tip, go, found)
    chart.vertical(survey.scenario.prefix_groups, "this scenario")
    caption = f"Each point is {words.counted(survey.scenario.requests, 'request')}."
    return surveys.finished(chart, survey, caption, warns=False)


def _own_points(survey: RouterSurvey) -> dict[Router, Found]:
    """With the scenario's own number of system prompts."""
    own = {router: each.get(survey.scenario.prefix_groups) for router, each in survey.found.items()}
    return {router: found for router, found in own.items() if found and found.result.completed}


def _pair(survey: RouterSurvey, router: Router, groups: int = 0) -> Changes:
    """Round robin stands above each of the others."""
    upper, lower = "round-robin", "prefix" if router == "round-robin" else router
    shared = survey.point(groups) if groups else {}
    return surveys.pair(survey, {"router": upper}, {"router": lower}, shared)


def _label(router: Router) -> str:
    return PurePath(OPTIONS["router"].choices.get(str(router), str(router))).name


def _figures(found: Found) -> tuple[str, str, str]:
    ttft = words.duration(found.result.ttft_ms.mean)
    return words.percent(found.hit_share), words.number(found.imbalance), ttft


def _tip(name: str, found: Found) -> str:
    return name + "\nCache hits: {}\nImbalance: {}\nMean TTFT: {}".format(*_figures(found))
