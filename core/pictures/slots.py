"""The upper part of a timeline: a row a slot, or where rows would not fit, a stacked count."""

from batchlab.core import words
from batchlab.core.pictures.drawing import Drawing, colour_of
from batchlab.core.pictures.track import Track, Window
from batchlab.core.simulator.run import Run, Stay

MOST_ROWS = 32
MOST_BARS = 1500
MOST_LABELLED_ROWS = 20
MOST_STEP_LINES = 260

Band = tuple[float, float]  # The bottom and top of a part of the timeline, out of 100.
Ticks = list[tuple[float, str]]


def draw_rows(
    drawing: Drawing, track: Track, stays: list[Stay], window: Window, band: Band
) -> Ticks:
    slots = track.run.scenario.slots
    pitch = (band[1] - band[0]) / slots
    height = min(pitch * 0.88, 24)
    middles = [band[1] - (slot + 0.5) * pitch for slot in range(slots)]
    for middle in middles:
        drawing.box("idle", 0, track.length, middle - height / 2, middle + height / 2)
    for stay in stays:
        _draw_stay(drawing, track, stay, window, middles[stay.slot], height)
    steps = track.steps_in(window)
    if len(steps) <= MOST_STEP_LINES:
        room = (window.end - window.start if not track.in_steps else len(steps)) / (len(steps) or 1)
        for step in steps:
            at = track.right(step)
            drawing.add("step_lines", x=at, bottom=band[0], top=band[1], room=room, px=4.5)
    every = next(n for n in (1, 2, 4, 8) if slots <= 6 * n)
    return [(middles[slot], f"slot {slot}") for slot in range(0, slots, every)]


def draw_counts(drawing: Drawing, track: Track, window: Window, band: Band) -> Ticks:
    slots = track.run.scenario.slots
    unit = (band[1] - band[0]) / slots
    drawing.box("idle", 0, track.length, *band)
    for column in track.columns(window, 300):
        stretch, level = track.stretch_of((column.first + column.last) // 2), band[0]
        for source, count in (
            ("count_generating", stretch.decodes),
            ("count_prefill", stretch.prefills),
            ("count_stalled", stretch.stalled),
            ("count_padding", stretch.padding),
        ):
            if count:
                drawing.extend_box(source, column.left, column.right, level, level + count * unit)
                level += count * unit
    return [(band[0] + 3, "0"), (band[1] - 4, words.counted(slots, "slot"))]


def recomputes(run: Run, stay: Stay) -> bool:
    """Whether the request has held a slot before, and so was preempted."""
    return (run.start_ns[stay.request] or 0) < run.span_ns(stay.admitted)[0]


def _draw_stay(
    drawing: Drawing, track: Track, stay: Stay, window: Window, middle: float, height: float
) -> None:
    run, colour = track.run, colour_of(stay.request)
    bottom, top = middle - height / 2, middle + height / 2

    def span(first: int, end: int) -> tuple[float, float]:
        return track.left(first), track.right(end - 1)

    if stay.prefill_from > stay.admitted:
        drawing.box("stalled", *span(stay.admitted, stay.prefill_from), bottom, top, colour=colour)
    left, right = span(stay.prefill_from, stay.left)
    drawing.box("bars", left, right, bottom, top, colour=colour)
    prefill = span(stay.prefill_from, stay.decode_from)
    drawing.box("prefill", *prefill, bottom, top)
    if recomputes(run, stay):
        drawing.box("recompute", *prefill, bottom, top)
    for first, end in _decode_stalls(track, stay):
        drawing.box("blank", *span(first, end), bottom, top)
        drawing.box("stalled", *span(first, end), bottom, top, colour=colour)
    if stay.released > stay.left:
        drawing.box("padding", *span(stay.left, stay.released), bottom, top)
    if stay.preempted:
        drawing.add("preemptions", x=right, y=middle)
    drawing.spot(*span(stay.admitted, stay.released), bottom, top, request=stay.request)
    if run.scenario.slots <= MOST_LABELLED_ROWS:
        name = words.request_name(stay.request, len(run.traffic))
        seen_from, seen_to = max(prefill[1], window.start), min(right, window.end)
        drawing.add(
            "names", x=(seen_from + seen_to) / 2, y=middle, text=name,
            room=seen_to - seen_from, px=3 + 7 * len(name), height=height,
        )  # fmt: skip


def _decode_stalls(track: Track, stay: Stay) -> list[tuple[int, int]]:
    """Where prefill goes first, the spans of steps in which this request's decoding paused."""
    run = track.run
    if stay.left == stay.decode_from:
        return []
    last = track.stretch_of(stay.left - 1)
    if last.decodes and last.tick + last.steps - stay.tick == stay.left - stay.decode_from:
        return []
    firsts, decodes = run.stretches.column("step"), run.stretches.column("decodes")
    stalls: list[tuple[int, int]] = []
    for index in range(run.stretch_index(stay.decode_from), run.stretch_index(stay.left - 1) + 1):
        if not decodes[index]:
            step = firsts[index]
            first = stalls.pop()[0] if stalls and stalls[-1][1] == step else step
            stalls.append((first, step + 1))
    return stalls
