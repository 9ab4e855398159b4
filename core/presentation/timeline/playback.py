"""Everything that the playhead can show, worked out beforehand so that playing needs no Python."""

from bisect import bisect_left, bisect_right
from functools import cache
from itertools import chain

from batchlab.core import words
from batchlab.core.presentation.messages import SIDE_NAMES, Frames, Playback
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.strips import QUEUE, Wait
from batchlab.core.presentation.timeline.track import Timeline, Window

MOST_ARRIVAL_FRAMES = 300
MOST_STOPS = 602  # Of one side. Only a fleet can have more.
MOST_CUTS = 300  # With more in a window, each is under a pixel wide.
STEPS_PER_S = 4  # Slow enough to read the words.
SHORTEST_PLAY_S, LONGEST_PLAY_S = 8, 24


def playback(lanes: Lanes, has_cast: bool = False) -> Playback:
    """With no cast to show it, the queue is told in letters."""
    window, tracks = lanes.window, lanes.tracks
    edges = {track: _edges(lanes, track) for track in tracks}
    stops = {
        track: {
            *(each if len(each) <= MOST_STOPS else each[:: 2 * len(each) // MOST_STOPS]),
            *window,
        }
        for track, each in edges.items()
    }
    steps = max(len(replica.steps_in(window)) for replica in lanes.columns)
    gaps = tracks[0].gaps
    cuts = gaps.between(*window)
    cuts = cuts[:: 1 + len(cuts) // MOST_CUTS]
    return {
        "start": window.start,
        "end": window.end,
        "queue": QUEUE,
        "unit": tracks[0].unit,
        "seconds": min(LONGEST_PLAY_S, max(SHORTEST_PLAY_S, steps / STEPS_PER_S)),
        "clock": [(at, gaps.time_ms(at)) for at in sorted({*window, *chain(*cuts)})],
        "every_step": all(c.first == c.last for each in lanes.columns.values() for c in each)
        and max(map(len, edges.values())) <= MOST_STOPS,
        "stops": sorted(set().union(*stops.values())),
        "frames": {
            name: _frames(
                track,
                sorted(stops[track] | (set() if lanes.is_still else _arrivals(track, window))),
                [] if has_cast else [w for t in track.replicas for w in lanes.waits.get(t, [])],
            )
            for name, track in zip(SIDE_NAMES, tracks, strict=True)
        },
    }


def _edges(lanes: Lanes, track: Timeline) -> list[float]:
    """Where stepping lands: on every step's edges, or on some if the window holds too many."""
    columns = [] if lanes.is_still else [c for t in track.replicas for c in lanes.columns[t]]
    edges = {column.left for column in columns} | {column.right for column in columns}
    return sorted([at for at in edges if lanes.window.start < at < lanes.window.end])


def _arrivals(track: Timeline, window: Window) -> set[float]:
    first, end = bisect_left(track.arrivals, window.start), bisect_right(track.arrivals, window.end)
    is_each_shown = end - first <= MOST_ARRIVAL_FRAMES and not track.in_steps
    return set(track.arrivals[first:end] if is_each_shown else ())


def _frames(track: Timeline, places: list[float], waits: list[Wait]) -> Frames:
    traffic = track.run.traffic
    # Whoever is admitted first stands at the head.
    queue = [(w.start, w.end, traffic.name(w.request)) for w in sorted(waits, key=lambda w: w.end)]
    between = ", " if traffic.names else " "
    counters, latency_text = list(track.counters(places)), cache(track.span_text)
    return {
        "at": places,
        "queue": [
            between.join([n for since, end, n in queue if since <= at < end]) for at in places
        ],
        "steps": [now.steps for now in counters],
        "is_running": [int(now.is_running) for now in counters],
        "done": [f"{now.done:,}/{len(track.served):,}" for now in counters],
        "waiting": [now.waiting for now in counters],
        "tokens": [now.tokens for now in counters],
        "utilisation": [words.percent(now.slot_utilization) for now in counters],
        "latency": [latency_text(now.mean_latency) for now in counters],
    }
