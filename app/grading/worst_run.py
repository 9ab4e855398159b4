"""One run as a still picture for a feedback page: the reference above the student's scheduler."""

from collections import defaultdict
from typing import Any

from batchlab.app import resources
from batchlab.core import words
from batchlab.core.presentation.drawing import colour_of, time_ticks
from batchlab.core.presentation.timeline.strips import stacked, waits_of
from batchlab.core.presentation.timeline.track import Track
from batchlab.core.results.comparison import Comparison

# In the picture's own units. The template leaves room around these for the labels.
_WIDTH, _SLOTS_HEIGHT, _QUEUE_HEIGHT, _TALLEST_ROW = 800, 120, 28, 18

Box = tuple[float, float, float, float]  # Its left, right, top and height.


def picture_of(comparison: Comparison, worst_request: int | None) -> str:
    """An SVG in the colours of the page that holds it. It has no text of the student's, no seed."""
    tracks = [Track(side, "ms") for side in comparison.sides]
    length = max(track.length for track in tracks)
    slots = 1 + max(max(track.run.stays.column("slot")) for track in tracks)
    waits = [waits_of(track, track.run.stays_between(0, track.run.steps)) for track in tracks]
    levels = 1 + max(max(stacked(each), default=0) for each in waits)
    scale, pitch = _WIDTH / length, min(_SLOTS_HEIGHT / slots, _TALLEST_ROW)
    picture = resources.templates().get_template("worst_run.svg")
    return picture.render(
        width=_WIDTH,
        slots_height=round(slots * pitch),
        queue_height=_QUEUE_HEIGHT,
        lanes=[_lane(t, worst_request, scale, pitch, slots, levels) for t in tracks],
        ticks=[(round(at * scale, 1), text) for at, text in time_ticks(0, length, "ms", 7)],
        worst=None if worst_request is None else comparison.traffic.name(worst_request),
    )


def _lane(
    track: Track, worst: int | None, scale: float, pitch: float, slots: int, levels: int
) -> dict[str, Any]:
    stays = track.run.stays_between(0, track.run.steps)
    layers: dict[tuple[str, int], list[Box]] = defaultdict(list)
    outlined: list[Box] = []
    crosses = []
    for stay in stays:
        row = (stay.slot * pitch, 0.86 * pitch)
        end = scale * track.right_of(stay.admitted, stay.left)
        whole = (scale * track.left(stay.admitted), end, *row)
        layers["stalled", colour_of(stay.request)].append(whole)
        for state, first, after in track.run.phases(stay):
            if state != "stalled":
                box = (scale * track.left(first), scale * track.right(after - 1), *row)
                layers[state, colour_of(stay.request)].append(box)
        if stay.preempted:
            crosses.append(f"M{end - 3:.1f} {row[0] + row[1] / 2 - 3:.1f}l6 6m0-6l-6 6")
        if stay.request == worst:
            outlined.append(whole)
    waits, level_pitch = waits_of(track, stays), _QUEUE_HEIGHT / max(levels, 5)
    for wait, level in zip(waits, stacked(waits), strict=True):
        top = slots * pitch + 4 + _QUEUE_HEIGHT - (level + 1) * level_pitch
        box = (scale * wait.start, scale * wait.end, top, 0.75 * level_pitch)
        layers["waiting", colour_of(wait.request)].append(box)
        if wait.request == worst:
            outlined.append(box)
    in_order = sorted(layers.items(), key=lambda layer: layer[0][0] != "stalled")
    return {
        "end": round(scale * track.length, 1),
        "duration": words.duration(track.length),
        "layers": [(state, colour, _path(boxes)) for (state, colour), boxes in in_order],
        "crosses": "".join(crosses),
        "outline": _path(outlined),
        "worst": None if worst is None else _story(track, worst, scale),
    }


def _story(track: Track, request: int, scale: float) -> dict[str, Any]:
    arrival, first_token = track.arrival[request], track.run.first_token_ns[request] or 0
    return {
        "arrives": round(scale * arrival, 1),
        "ttft": words.duration(track.place(first_token) - arrival),
        "latency": words.duration(track.finish[request] - arrival),
    }


def _path(boxes: list[Box]) -> str:
    """Boxes that are too close to tell apart merge, so that a run of many steps stays small."""
    merged: list[Box] = []
    for left, right, *row in boxes:
        if merged and [*merged[-1][2:]] == row and 0 <= left - merged[-1][1] < 0.5:
            left = merged.pop()[0]
        merged.append((left, right, row[0], row[1]))
    return "".join(
        f"M{left:.1f} {top:.1f}H{max(right, left + 0.2):.1f}v{height:.1f}H{left:.1f}z"
        for left, right, top, height in merged
    )
