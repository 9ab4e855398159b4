"""A real server's mean times at one load or several, beside those of the simulator."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median

from batchlab.core import words
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import Limits
from batchlab.core.presentation.charts.chart import Chart, Scale, doubling, linear, times_scale
from batchlab.core.presentation.messages import ChartPlot, Picture
from batchlab.core.results.measured import (
    FIGURE_NAMES,
    Errors,
    errors_of,
    load_of,
    measured_trace,
    simulated,
)
from batchlab.core.results.replay import replay_of
from batchlab.core.scenarios.scenario import Scenario, mean_lengths
from batchlab.core.simulator.run import Served

_CHARTS = {"tpot": "Mean TPOT", "ttft": "Mean TTFT"}


def over_loads(run: Served, limits: Limits) -> Picture:
    """`run` is of the trace's own load, and the other loads are run here."""
    runs = (*replay_of(run.scenario).others, run.scenario)
    if (requests := sum(each.requests for each in runs)) > limits.requests:
        raise TooLargeError(
            f"The runs have {requests:,} requests in all, but the limit is {limits.requests:,}."
        )
    errors = [*(errors_of(simulated(each, limits)) for each in runs[:-1]), errors_of(run)]
    x, places = _loads(runs)
    order = sorted(range(len(runs)), key=lambda n: (_lengths(runs[n]), places[n]))
    points = [(places[n], runs[n], errors[n]) for n in order]
    misses = {name: _median_miss(name, errors) for name in _CHARTS.values()}
    told = [f"{miss} off in {name[5:]}" for name, miss in misses.items() if miss]
    where = f"At the median of {len(runs)} runs, the" if runs[1:] else "The"
    return {
        "headline": f"{where} simulation is {' and '.join(told)}.",
        "charts": {key: _chart(name, x, points) for key, name in _CHARTS.items()},
        "errors": {
            "head": ["Run", "TPOT", "TTFT"],
            "rows": [[load_of(r), *map(e.text, _CHARTS.values())] for _, r, e in points],
        },
        "has_loads": True,
    }


def _loads(runs: Sequence[Scenario]) -> tuple[Scale, Sequence[float]]:
    """By whichever measure of load every run has."""
    rates = [measured_trace(run).rate_per_s or 0 for run in runs]
    clients = [run.concurrency for run in runs]
    if all(rates) and (len({*clients}) == 1 or not all(clients)):
        return linear("Requests a second", rates), rates
    if all(clients):
        return doubling("Clients", clients), clients
    places = range(1, len(runs) + 1)
    return Scale("Run, in the files' order", 1, len(runs), [(n, str(n)) for n in places]), places


def _lengths(run: Scenario) -> tuple[int, ...]:
    """Only runs whose requests are about as long lie on one curve."""
    return tuple(round(1.4 * mean).bit_length() for mean in mean_lengths(run))


def _median_miss(name: str, errors: Sequence[Errors]) -> str:
    sizes = [abs(each.relative[name]) for each in errors if name in each.relative]
    return words.percent(median(sizes)) if sizes else ""


def _chart(name: str, x: Scale, points: Sequence[tuple[float, Scenario, Errors]]) -> ChartPlot:
    at = FIGURE_NAMES.index(name)
    chart = Chart(x, times_scale(name, (side[at] for *_, errors in points for side in errors)))
    curves = [list(curve) for _, curve in groupby(points, lambda point: _lengths(point[1]))]
    for curve in curves:
        for side, (label, series) in enumerate((("Real", "upper"), ("Simulated", "lower"))):
            known = [(place, run, ms) for place, run, errors in curve if (ms := errors[side][at])]
            chart.line(label, series, [(place, ms) for place, _, ms in known], dots=False)
            for place, run, ms in known:
                chart.dot(place, ms, series, f"{label}: {words.duration(ms)}\n{load_of(run)}")
    del chart.key[2:]
    rows = [[load_of(run), *(words.duration(s[at]) for s in errors)] for _, run, errors in points]
    caption = "A line joins runs whose requests are about as long." if curves[1:] else ""
    return {**chart.figure(caption), "table": {"head": ["Run", "Real", "Simulated"], "rows": rows}}
