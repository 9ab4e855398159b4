"""Names things where they lie on the finished picture, so that it needs no key."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.presentation.messages import Label
from batchlab.core.presentation.timeline import strips, tokens
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.slots import Band
from batchlab.core.presentation.timeline.track import Timeline, Track, Window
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
    track: Timeline
    left: float
    right: float
    band: Band


def labels_of(lanes: Lanes, shown: list[Timeline]) -> dict[Timeline, list[Label]]:
    """Each kind is named once: at its first place that has room, or else at its widest."""
    labels: dict[Timeline, list[Label]] = {track: [] for track in lanes.tracks}
    start, end = lanes.window
    places = [
        place if start <= place.left and place.right <= end else _cut_to(lanes.window, place)
        for track in shown
        for place in sorted(_places(lanes, track), key=attrgetter("left"))
        if place.left < end and place.right > start
    ]
    told = {t: [*filter(None, (_pause(lanes, t), _transfer(lanes, t, places)))] for t in shown}
    by_kind = defaultdict[str, list[_Place]](list)
    for place in places:
        if not (told[place.track] and _overlaps(place, told[place.track])):
            by_kind[place.kind].append(place)
    for kind, (share, texts) in _KINDS.items():
        free = by_kind[kind]
        # That label lies on the bar, where a long name may be.
        if free and not (kind == "generating" and shown[0].run.traffic.names):
            place = max(free, key=lambda p: min(p.right - p.left, share * (end - start)))
            if kind == "generating" and lanes.dots[place.track]:
                texts = ["generating: each dot is a token", "generating"]
            labels[place.track].append(_label(kind, place.left, place.right, place.band, texts))
    upper = shown[0]
    top_row = next(iter(lanes.areas[upper.replicas[0]].rows), None)
    on_top = (p for p in places if p.track is upper and p.band == top_row)
    if first := next((place for place in on_top if place.kind == "prefill"), None):
        texts = ["prefill: reading the prompt", "prefill"]
        labels[upper].append(_label("prefill", first.left, first.right, first.band, texts))
    for track in shown:
        labels[track] += filter(None, (*told[track], _finish(lanes, track, shown)))
    labels[upper] += _arrivals(lanes, upper)
    return labels


def _cut_to(window: Window, place: _Place) -> _Place:
    return place._replace(left=max(window.start, place.left), right=min(window.end, place.right))


def _label(kind: str, left: float, right: float, band: Band, texts: list[str]) -> Label:
    return Label(kind=kind, box=(round(left, 3), round(right, 3), *band), texts=texts)


def _overlaps(place: _Place, labels: list[Label]) -> bool:
    for label in labels:
        left, right, bottom, top = label["box"]
        is_level = bottom < place.band[1] and place.band[0] < top
        if is_level and left < place.right and place.left < right:
            return True
    return False


def _places(lanes: Lanes, track: Timeline) -> Iterator[_Place]:
    count = sum(len(lanes.areas[replica].rows) for replica in track.replicas)
    is_roomy = lanes.in_rows and max(count, lanes.rows.own_rows) <= MOST_LABELLED_ROWS
    for replica in track.replicas:
        for wait in lanes.waits.get(replica, []):
            yield _Place("queue", track, wait.start, wait.end, lanes.areas[replica].queue)
        if is_roomy:
            yield from _in_slots(lanes, track, replica)


def _in_slots(lanes: Lanes, track: Timeline, replica: Track) -> Iterator[_Place]:
    rows = lanes.areas[replica].rows
    free_from = [0.0] * len(rows)
    for stay, phases in lanes.phases[replica].items():
        row = rows[stay.slot]
        yield _Place("idle", track, free_from[stay.slot], replica.left(stay.admitted), row)
        free_from[stay.slot] = replica.right_of(stay.admitted, stay.released)
        for state, first, end in phases:
            yield _Place(state, track, replica.left(first), replica.right(end - 1), row)
    for row, since in zip(rows, free_from, strict=True):
        yield _Place("idle", track, since, track.length, row)


def _pause(lanes: Lanes, track: Timeline) -> Label | None:
    if not (pause := tokens.unusual_pause(lanes.dots[track])):
        return None
    request, before, after, ms = pause
    area, texts = lanes.areas[after.track], [f"{words.duration(ms)} pause"]
    (left, _), (right, _) = (tokens.dot_of(token, lanes.areas) for token in (before, after))
    evicted = (s for s in lanes.stays[after.track] if s.preempted and s.request == request)
    if before.track is not after.track:
        why = "changes replica"
    elif any(before.step < stay.left <= after.step for stay in evicted):
        why = "is preempted"
    else:
        return _label("pause", left, right, area.rows[before.slot], texts)
    texts.insert(0, f"{track.run.traffic.name(request)} {why}: a {texts[0]}")
    return _label("pause", left, right, area.queue, texts)


def _transfer(lanes: Lanes, track: Timeline, places: list[_Place]) -> Label | None:
    """The longest that has some room, in the slot that it leaves empty."""
    if not lanes.crossings[track]:
        return None
    enough = 0.15 * (lanes.window.end - lanes.window.start)
    room = {
        (p.left, p.band): p.right - p.left for p in places if p.kind == "idle" and p.track is track
    }
    _, ms, left, row = max(
        (min(enough, room.get((left, row), 0)), ms, left, row)
        for _, ms, left, row, _, _ in lanes.crossings[track]
    )
    time = words.duration(ms)
    texts = [f"its KV cache crosses in {time}", f"crosses in {time}", time]
    return _label("transfer", left, left + room.get((left, row), 0), row, texts)


def _finish(lanes: Lanes, track: Timeline, shown: list[Timeline]) -> Label | None:
    """In the space that the quicker side leaves empty."""
    last, (start, end) = max(shown, key=lambda each: each.length), lanes.window
    if not start < track.length < last.length <= end or not serve_alike((track.side, last.side)):
        return None
    lead = last.length - track.length
    time = words.in_unit_of(track.gaps.time_ms(end)) if lead >= 10 else words.duration
    sooner = words.counted(round(lead), "step") if track.in_steps else time(lead)
    texts = [f"all done, {sooner} sooner", f"{sooner} sooner", "all done"]
    return _label("finish", track.length, last.length, lanes.slots_band(track), texts)


def _arrivals(lanes: Lanes, track: Timeline) -> list[Label]:
    start, end = lanes.window
    if not track.arrivals or not start <= track.arrivals[-1] < end:
        return []
    band = (strips.ARRIVALS_Y - 3, strips.ARRIVALS_Y + 3)
    text = "sent by clients" if track.run.scenario.concurrency else "arrivals"
    return [_label("arrival", track.arrivals[-1], end, band, [text])]
