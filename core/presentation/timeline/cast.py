"""Playback's script for a run that is small enough to follow: who is where, and from when."""

from batchlab.core.presentation.drawing import colour_of
from batchlab.core.presentation.messages import SIDE_NAMES, Actor, Cast, Cue, Part, Script
from batchlab.core.presentation.timeline.answers import answer_of, question_of
from batchlab.core.presentation.timeline.guesses import guesses_of
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.tokens import tokens_in
from batchlab.core.presentation.timeline.track import Track

MOST_ACTORS = 32
MOST_WORDS = 1500
MOST_SEATS = 16


def cast_of(lanes: Lanes) -> Cast | None:
    traffic = lanes.tracks[0].run.traffic
    is_small = len(traffic) <= MOST_ACTORS and sum(traffic.output_tokens) <= MOST_WORDS
    if not (is_small and lanes.in_rows and lanes.rows.own_rows <= MOST_SEATS):
        return None
    actors = [
        Actor(
            name=traffic.name(request),
            colour=colour_of(request),
            question=question_of(request),
            answer=" ".join(answer_of(request, length)),
        )
        for request, length in enumerate(traffic.output_tokens)
    ]
    scripts = (Script(rows=lanes.rows.bands(t), parts=_parts(lanes, t)) for t in lanes.tracks)
    return {"actors": actors, "scripts": dict(zip(SIDE_NAMES, scripts, strict=True))}


def _parts(lanes: Lanes, track: Track) -> list[Part]:
    """A rejected request has no cues. Of two cues at one time, the later holds."""
    run, cues = track.run, [list[Cue]() for _ in range(len(track.run.traffic))]
    since, known = dict(track.arrival), lanes.phases[track]
    stays = {stay: known.get(stay) or run.phases(stay) for stay in run.stays_between(0, run.steps)}
    for turn, (stay, phases) in enumerate(stays.items()):
        own = cues[stay.request]
        own.append(Cue(at=since[stay.request], state="preempted" if own else "waiting", place=turn))
        for state, first, _ in phases:
            doing = "recomputing" if state == "prefill" and stay.recomputes else state
            own.append(Cue(at=track.left(first), state=doing, place=stay.slot))
        since[stay.request] = released = track.right_of(stay.admitted, stay.released)
        if not stay.preempted:
            own.append(Cue(at=released, state="done", place=stay.slot))
    tokens = tokens_in(track, stays, range(run.steps))
    parts = []
    for request, own in enumerate(cues):
        emitting = tokens.get(request, [])
        times = [track.right(token.step) for token in emitting for _ in range(token.emitted)]
        parts.append(Part(cues=own, tokens=times))
        if run.checks:
            parts[-1]["guesses"] = guesses_of(track, request, emitting)
    return parts
