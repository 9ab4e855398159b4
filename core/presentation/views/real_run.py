"""What a real server did, above what the simulator says of the same requests."""

from bisect import bisect_right
from collections.abc import Sequence

from batchlab.core import words
from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.options import OPTIONS, TIMING_CONSTANTS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.charts.chart import SERIES, Chart, Scale, linear, linear_times
from batchlab.core.presentation.messages import Changes, ChartPlot, Fitted, Picture, TextTable
from batchlab.core.presentation.views.real_loads import over_loads
from batchlab.core.results.fit import fit
from batchlab.core.results.measured import (
    FIGURE_NAMES,
    Errors,
    errors_of,
    measured_times,
    measured_trace,
)
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Served

MOST_BARS = 400
POINTS_IN_FLIGHT = 120

Life = tuple[int, float, float, float]  # A request, and its arrival, first and last token in ms.


def real_run(run: Served, notes: Sequence[str], limits: Limits) -> Picture:
    """A what-if starts from this very server, with what the file says or was assumed."""
    trace = measured_trace(run.scenario)
    given = {name: str(value) for name, value in run.scenario.given.items()}
    # Real arrivals already show the client's limit, and it would hold back any higher load.
    clients = str(run.scenario.concurrency) if trace.summary and run.scenario.concurrency else None
    what_if: Changes = {"measured": None, **given, "concurrency": clients}
    about: Picture = {"replayed": list(notes), "what_if": what_if}
    if not run.steps:
        return {**about, "headline": "The simulated server rejects every request.", "nothing": True}
    if trace.summary or trace.others:
        return {**about, **over_loads(run, limits)}
    arrivals, firsts, lasts = measured_times(run.scenario)
    served = sorted(set(range(len(arrivals))) - run.rejected.keys(), key=arrivals.__getitem__)

    def lives(first_ns: Sequence[int | None], last_ns: Sequence[int | None]) -> list[Life]:
        return [
            (
                r,
                arrivals[r] / NS_PER_MS,
                (first_ns[r] or 0) / NS_PER_MS,
                (last_ns[r] or 0) / NS_PER_MS,
            )
            for r in served
        ]

    real, ours, errors = (
        lives(firsts, lasts),
        lives(run.first_token_ns, run.finish_ns),
        errors_of(run),
    )
    x = linear_times("Time", (last for *_, last in real + ours))
    rows = zip(FIGURE_NAMES, errors.measured, errors.simulated, strict=True)
    return {
        **about,
        "headline": f"The simulation's largest error is {_largest(errors)}.",
        "charts": {
            "real": _bars(real, x),
            "simulated": _bars(ours, x),
            "in_flight": _in_flight(real, ours, x),
        },
        "errors": {
            "head": ["Figure", "Real", "Simulated", "Error"],
            "rows": [[name, *map(words.duration, both), errors.text(name)] for name, *both in rows],
        },
    }


def fitted(scenario: Scenario, limits: Limits) -> Fitted:
    """Each fit starts afresh, whatever an earlier one left in the link."""
    usual = {name: OPTIONS[name].default for name in TIMING_CONSTANTS}
    result = fit(scenario.replace(**usual), limits)
    constants = [f"{n}={value:g}" for n, value in result.options.items() if n in TIMING_CONSTANTS]
    told = result.prediction or (
        f"The largest error was {_largest(result.runs[0].before)}, and is now "
        f"{_largest(result.runs[0].after)}."
    )
    go = dict.fromkeys(usual) | {name: str(value) for name, value in result.options.items()}
    told = f"Fitted: {words.listed(constants)}. {told}"
    return {"go": go, "told": told, "warnings": result.warnings}


def _largest(errors: Errors) -> str:
    name = max(
        errors.relative, key=lambda each: abs(errors.relative[each]), default=FIGURE_NAMES[0]
    )
    return f"{errors.text(name)}, in {name[0].lower()}{name[1:]}"


def _bars(lives: list[Life], x: Scale) -> ChartPlot:
    shown = lives[:: -(-len(lives) // MOST_BARS)]
    chart = Chart(x, Scale("Requests", 0, len(shown), []))
    for series, name, edge in (("lower", "generating", 2), ("warm", "until its first token", 1)):
        chart.key.insert(
            0, {"name": name, "look": "line lower" if series == "lower" else "line solid"}
        )
        for row, life in enumerate(reversed(shown)):
            xs = [round(time, 1) for time in life[edge : edge + 2]]
            chart.drawing.add("lines", xs=xs, ys=[row + 0.5] * 2, series=SERIES.index(series))
    rows = []
    for row, (request, arrival, first, last) in enumerate(reversed(shown)):
        told = [words.duration(ms) for ms in (arrival, first - arrival, last - arrival)]
        tip = "Request {}\nArrives at {}; first token after {}, done after {}".format(
            request, *told
        )
        chart.drawing.spot(arrival, last, row, row + 1, tip=tip)
        rows.append([str(request), *told])
    which = (
        "each request"
        if len(shown) == len(lives)
        else f"{len(shown):,} of the {len(lives):,} requests"
    )
    table = TextTable(head=["Request", "Arrives", "TTFT", "Latency"], rows=rows[::-1])
    return {**chart.figure(f"A bar for {which}, in order of arrival."), "table": table}


def _in_flight(real: list[Life], ours: list[Life], x: Scale) -> ChartPlot:
    times = [x.high * n / POINTS_IN_FLIGHT for n in range(POINTS_IN_FLIGHT + 1)]
    arrivals, curves, peaks = [life[1] for life in real], [], []
    for lives in (real, ours):
        ends = sorted(life[3] for life in lives)
        counts = [bisect_right(arrivals, at) - bisect_right(ends, at) for at in (*times, *arrivals)]
        curves.append(list(zip(times, counts, strict=False)))
        peaks.append(max(counts))
    chart = Chart(x, linear("Requests", peaks))
    chart.line("Real", "upper", curves[0], dots=False)
    chart.line("Simulated", "lower", curves[1], dots=False)
    return chart.figure(
        f"The most in flight is {peaks[0]:,} in the real run, and {peaks[1]:,} in the simulation."
    )
