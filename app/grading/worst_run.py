"""One run as a still picture for a feedback page: the reference above the student's."""

from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any

from batchlab.app import resources
from batchlab.core import words
from batchlab.core.presentation.drawing import colour_of, time_ticks
from batchlab.core.presentation.timeline.strips import Wait, stacked, waits_of
from batchlab.core.presentation.timeline.track import FleetTrack, Timeline, Track
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.sides import Side
from batchlab.core.simulator.records import Stay
from batchlab.core.simulator.run import Fleet

# In the picture's own units. The template leaves room around these for the labels.
_WIDTH, _SLOTS_HEIGHT, _QUEUE_HEIGHT, _TALLEST_ROW = 800, 120, 28, 18

Box = tuple[float, float, float, float]  # Its left, right, top and height.


def picture_of(comparison: Comparison, worst_request: int | None) -> str:
    """An SVG in the colours of the page that holds it. It has no text of the student's, no seed."""
    tracks = [_track(side) for side in comparison.sides]
    length = max(track.length for track in tracks)
    # A replica's band has the slots that either side used there, and an empty row sets it apart.
    bands = zip(*(track.replicas for track in tracks), strict=True)
    rows = (2 + max(max(t.run.stays.column("slot"), default=0) for t in band) for band in bands)
    *tops, below = accumulate(rows, initial=0)
    slots, levels = below - 1, 1 + max(max(stacked(_waits(t)), default=0) for t in tracks)
    scale, pitch = _WIDTH / length, min(_SLOTS_HEIGHT / slots, _TALLEST_ROW)
    picture = resources.templates().get_template("worst_run.svg")
    return picture.render(
        width=_WIDTH,
        slots_height=round(slots * pitch),
        bands=[
            (round(top * pitch, 1), round((end - 1) * pitch, 1))
            for top, end in pairwise([*tops, below])
        ],
        queue_height=_QUEUE_HEIGHT,
        lanes=[_lane(t, worst_request, scale, pitch, tops, slots, levels) for t in tracks],
        ticks=[(round(at * scale, 1), text) for at, text in time_ticks(0, length, "ms", 7)],
        worst=None if worst_request is None else comparison.traffic.name(worst_request),
    )


def _track(side: Side) -> Timeline:
    return FleetTrack(side, side.run) if isinstance(side.run, Fleet) else Track(side, "ms")


def _stays(track: Track) -> list[Stay]:
    return track.run.stays_between(0, track.run.steps)


def _waits(side: Timeline) -> list[Wait]:
    return sorted(wait for track in side.replicas for wait in waits_of(track, _stays(track)))


def _lane(
    side: Timeline,
    worst: int | None,
    scale: float,
    pitch: float,
    tops: list[int],
    slots: int,
    levels: int,
) -> dict[str, Any]:
    layers: dict[tuple[str, int], list[Box]] = defaultdict(list)
    outlined: list[Box] = []
    crosses = []
    seated = [(track, stay) for track in side.replicas for stay in _stays(track)]
    for track, stay in seated:
        row = ((tops[track.run.index] + stay.slot) * pitch, 0.86 * pitch)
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
    waits, level_pitch = _waits(side), _QUEUE_HEIGHT / max(levels, 5)
    for wait, level in zip(waits, stacked(waits), strict=True):
        top = slots * pitch + 4 + _QUEUE_HEIGHT - (level + 1) * level_pitch
        box = (scale * wait.start, scale * wait.end, top, 0.75 * level_pitch)
        layers["waiting", colour_of(wait.request)].append(box)
        if wait.request == worst:
            outlined.append(box)
    in_order = sorted(layers.items(), key=lambda layer: layer[0][0] != "stalled")
    return {
        "end": round(scale * side.length, 1),
        "duration": words.duration(side.length),
        "layers": [(state, colour, _path(boxes)) for (state, colour), boxes in in_order],
        "crosses": "".join(crosses),
        "outline": _path(outlined),
        "worst": None if worst is None else _story(side, worst, scale),
    }


def _story(track: Timeline, request: int, scale: float) -> dict[str, Any]:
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
