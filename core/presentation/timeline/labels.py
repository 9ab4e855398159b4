"""Names things where they lie on the finished picture, so that it needs no key."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.presentation.messages import Label
from batchlab.core.presentation.timeline import strips, tokens
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.slots import SLOTS, Band
from batchlab.core.presentation.timeline.track import Track, Window
from batchlab.core.results.sides import serve_alike

MOST_LABELLED_ROWS = 12

# For each kind: the share of the window that it needs, and its wordings, longest first.
_KINDS = {
    "padding": (
        0.2,
        ["padding: finished, but still holding its slot", "padding: a wasted slot", "padding"],
    ),
    "generating": (
        0.3,
        [
            "generating: writing its answer, a token each step",
            "generating its answer",
            "generating",
        ],
    ),
    "idle": (0.07, ["idle: an empty slot", "idle"]),
    "stalled": (0.2, ["stalled: waiting for its turn", "stalled"]),
    "queue": (0.2, ["queue: requests waiting to get in", "waiting"]),
}


class _Place(NamedTuple):
    kind: str
    track: Track
    left: float
    right: float
    band: Band


def labels_of(lanes: Lanes, shown: list[Track]) -> dict[Track, list[Label]]:
    """Each kind is named once: at its first place that has room, or else at its widest."""
    labels: dict[Track, list[Label]] = {track: [] for track in lanes.tracks}
    start, end = lanes.window
    places = [
        place if start <= place.left and place.right <= end else _cut_to(lanes.window, place)
        for track in shown
        for place in sorted(_places(lanes, track), key=attrgetter("left"))
        if place.left < end and place.right > start
    ]
    paused = {track: _pause(lanes, track) for track in shown}
    for kind, (share, texts) in _KINDS.items():
        free = [p for p in places if p.kind == kind and not _overlaps(p, paused[p.track])]
        # That label lies on the bar, where a long name may be.
        if free and not (kind == "generating" and shown[0].run.traffic.names):
            place = max(free, key=lambda p: min(p.right - p.left, share * (end - start)))
            if kind == "generating" and lanes.dots[place.track]:
                texts = ["generating: each dot is a token", "generating"]
            labels[place.track].append(_label(kind, place.left, place.right, place.band, texts))
    upper = shown[0]
    top_row = lanes.rows.bands(upper)[0]
    on_top = (p for p in places if p.track is upper and p.band == top_row)
    if first := next((place for place in on_top if place.kind == "prefill"), None):
        texts = ["prefill: reading the prompt", "prefill"]
        labels[upper].append(_label("prefill", first.left, first.right, first.band, texts))
    for track in shown:
        labels[track] += filter(None, (paused[track], _finish(lanes, track, shown)))
    labels[upper] += _arrivals(lanes, upper)
    return labels


def _cut_to(window: Window, place: _Place) -> _Place:
    return place._replace(left=max(window.start, place.left), right=min(window.end, place.right))


def _label(kind: str, left: float, right: float, band: Band, texts: list[str]) -> Label:
    return Label(kind=kind, box=(round(left, 3), round(right, 3), *band), texts=texts)


def _overlaps(place: _Place, label: Label | None) -> bool:
    if not label:
        return False
    left, right, bottom, top = label["box"]
    return (
        left < place.right and place.left < right and bottom < place.band[1] and place.band[0] < top
    )


def _places(lanes: Lanes, track: Track) -> Iterator[_Place]:
    for wait in lanes.waits.get(track, []):
        yield _Place("queue", track, wait.start, wait.end, strips.QUEUE)
    if not lanes.in_rows or lanes.rows.own_rows > MOST_LABELLED_ROWS:
        return
    rows = lanes.rows.bands(track)
    free_from = [0.0] * len(rows)
    for stay, phases in lanes.phases[track].items():
        row = rows[stay.slot]
        yield _Place("idle", track, free_from[stay.slot], track.left(stay.admitted), row)
        free_from[stay.slot] = track.right_of(stay.admitted, stay.released)
        for state, first, end in phases:
            yield _Place(state, track, track.left(first), track.right(end - 1), row)
    for row, since in zip(rows, free_from, strict=True):
        yield _Place("idle", track, since, track.length, row)


def _pause(lanes: Lanes, track: Track) -> Label | None:
    if not (pause := tokens.unusual_pause(track, lanes.dots[track])):
        return None
    rows, length = lanes.rows.bands(track), words.duration(pause.ms)
    (left, _), (right, _) = (tokens.dot_of(track, t, rows) for t in (pause.before, pause.after))
    evicted = (stay for stay in lanes.stays[track] if stay.preempted)
    if any(
        s.request == pause.request and pause.before.step < s.left <= pause.after.step
        for s in evicted
    ):
        texts = [f"{track.run.traffic.name(pause.request)} is preempted: a {length} pause"]
        return _label("pause", left, right, strips.QUEUE, [*texts, f"{length} pause"])
    return _label("pause", left, right, rows[pause.before.slot], [f"{length} pause"])


def _finish(lanes: Lanes, track: Track, shown: list[Track]) -> Label | None:
    """In the space that the quicker side leaves empty."""
    last, (start, end) = max(shown, key=lambda each: each.length), lanes.window
    if not start < track.length < last.length <= end or not serve_alike((track.side, last.side)):
        return None
    lead = last.length - track.length
    sooner = words.counted(round(lead), "step") if track.in_steps else words.duration(lead)
    texts = [f"all done, {sooner} sooner", f"{sooner} sooner", "all done"]
    return _label("finish", track.length, last.length, SLOTS, texts)


def _arrivals(lanes: Lanes, track: Track) -> list[Label]:
    start, end = lanes.window
    if not track.arrivals or not start <= track.arrivals[-1] < end:
        return []
    band = (strips.ARRIVALS_Y - 3, strips.ARRIVALS_Y + 3)
    text = "sent by clients" if track.run.scenario.concurrency else "arrivals"
    return [_label("arrival", track.arrivals[-1], end, band, [text])]
