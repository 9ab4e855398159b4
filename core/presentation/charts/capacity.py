"""Goodput against load: how much traffic each side can take."""

from batchlab.core import words
from batchlab.core.presentation.charts.chart import SIDE_SERIES, Chart, doubling, shares
from batchlab.core.presentation.charts.opening import to_compare
from batchlab.core.presentation.drawing import plain
from batchlab.core.presentation.messages import ChartPlot
from batchlab.core.results.capacity import LEAST_GOODPUT, Capacity


def capacity_sentence(capacity: Capacity) -> str:
    """The lower side's comes first, as it is found first."""
    known = [curve for curve in reversed(capacity.curves) if curve.verdict]
    return " ".join(f"With {curve.name.phrase}, the server {curve.verdict}." for curve in known)


def capacity_chart(capacity: Capacity) -> ChartPlot:
    scenario, rates = capacity.scenario, [p.rate_per_s for c in capacity.curves for p in c.points]
    x = doubling("Arrivals a second (log scale)", rates, words.rate)
    chart = Chart(x, shares("Goodput", words.goodput))
    for curve, series in zip(capacity.curves, SIDE_SERIES, strict=True):
        opens = {point.rate_per_s: {capacity.option: f"{point.value:g}"} for point in curve.points}
        points = ((point.rate_per_s, point.goodput) for point in curve.points)
        chart.line(curve.name.label, series, points, go=opens.__getitem__)
        if curve.rate_per_s and (best := curve.best):
            chart.ring(f"Capacity: {curve.name.label}", best.rate_per_s, best.goodput)
    chart.horizontal(LEAST_GOODPUT, f"{LEAST_GOODPUT:.0%}")
    requests = words.counted(capacity.requests, "request")
    caption = (
        "Goodput is the share of requests that get a first token within "
        f"{plain(scenario.ttft_target)} ms, and the rest at most {plain(scenario.tpot_target)} ms "
        "apart on average; a rejected one misses. A rate is sustained if goodput is at least "
        f"{LEAST_GOODPUT:.0%} and the queue does not grow. Each point is {requests}."
    )
    return {**chart.figure(" ".join([caption, *capacity.notes])), "go": to_compare(scenario)}
