"""A KV cache's way from a prefill replica to a decode replica, as a line between two bars."""

from collections.abc import Collection, Mapping
from itertools import compress, count
from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.colours import Colours
from batchlab.core.presentation.drawing import Drawing
from batchlab.core.presentation.timeline.bands import Area
from batchlab.core.presentation.timeline.slots import Band, middle_of
from batchlab.core.presentation.timeline.track import FleetTrack, Timeline, Track, Window
from batchlab.core.simulator.records import Stay, Transfer

MOST_LINES = 60  # More would hide the bars.


class Crossing(NamedTuple):
    request: int
    ms: float  # On the link. It may then wait for a slot.
    left: float  # The end of the bar that it leaves,
    source: Band
    right: float  # and the start of its next.
    target: Band


def transfers_of(timeline: Timeline) -> dict[int, Transfer]:
    """By request."""
    transfers = timeline.run.transfers if isinstance(timeline, FleetTrack) else ()
    return {transfer.request: transfer for transfer in transfers}


def crossings_in(timeline: Timeline, window: Window, areas: Mapping[Track, Area]) -> list[Crossing]:
    tracks, seen = timeline.replicas, {}
    for request, transfer in transfers_of(timeline).items():
        if (
            timeline.place(transfer.start_ns) < window.end
            and timeline.finish[request] > window.start
        ):
            seen[request] = transfer
    stays, crossings = [_stays_of(track, seen) for track in tracks if seen], []
    for request, source, target, start_ns, end_ns in seen.values():
        last, first = stays[source][request][-1], stays[target][request][0]
        if (right := tracks[target].left(first.admitted)) >= window.start:
            leaves = timeline.place(start_ns), areas[tracks[source]].rows[last.slot]
            row = areas[tracks[target]].rows[first.slot]
            crossings.append(
                Crossing(request, (end_ns - start_ns) / NS_PER_MS, *leaves, right, row)
            )
    return crossings if len(crossings) <= MOST_LINES else []


def _stays_of(track: Track, requests: Collection[int]) -> dict[int, list[Stay]]:
    stays, found = track.run.stays, dict[int, list[Stay]]()
    for row in compress(count(), map(requests.__contains__, stays.column("request"))):
        found.setdefault(stays[row].request, []).append(stays[row])
    return found


def draw_crossings(
    drawing: Drawing, crossings: list[Crossing], window: Window, colours: Colours
) -> None:
    bend = 0.015 * (window.end - window.start)
    for request, _, left, source, right, target in crossings:
        drawing.add(
            "transfers", x0=left, y0=middle_of(source), x1=right, y1=middle_of(target),
            cx0=round(left + bend, 3), cx1=round(right - bend, 3), colour=colours[request],
        )  # fmt: skip
