"""The strips under the slots: the queue, the step times and the KV cache."""

from typing import NamedTuple

from batchlab.core import words
from batchlab.core.pictures.drawing import Drawing, colour_of
from batchlab.core.pictures.slots import Band
from batchlab.core.pictures.track import Column, Track, Window
from batchlab.core.simulator.replay import replay
from batchlab.core.simulator.run import Stay
from batchlab.core.simulator.timing import Load
from batchlab.core.traffic import NS_PER_MS

MOST_NAMED_WAITS = 40
MOST_ARRIVAL_MARKS = 150
_SEATS_REPLAYED = 8000  # Bounds the work of the strips, whatever the number of slots.


class Sample(NamedTuple):
    """A column of the strips, by its slowest step, so that no spike is lost."""

    column: Column
    step: int
    ms: float
    tokens: int
    compute_bound: bool
    held: int
    filled: float


class Wait(NamedTuple):
    start: float
    end: float
    request: int


def samples_of(track: Track, window: Window) -> list[Sample]:
    run = track.run
    most = min(300, max(120, _SEATS_REPLAYED // min(run.scenario.slots, len(run.traffic))))
    columns = track.columns(window, most)
    samples = []
    for column, step in zip(
        columns, replay(run, [_slowest(track, c) for c in columns]), strict=True
    ):
        load, ms = step.load, (step.end_ns - step.start_ns) / NS_PER_MS
        filled = sum(seat.cached + seat.new for seat in step.seats) / run.scenario.block_size
        bound = run.timing.is_compute_bound(load)
        samples.append(Sample(column, step.index, ms, load.tokens, bound, step.blocks, filled))
    return samples


def weights_ms(track: Track) -> float:
    """The time of a step that only reads the weights: no step is shorter."""
    return track.run.timing.step_ns(Load(0, 0, 0, 0)) / NS_PER_MS


def draw_step_times(
    drawing: Drawing, track: Track, samples: list[Sample], band: Band, top_ms: float
) -> None:
    scale = (band[1] - band[0]) / top_ms
    for sample in samples:
        source = "compute_bound" if sample.compute_bound else "memory_bound"
        drawing.extend_box(source, *sample.column[:2], band[0], band[0] + sample.ms * scale)
    drawing.add("rules", left=0, right=track.length, y=band[0] + weights_ms(track) * scale)


def draw_memory(
    drawing: Drawing, track: Track, samples: list[Sample], band: Band, top_blocks: float
) -> None:
    scale = (band[1] - band[0]) / top_blocks
    for sample in samples:
        drawing.extend_box("held", *sample.column[:2], band[0], band[0] + sample.held * scale)
        drawing.extend_box("filled", *sample.column[:2], band[0], band[0] + sample.filled * scale)
    pool = track.run.scenario.kv_blocks
    if pool <= top_blocks:
        drawing.add("rules", left=0, right=track.length, y=band[0] + pool * scale)


def step_tip(sample: Sample) -> str:
    bound = "compute-bound" if sample.compute_bound else "memory-bound"
    return (
        f"Step {sample.step:,}\n{words.counted(sample.tokens, 'token')} in "
        f"{words.duration(sample.ms)}, {bound}\n"
        f"{words.counted(sample.held, 'KV block')} held, {words.number(sample.filled)} filled"
    )


def waits_of(track: Track, stays: list[Stay]) -> list[Wait]:
    """Each spell in the queue: after arriving, and after each preemption."""
    since, waits = dict(track.arrival), []
    for stay in stays:
        waits.append(Wait(since[stay.request], track.left(stay.admitted), stay.request))
        since[stay.request] = track.right(stay.left - 1)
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


def draw_waits(drawing: Drawing, waits: list[Wait], band: Band, levels: int) -> None:
    pitch = (band[1] - band[0]) / max(levels, 4)
    for wait, level in zip(waits, stacked(waits), strict=True):
        box = (wait.start, wait.end, band[0] + level * pitch, band[0] + (level + 0.72) * pitch)
        drawing.box("waits", *box, colour=colour_of(wait.request))
        drawing.spot(*box, request=wait.request)


def queue_lengths(track: Track, window: Window, points: int = 240) -> list[int]:
    width = (window.end - window.start) / points
    return [track.counters(window.start + (n + 0.5) * width).waiting for n in range(points)]


def draw_queue_length(
    drawing: Drawing, lengths: list[int], window: Window, band: Band, longest: int
) -> None:
    width = (window.end - window.start) / len(lengths)
    for n, length in enumerate(lengths):
        if length:
            left, top = window.start + n * width, band[0] + (band[1] - band[0]) * length / longest
            drawing.extend_box("queue", left, left + width, band[0], top)


def draw_arrivals(drawing: Drawing, track: Track, window: Window, y: float) -> None:
    seen = [(at, r) for r, at in track.arrival.items() if window.start <= at <= window.end]
    if len(seen) > MOST_ARRIVAL_MARKS:
        width = (window.end - window.start) / MOST_ARRIVAL_MARKS
        seen = list({round(at / width): (at, request) for at, request in seen}.values())
    for at, request in seen:
        drawing.add("arrivals", x=at, y=y, colour=colour_of(request))


def _slowest(track: Track, column: Column) -> int:
    if column.first == column.last:
        return column.first
    run = track.run
    indices = range(run.stretch_index(column.first), run.stretch_index(column.last) + 1)
    stretch = run.stretches[max(indices, key=run.stretches.column("slowest_ns").__getitem__)]
    return min(column.last, stretch.step + stretch.steps - 1)
