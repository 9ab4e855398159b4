"""What the users feel: each one's chat, with its answer streaming in."""

from batchlab.core import words
from batchlab.core.presentation.last_run import kept
from batchlab.core.presentation.messages import Picture
from batchlab.core.presentation.timeline.cast import cast_of
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.long_runs import whole_length
from batchlab.core.presentation.timeline.playback import playback
from batchlab.core.presentation.timeline.track import Timeline, Window
from batchlab.core.presentation.views.compare import tracks_of
from batchlab.core.results.comparison import Comparison

MOST_CHATS = 6
SHARE_OF_THE_WAIT = 0.6  # How far into the longest wait the scene opens.


def chats(comparison: Comparison) -> Picture:
    tracks = kept(tracks_of, comparison, "ms")
    lanes = Lanes(tracks, Window(0, whole_length(tracks)))
    cast = cast_of(lanes) if len(comparison.traffic) <= MOST_CHATS else None
    if not cast or any(track.run.rejected for track in tracks):
        why = f"This picture needs at most {MOST_CHATS} short answers, none of them rejected."
        return {"headline": why, "nothing": True, "playback": playback(lanes)}
    for track, script in zip(tracks, cast["scripts"].values(), strict=True):
        for request, part in enumerate(script["parts"]):
            part["verdict"] = f"first word after {words.duration(_blank_ms(track, request))}"
    upper, lower = tracks
    slowest = max(upper.served, key=lambda request: _blank_ms(upper, request))
    waits = [words.duration(_blank_ms(track, slowest)) for track in tracks]
    played = playback(lanes)
    telling = upper.arrival[slowest] + SHARE_OF_THE_WAIT * _blank_ms(upper, slowest)
    played["opens_at"] = max(stop for stop in played["stops"] if stop <= telling)
    return {
        "headline": f"{comparison.traffic.name(slowest)} waits {waits[0]} for a first word with "
        f"{upper.side.phrase}, and {waits[1]} with {lower.side.phrase}.",
        "playback": played,
        "cast": cast,
    }


def _blank_ms(track: Timeline, request: int) -> float:
    return track.place(track.run.first_token_ns[request] or 0) - track.arrival[request]
