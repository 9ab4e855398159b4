"""What keeps a long run readable: a window, an overview to move it along, and distributions."""

import math

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.charts.chart import SIDE_SERIES, Chart, Scale, times_scale
from batchlab.core.presentation.drawing import time_ticks
from batchlab.core.presentation.messages import Changes, Charts, OverviewPlot
from batchlab.core.presentation.settings import SETTINGS, Settings
from batchlab.core.presentation.timeline.track import Timeline, Window
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.metrics import distributions

# In lengths of the average request: a run up to the first opens whole, a longer on the second.
WHOLE_UP_TO, WINDOW_LENGTH = 120, 20
FEW_REQUESTS, FEW_STEPS = 40, 400
OVERVIEW_POINTS = 200
OVERVIEW_TICKS = 4  # Bokeh moves the outer labels inwards, so on a phone more would collide.

_PERCENTS = (0, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 100)
_DISTRIBUTIONS = {
    "latency_ms": ("Latency", "requests", "are done within"),
    "ttft_ms": ("TTFT", "requests", "get their first token within"),
    "itl_ms": ("Gap between tokens", "gaps", "last at most"),
}


def whole_length(tracks: list[Timeline]) -> float:
    return max(tracks[0].step_length, *(track.length for track in tracks))


def choose_window(tracks: list[Timeline], settings: Settings) -> Window:
    whole, track = whole_length(tracks), tracks[-1]
    start = track.gaps.place(settings.start or 0)
    if settings.end is not None and (end := track.gaps.place(settings.end)) > start:
        length = max(end - start, 4 * track.step_length)
    else:
        to_finish = track.mean_since_arrival(track.run.finish_ns) or whole
        in_slot = to_finish - (track.mean_since_arrival(track.run.start_ns) or 0)
        length = whole if whole <= WHOLE_UP_TO * in_slot else WINDOW_LENGTH * in_slot
    if length >= whole - 1e-3:
        return Window(0, whole)
    start = min(start, whole - length)
    return Window(start, start + length)


def needs_overview(tracks: list[Timeline], window: Window) -> bool:
    whole = whole_length(tracks)
    is_cut = bool(tracks[0].gaps.places)  # Then only the overview shows the true spacing.
    return is_cut or window != (0, whole) or whole > FEW_STEPS * tracks[0].step_length


def overview(tracks: list[Timeline], shown: Window, is_moved: bool) -> OverviewPlot:
    """In true time, as a link's `start` and `end` are, even where the timelines cut gaps short."""
    gaps, unit = tracks[0].gaps, tracks[0].unit
    whole, window = gaps.time_ms(whole_length(tracks)), Window(*map(gaps.time_ms, shown))
    most = max([1, *(track.most_unfinished for track in tracks)])
    chart = Chart(
        Scale("", 0, whole, time_ticks(0, whole, unit, OVERVIEW_TICKS)), Scale("", 0, most, [])
    )
    for track, series in zip(tracks, SIDE_SERIES, strict=True):
        chart.line(series, series, _unfinished(track, whole), dots=False)
    drawn = chart.drawing.figure({**chart.x.axis(), "range": (0, whole)}, chart.y.axis())
    start, end = map(
        tracks[0].span_text if tracks[0].in_steps else words.in_unit_of(window.end), window
    )
    return {
        **drawn,
        "whole": whole,
        "window": window,
        "whole_run": _whole_run(tracks),
        "on_the_other_axis": _on_the_other_axis(tracks, shown) if is_moved else {},
        "caption": f"Whole run: unfinished requests, up to {most:,}",
        "showing": f"{start} to {end}",
    }


def _unfinished(track: Timeline, whole: float) -> list[tuple[float, int]]:
    """The most in each stretch of the overview, so that no short burst falls between two points."""
    width, gaps = whole / OVERVIEW_POINTS, track.gaps
    most = [track.unfinished(gaps.place(n * width)) for n in range(OVERVIEW_POINTS + 1)]
    for arrival in track.arrivals if gaps.places else ():
        nearest = round(gaps.time_ms(arrival) / width)
        most[nearest] = max(most[nearest], track.unfinished(arrival))
    return [(n * width, count) for n, count in enumerate(most)]


def _whole_run(tracks: list[Timeline]) -> Changes:
    """The changes that show all of it."""
    whole = whole_length(tracks)
    opens_whole = choose_window(tracks, Settings()) == (0, whole)
    end = str(math.ceil(tracks[0].gaps.time_ms(whole)))
    return {"start": None, "end": None if opens_whole else end}


def _on_the_other_axis(tracks: list[Timeline], window: Window) -> Changes:
    """The same steps of the lower side, or of the upper where the lower has finished."""
    if any(each.replicas[1:] for each in tracks):  # Then there is no other axis.
        return {}
    lasting = (each for each in reversed(tracks) if each.length >= window.end - 1e-3)
    track = next((each.replicas[0] for each in lasting), None)
    if not track or window == (0, whole_length(tracks)):
        return {"start": None, "end": str(SETTINGS["end"].high)}
    steps = track.steps_in(window)
    start: float = steps.start
    end: float = steps.stop
    if track.in_steps:
        start = track.run.begins_ns(steps.start) / NS_PER_MS
        end = track.run.ends_ns[steps.stop - 1] / NS_PER_MS
    return {"start": str(math.floor(start)), "end": str(max(math.ceil(end), math.floor(start) + 1))}


def distribution_charts(comparison: Comparison) -> Charts:
    sides, samples = comparison.sides, [dict(distributions(side.run)) for side in comparison.sides]
    charts: Charts = {}
    for key, (label, things, verb) in _DISTRIBUTIONS.items():
        if not all(of_side[key].count for of_side in samples):
            charts[key] = {"empty": f"One side or both have no {things}."}
            continue
        times = (of_side[key].percentiles_ms(_PERCENTS) for of_side in samples)
        curves = [dict(zip(_PERCENTS, each, strict=True)) for each in times]
        ticks = [(0, "least"), (25, "P25"), (50, "P50"), (75, "P75"), (100, "most")]
        chart = Chart(
            Scale("Percentile", 0, 100, ticks),
            times_scale(label, (ms for curve in curves for ms in curve.values())),
        )
        for side, series, curve in zip(sides, SIDE_SERIES, curves, strict=True):
            chart.line(side.label, series, curve.items())
        upper, lower = ({p: words.duration(curve[p]) for p in (50, 99)} for curve in curves)
        charts[key] = chart.figure(
            f"Half of the {things} {verb} {lower[50]} with {sides[1].phrase} and {upper[50]} with "
            f"{sides[0].phrase}; at P99 it is {lower[99]} against {upper[99]}."
        )
    return charts
