"""The strips under the slots: the queue, the step times and the KV cache."""

from math import ceil
from typing import NamedTuple

from batchlab.core.presentation.colours import Colours
from batchlab.core.presentation.drawing import Drawing
from batchlab.core.presentation.messages import BOUNDS
from batchlab.core.presentation.timeline.samples import Sample
from batchlab.core.presentation.timeline.slots import Band
from batchlab.core.presentation.timeline.track import Timeline, Track, Window
from batchlab.core.simulator.records import Stay

MOST_NAMED_WAITS = 40
MOST_ARRIVAL_MARKS = 150
QUEUE: Band = (30, 42.5)
ARRIVALS_Y = 27
LEVELS = 32  # A strip is about as many pixels high, so finer bars would only cost more.


class Wait(NamedTuple):
    start: float
    end: float
    request: int


def draw_step_times(
    drawing: Drawing, track: Timeline, samples: list[Sample], band: Band, top_ms: float
) -> None:
    for bound in BOUNDS:
        bars = [(s.left, s.right, s.ms) for s in samples if s.bound == bound]
        _draw_bars(drawing, f"{bound}_bound", bars, band, top_ms)
    y = band[0] + (band[1] - band[0]) * track.shortest_step_ms / top_ms
    drawing.add("rules", left=0, right=track.length, y=y)


def draw_memory(
    drawing: Drawing, track: Timeline, samples: list[Sample], band: Band, top_blocks: float
) -> None:
    _draw_bars(drawing, "held", [(s.left, s.right, s.held) for s in samples], band, top_blocks)
    _draw_bars(drawing, "filled", [(s.left, s.right, s.filled) for s in samples], band, top_blocks)
    if (share := track.run.scenario.kv_blocks / top_blocks) <= 1:
        drawing.add("rules", left=0, right=track.length, y=band[0] + share * (band[1] - band[0]))


def _draw_bars(
    drawing: Drawing, source: str, bars: list[tuple[float, float, float]], band: Band, most: float
) -> None:
    bottom, level = band[0], (band[1] - band[0]) / LEVELS
    drawing.bars(
        source,
        [
            (left, right, bottom, bottom + ceil(value / most * LEVELS) * level)
            for left, right, value in bars
        ],
    )


def waits_of(track: Track, stays: list[Stay]) -> list[Wait]:
    """Each spell in the queue: after arriving, and after each preemption."""
    since, waits = dict(track.arrival), []
    for stay in stays:
        waits.append(Wait(since[stay.request], track.left(stay.admitted), stay.request))
        since[stay.request] = track.right_of(stay.admitted, stay.left)
    return sorted(wait for wait in waits if wait.end > wait.start)


def stacked(waits: list[Wait]) -> list[int]:
    """For each wait, the lowest level that is free while it lasts."""
    free_from: list[float] = []
    levels = []
    for wait in waits:
        level = next((n for n, at in enumerate(free_from) if at <= wait.start), len(free_from))
        free_from[level : level + 1] = [wait.end]
        levels.append(level)
    return levels


def draw_waits(
    drawing: Drawing, waits: list[Wait], levels: int, band: Band, colours: Colours
) -> None:
    pitch = (band[1] - band[0]) / max(levels, 4)
    for wait, level in zip(waits, stacked(waits), strict=True):
        bottom = round(band[0] + level * pitch, 2)
        box = (wait.start, wait.end, bottom, round(bottom + 0.75 * pitch, 2))
        drawing.box("waits", *box, colour=colours[wait.request])
        drawing.spot(*box, request=wait.request)


def queue_lengths(track: Track, window: Window, points: int = 240) -> list[int]:
    width = (window.end - window.start) / points
    middles = (window.start + (n + 0.5) * width for n in range(points))
    return [counters.waiting for counters in track.counters(middles)]


def draw_queue_length(
    drawing: Drawing, lengths: list[int], window: Window, longest: int, band: Band
) -> None:
    width = (window.end - window.start) / len(lengths)
    edges = [round(window.start + n * width, 3) for n in range(len(lengths) + 1)]
    _draw_bars(drawing, "queue", list(zip(edges, edges[1:], lengths, strict=False)), band, longest)


def draw_arrivals(drawing: Drawing, track: Timeline, window: Window, colours: Colours) -> None:
    seen = [(at, r) for r, at in track.arrival.items() if window.start <= at <= window.end]
    if len(seen) > MOST_ARRIVAL_MARKS:
        width = (window.end - window.start) / MOST_ARRIVAL_MARKS
        seen = list({round(at / width): (at, request) for at, request in seen}.values())
    for at, request in seen:
        drawing.add("arrivals", x=at, y=ARRIVALS_Y, colour=colours[request], request=request)
