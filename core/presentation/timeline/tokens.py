"""When each token comes out: a dot on the timeline, and a word in playback."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.drawing import Drawing
from batchlab.core.presentation.timeline.bands import Area
from batchlab.core.presentation.timeline.slots import Stays
from batchlab.core.presentation.timeline.track import Timeline, Track

MOST_DOTTED_STEPS = 70  # In a window. With more, no screen has room for a dot in each.
UNUSUAL = 1.5  # Times the median gap.


class Token(NamedTuple):
    """What one step gives one request. Only with drafts can that be more than one token."""

    track: Track
    step: int
    slot: int
    emitted: int = 1
    accepted: int = 0  # These two are of the drafts that were checked.
    rejected: int = 0


class Pause(NamedTuple):
    request: int
    before: Token
    after: Token
    ms: float


Tokens = dict[int, list[Token]]  # By request.


def tokens_in(track: Track, stays: Stays, steps: range) -> Tokens:
    """A token comes of each step that generates, and of the piece that ends a prefill."""
    if track.run.checks:
        return _with_drafts(track, steps)
    pieces, tokens = track.run.pieces, defaultdict[int, list[Token]](list)
    rows = range(*(bisect_left(pieces.column("step"), step) for step in (steps.start, steps.stop)))
    emitting = {
        (piece.request, piece.step) for piece in map(pieces.__getitem__, rows) if piece.emits
    }
    for stay, phases in stays.items():
        for state, first, end in phases:
            if state == "generating":
                within = range(max(first, steps.start), min(end, steps.stop))
                tokens[stay.request] += [Token(track, step, stay.slot) for step in within]
            elif state == "prefill" and (stay.request, end - 1) in emitting:
                tokens[stay.request].append(Token(track, end - 1, stay.slot))
    return dict(tokens)


def _with_drafts(track: Track, steps: range) -> Tokens:
    tokens = defaultdict[int, list[Token]](list)
    for step in track.run.replay(steps):
        for seat in (seat for seat in step.seats if seat.emits):
            counts = seat.emitted, seat.accepted, seat.drafts - seat.accepted
            tokens[seat.request].append(Token(track, step.index, seat.slot, *counts))
    return dict(tokens)


def joined(of_replicas: Iterable[Tokens]) -> Tokens:
    """Prefill replicas come first, so each request's tokens stay in order."""
    tokens: Tokens = {}
    for request, each in chain.from_iterable(map(dict.items, of_replicas)):
        tokens.setdefault(request, []).extend(each)
    return tokens


def dot_of(token: Token, areas: Mapping[Track, Area]) -> tuple[float, float]:
    """Just before its step's end, so that the last lies on its bar; and low, under the name."""
    track = token.track
    bottom, top = areas[track].rows[token.slot]
    x = track.right(token.step) - 0.2 * track.step_length
    return round(x, 3), round(bottom + 0.2 * (top - bottom), 2)


def draw_dots(
    drawing: Drawing, track: Timeline, tokens: Tokens, areas: Mapping[Track, Area]
) -> None:
    """A step's dots stand side by side: its tokens, and then hollow ones for rejected drafts.

    Where a screen has no room for dots, it pales the share of the step that was rejected.
    """
    pitch = 0.8 * track.step_length / (1 + track.run.scenario.draft_tokens)
    dots: dict[str, list[tuple[float, float]]] = {"tokens": [], "rejected": []}
    for token in chain.from_iterable(tokens.values()):
        (x, y), count = dot_of(token, areas), token.emitted + token.rejected
        if token.rejected:
            (bottom, top), own = areas[token.track].rows[token.slot], token.track
            edge = round(top - (top - bottom) * token.rejected / count, 2)
            drawing.box("rejected_share", own.left(token.step), own.right(token.step), edge, top)
        for n in range(count):
            source = "tokens" if n < token.emitted else "rejected"
            dots[source].append((round(x - (count - 1 - n) * pitch, 3), y))
    for source, places in dots.items():
        if places:
            drawing.set(source, x=[x for x, _ in places], y=[y for _, y in places])


def unusual_pause(tokens: Tokens) -> Pause | None:
    """The longest gap between two tokens of a request, if it stands out from the others."""
    pauses = []
    for request, each in tokens.items():
        times_ns = [token.track.run.ends_ns[token.step] for token in each]
        pauses += [
            Pause(request, each[n], each[n + 1], (after_ns - before_ns) / NS_PER_MS)
            for n, (before_ns, after_ns) in enumerate(pairwise(times_ns))
        ]
    longest = max(pauses, key=lambda pause: pause.ms, default=None)
    if longest and longest.ms >= UNUSUAL * median(pause.ms for pause in pauses):
        return longest
    return None
