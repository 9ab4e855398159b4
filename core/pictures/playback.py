"""Everything that the playhead can show, worked out beforehand so that playing needs no Python."""

from bisect import bisect_left, bisect_right

from batchlab.core import words
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.track import Track, Window

MOST_FRAMES = 500
SLOWEST_STEPS_PER_S = 8
LONGEST_PLAY_S = 20


def playback(tracks: list[Track], window: Window) -> Json:
    stops = {track: _stops(track, window) for track in tracks}
    steps = max(len(track.steps_in(window)) for track in tracks)
    return {
        "start": round(window.start, 4),
        "end": round(window.end, 4),
        "unit": tracks[0].unit,
        "seconds": min(LONGEST_PLAY_S, max(2, steps / SLOWEST_STEPS_PER_S)),
        "stops": sorted({round(at, 4) for track_stops in stops.values() for at in track_stops}),
        "frames": {t.run.policy: _frames(t, window, stops[t]) for t in tracks},
    }


def _stops(track: Track, window: Window) -> set[float]:
    """Where stepping lands: on every step's edges, or on some if the window holds too many."""
    columns = track.columns(window, MOST_FRAMES)
    edges = {edge for column in columns for edge in column[:2]}
    return {at for at in edges if window.start < at < window.end} | set(window)


def _frames(track: Track, window: Window, stops: set[float]) -> list[list[float | str]]:
    """A row for each change: where, then step, done, waiting, tokens, utilisation and latency."""
    first, end = bisect_left(track.arrivals, window.start), bisect_right(track.arrivals, window.end)
    if end - first <= MOST_FRAMES and not track.in_steps:
        stops = stops | set(track.arrivals[first:end])
    frames: list[list[float | str]] = []
    for at in sorted(stops):
        now = track.counters(at)
        frames.append(
            [
                round(at, 4),
                f"{now.steps:,}",
                f"{now.done:,}/{len(track.served):,}",
                f"{now.waiting:,}",
                f"{now.tokens:,}",
                words.percent(now.slot_utilization),
                track.span_text(now.mean_latency),
            ]
        )
    return frames
