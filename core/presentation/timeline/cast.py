"""Playback's script for a run that is small enough to follow: who is where, and from when."""

from batchlab.core.presentation.drawing import colour_of
from batchlab.core.presentation.messages import SIDE_NAMES, Actor, Cast, Cue, Part, Script
from batchlab.core.presentation.timeline.answers import answer_of, question_of
from batchlab.core.presentation.timeline.guesses import guesses_of
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.slots import Stays
from batchlab.core.presentation.timeline.tokens import joined, tokens_in
from batchlab.core.presentation.timeline.track import Timeline, Track

MOST_ACTORS = 32
MOST_WORDS = 1500
MOST_SEATS = 16


def cast_of(lanes: Lanes) -> Cast | None:
    traffic = lanes.tracks[0].run.traffic
    is_small = len(traffic) <= MOST_ACTORS and sum(traffic.output_tokens) <= MOST_WORDS
    seats = max(sum(lanes.areas[t].slots for t in track.replicas) for track in lanes.tracks)
    if not (is_small and lanes.in_rows and seats <= MOST_SEATS):
        return None
    actors = [
        Actor(
            name=traffic.name(request),
            colour=colour_of(request),
            question=question_of(request, traffic.prompt_tokens[request]),
            answer=" ".join(answer_of(request, length)),
        )
        for request, length in enumerate(traffic.output_tokens)
    ]
    scripts = (_script(lanes, track) for track in lanes.tracks)
    return {"actors": actors, "scripts": dict(zip(SIDE_NAMES, scripts, strict=True))}


def _script(lanes: Lanes, track: Timeline) -> Script:
    """A rejected request has no cues. Of two cues at one time, the later holds."""
    script = Script(rows=[], seats=[], queues=[], parts=[])
    cues, of_replicas = [list[Cue]() for _ in range(len(track.run.traffic))], []
    for index, replica in enumerate(track.replicas):
        run, known, area = replica.run, lanes.phases[replica], lanes.areas[replica]
        stays = {s: known.get(s) or run.phases(s) for s in run.stays_between(0, run.steps)}
        _add_cues(cues, replica, stays, first_row=len(script["rows"]))
        of_replicas.append(tokens_in(replica, stays, range(run.steps)))
        whose = f"replica {index}, " * replica.is_in_a_fleet
        script["seats"] += [f"{whose}slot {slot}" for slot in range(area.slots)]
        script["rows"] += area.rows
        script["queues"].append(area.queue)
    tokens = joined(of_replicas)
    for request, own in enumerate(cues):
        emitting = tokens.get(request, [])
        times = [t.track.right(t.step) for t in emitting for _ in range(t.emitted)]
        script["parts"].append(Part(cues=own, tokens=times))
        if track.run.scenario.draft_tokens:
            script["parts"][-1]["guesses"] = guesses_of(track, request, emitting)
    return script


def _add_cues(cues: list[list[Cue]], track: Track, stays: Stays, first_row: int) -> None:
    since = dict(track.arrival)
    for turn, (stay, phases) in enumerate(stays.items()):
        own, row = cues[stay.request], first_row + stay.slot
        is_back = own and own[-1]["state"] != "crossing"
        own.append(
            Cue(at=since[stay.request], state="preempted" if is_back else "waiting", place=turn)
        )
        if track.run.index:
            own[-1]["replica"] = track.run.index
        for state, first, _ in phases:
            doing = "recomputing" if state == "prefill" and stay.recomputes else state
            own.append(Cue(at=track.left(first), state=doing, place=row))
        since[stay.request] = released = track.right_of(stay.admitted, stay.released)
        if not stay.preempted:
            state_after = "crossing" if track.run.goes_on(stay.request) else "done"
            own.append(Cue(at=released, state=state_after, place=row))
