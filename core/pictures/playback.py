"""Everything that the playhead can show, worked out beforehand so that playing needs no Python."""

from bisect import bisect_left, bisect_right
from functools import cache

from batchlab.core import words
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.lanes import Lanes
from batchlab.core.pictures.track import Column, Track, Window

MOST_ARRIVAL_FRAMES = 300
SLOWEST_STEPS_PER_S = 8
LONGEST_PLAY_S = 20


def playback(lanes: Lanes) -> Json:
    window, tracks = lanes.window, list(lanes.columns)
    stops = {track: _stops(columns, window) for track, columns in lanes.columns.items()}
    steps = max(len(track.steps_in(window)) for track in tracks)
    return {
        "start": window.start,
        "end": window.end,
        "unit": tracks[0].unit,
        "seconds": min(LONGEST_PLAY_S, max(2, steps / SLOWEST_STEPS_PER_S)),
        "stops": sorted(set().union(*stops.values())),
        "frames": {t.run.policy: _frames(t, window, stops[t]) for t in tracks},
    }


def _stops(columns: list[Column], window: Window) -> set[float]:
    """Where stepping lands: on every step's edges, or on some if the window holds too many."""
    edges = {column.left for column in columns} | {column.right for column in columns}
    return {at for at in edges if window.start < at < window.end} | set(window)


def _frames(track: Track, window: Window, stops: set[float]) -> list[tuple[float | str, ...]]:
    """A row for each change: where, then step, done, waiting, tokens, utilisation and latency."""
    first, end = bisect_left(track.arrivals, window.start), bisect_right(track.arrivals, window.end)
    if end - first <= MOST_ARRIVAL_FRAMES and not track.in_steps:
        stops = stops | set(track.arrivals[first:end])
    places, total = sorted(stops), f"{len(track.served):,}"
    latency_text = cache(track.span_text)
    return [
        (
            at,
            steps,
            f"{done:,}/{total}",
            waiting,
            tokens,
            words.percent(busy),
            latency_text(latency),
        )
        for at, (steps, done, waiting, tokens, busy, latency) in zip(
            places, track.counters(places), strict=True
        )
    ]
