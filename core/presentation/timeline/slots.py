"""The upper part of a timeline: a row a slot, or where rows would not fit, a stacked count."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.presentation.drawing import Drawing
from batchlab.core.presentation.messages import Changes, Meaning
from batchlab.core.presentation.timeline.track import Column, Track, Window
from batchlab.core.simulator.records import Phase, Stay

MOST_ROWS = 32
FEW_ROWS = 8
FOLDED_HEIGHT = 8
MOST_BARS = 1500
LEAST_NAMED_HEIGHT = 3
MOST_STEP_LINES = 260

Band = tuple[float, float]  # The bottom and top of a part of the timeline, out of 100.
Ticks = list[tuple[float, str]]
Stays = dict[Stay, list[Phase]]  # In order of admission.

SLOTS: Band = (44, 100)


class Rows(NamedTuple):
    """How the slots' band is divided. Both lanes divide it alike, even if one has fewer slots."""

    own_rows: int  # How many slots have a row of their own.
    is_folded: bool  # Whether the slots beyond those, which are idle throughout, share a last row.

    @classmethod
    def of(cls, slots: int, used: int) -> "Rows":
        is_folded = slots > FEW_ROWS and slots - used > 2
        return cls(used if is_folded else slots, is_folded)

    @property
    def floor(self) -> float:
        return SLOTS[0] + FOLDED_HEIGHT * self.is_folded

    def bands(self, track: Track) -> list[Band]:
        pitch = (SLOTS[1] - self.floor) / self.own_rows
        half = min(pitch * 0.44, 14)
        slots = range(min(track.run.scenario.slots, self.own_rows))
        middles = [SLOTS[1] - (slot + 0.5) * pitch for slot in slots]
        return [(round(middle - half, 2), round(middle + half, 2)) for middle in middles]


def middle_of(band: Band) -> float:
    return round(sum(band) / 2, 2)


def draw_rows(
    drawing: Drawing,
    track: Track,
    stays: Stays,
    window: Window,
    rows: list[Band],
    colours: Sequence[int],
) -> None:
    for row in rows:
        drawing.box("idle", 0, track.length, *row)
    for stay, phases in stays.items():
        _draw_stay(drawing, track, stay, phases, window, rows[stay.slot], colours[stay.request])


def name_prefills(
    drawing: Drawing, track: Track, stays: Stays, window: Window, rows: list[Band]
) -> None:
    """On a prefill replica a bar has no lighter part, on which a name would usually be."""
    for stay in stays:
        left, row = max(window.start, track.left(stay.admitted)), rows[stay.slot]
        room = round(min(window.end, track.right_of(stay.admitted, stay.left)) - left, 2)
        text, height = track.run.traffic.name(stay.request), round(row[1] - row[0])
        drawing.add("prefill_names", x=left, y=middle_of(row), text=text, room=room, height=height)


def step_edges(track: Track, window: Window) -> list[float]:
    steps = track.steps_in(window)
    return [track.right(step) for step in steps] if len(steps) <= MOST_STEP_LINES else []


def name_rows(drawing: Drawing, track: Track, window: Window, shared: Rows) -> Ticks:
    """Where a side has one replica, the axis names its slots."""
    rows, slots = shared.bands(track), track.run.scenario.slots
    count = len(rows)
    if edges := step_edges(track, window):
        drawing.set("step_lines", x=edges)
    every = next(n for n in (1, 2, 4, 8) if shared.own_rows <= (6 - shared.is_folded) * n)
    ticks = [(middle_of(rows[slot]), f"slot {slot}") for slot in range(0, count, every)]
    if slots == count:
        return ticks
    drawing.box("idle", 0, track.length, SLOTS[0], shared.floor - 0.5)
    rest = f"slots {count} to {slots - 1} are" if slots - count > 1 else f"slot {count} is"
    y, text = (SLOTS[0] + shared.floor) / 2, f"{rest} idle throughout"
    drawing.add("notes", x=(window.start + min(window.end, track.length)) / 2, y=y, text=text)
    return ticks


def draw_counts(
    drawing: Drawing, track: Track, columns: list[Column], band: Band, slots: int
) -> None:
    """So many slots fill the band."""
    unit = (band[1] - band[0]) / slots
    drawing.box("idle", 0, track.length, *band)
    stacks = []
    for column in columns:
        step = (column.first + column.last) // 2
        if track.is_in_a_fleet:  # A replica is often idle for most of a column.
            step = track.steps_ended_by(middle := (column.left + column.right) / 2)
            if track.left(step) > middle:
                continue
        stretch = track.stretch_of(step)
        counts = (0, stretch.decodes, stretch.prefills, stretch.stalled, stretch.padding)
        stacks.append((column, [round(band[0] + n * unit, 2) for n in accumulate(counts)]))
    for layer, state in enumerate(("generating", "prefill", "stalled", "padding")):
        bars = ((c.left, c.right, levels[layer], levels[layer + 1]) for c, levels in stacks)
        drawing.bars(f"count_{state}", bars)


def name_counts(band: Band, slots: int) -> Ticks:
    at_top = (max(band[0] + 3, band[1] - 4), words.counted(slots, "slot"))
    return [(band[0] + 3, "0"), at_top] if band[1] - band[0] > 18 else [at_top]


def _draw_stay(
    drawing: Drawing,
    track: Track,
    stay: Stay,
    phases: list[Phase],
    window: Window,
    row: Band,
    colour: int,
) -> None:
    name, (bottom, top) = track.run.traffic.name(stay.request), row
    middle, height = middle_of(row), round(top - bottom)
    left, right = track.left(stay.admitted), track.right_of(stay.admitted, stay.left)
    name_at = left
    for state, first, end in phases:
        box = (track.left(first), track.right(end - 1), bottom, top)
        if state == "padding":
            drawing.box(state, *box)
        else:
            drawing.box(state, *box, colour=colour)
        if state == "prefill":
            name_at = box[1]
            if stay.recomputes:
                drawing.box("recompute", *box)
    meaning = Meaning(request=stay.request)
    if stay.preempted:
        drawing.add("preemptions", x=right, y=middle)
        # The cross stands between two steps, and all of it belongs to the one that evicts.
        tip = f"Step {stay.left:,}\n{name} is preempted"
        go: Changes = {"view": "inspect", "policy": track.side.key, "step": str(stay.left)}
        if track.is_in_a_fleet:
            go = {**go, "replica": str(track.run.index)}
        drawing.spot(right, right, middle, middle, tip=tip, go=go)
    elif not track.run.goes_on(stay.request):
        meaning["answer_end"] = right
    drawing.spot(left, track.right_of(stay.admitted, stay.released), bottom, top, **meaning)
    if height >= LEAST_NAMED_HEIGHT:
        seen_from, seen_to = max(name_at, window.start), min(right, window.end)
        room = round(seen_to - seen_from, 2)
        drawing.add("names", x=seen_from, y=middle, text=name, room=room, height=height)
