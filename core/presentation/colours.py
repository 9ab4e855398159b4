"""Each request's colour: the same on both sides and in every view, and unlike its neighbours'."""

from collections.abc import Iterable, Iterator, Sequence

from batchlab.core.presentation.drawing import REQUEST_COLOURS, colour_of
from batchlab.core.presentation.last_run import kept
from batchlab.core.presentation.timeline.slots import FEW_ROWS, MOST_ROWS
from batchlab.core.results.sides import Side
from batchlab.core.simulator.run import Run, Served

MOST_STAYS = 30_000  # Of one replica. With more, its neighbours would take too much memory.
TOUCHING, NEARBY = 100, 1  # How bad it is for two such bars to be alike.

Colours = Sequence[int]  # By request.


def colours_of(sides: Iterable[Side]) -> Colours:
    return kept(_chosen, *(side.run for side in sides))


def _chosen(*runs: Served) -> Colours:
    """The requests take the colours in turn, but skip those that their neighbours have."""
    count = len(runs[0].traffic)
    if count <= REQUEST_COLOURS:
        return range(count)
    earlier: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for replica in (replica for run in runs for replica in run.replicas):
        for one, other, harm in _neighbours(replica):
            if one != other:
                earlier[max(one, other)].append((min(one, other), harm))
    colours = bytearray()
    for request, neighbours in enumerate(earlier):
        harms = [0] * REQUEST_COLOURS
        for neighbour, harm in neighbours:
            harms[colours[neighbour]] += harm
        least, own = min(harms), colour_of(request)
        colours.append(harms.index(least, own if least in harms[own:] else 0))
    return colours


def _neighbours(run: Run) -> Iterator[tuple[int, int, int]]:
    """Bars touch if one follows the other in a slot, or lies right above it. A small batch is
    also seen as a whole, in the pool and in playback."""
    slots = run.stays.column("slot")
    if len(slots) > MOST_STAYS or (rows := 1 + max(slots, default=0)) > MOST_ROWS:
        return
    reach, latest = rows if rows <= FEW_ROWS else 1, dict[int, tuple[int, int]]()
    columns = map(run.stays.column, ("admitted", "released", "request"))
    for admitted, released, request, slot in sorted(zip(*columns, slots, strict=True)):
        for row in range(slot - reach, slot + reach + 1):
            if row in latest and (row == slot or latest[row][1] > admitted):
                yield request, latest[row][0], TOUCHING if abs(row - slot) <= 1 else NEARBY
        latest[slot] = request, released
