"""Which physical KV blocks each request holds. The scheduler only counts them; this numbers them.

A request takes the lowest free blocks, and keeps them where they are until it leaves.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import overload

from batchlab.core.simulator.replay import Step, replay
from batchlab.core.simulator.run import Run

# How far back a long run is replayed. Both bound the time that one answer takes.
_MOST_STEPS = 2048
_MOST_SEATS = 40_000


@dataclass(frozen=True)
class BlockTable(Sequence[int]):
    """Block ids in the order of a request's tokens. Kept as ranges, since there may be millions."""

    extents: tuple[range, ...] = ()
    length: int = 0

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.extents)

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[int, ...]: ...
    def __getitem__(self, index: int | slice) -> int | tuple[int, ...]:
        if isinstance(index, slice):
            start, stop, stride = index.indices(self.length)
            return tuple(islice(self, start, stop, stride)) if stride > 0 else tuple(self)[index]
        offset = range(self.length)[index]
        for extent in self.extents:
            if offset < len(extent):
                break
            offset -= len(extent)
        return extent[offset]


class _FreeBlocks:
    def __init__(self, blocks: int) -> None:
        self._heap = [(0, blocks)]

    def extend(self, table: BlockTable, length: int) -> BlockTable:
        """The table, lengthened with the lowest free blocks."""
        extents, wanted = list(table.extents), length - len(table)
        while wanted:
            first, end = heapq.heappop(self._heap)
            if end - first > wanted:
                heapq.heappush(self._heap, (first + wanted, end))
                end = first + wanted
            wanted -= end - first
            if extents and extents[-1].stop == first:
                first = extents.pop().start
            extents.append(range(first, end))
        return BlockTable(tuple(extents), length)

    def release(self, table: BlockTable) -> None:
        for extent in table.extents:
            heapq.heappush(self._heap, (extent.start, extent.stop))


def block_tables(run: Run, steps: range) -> Iterator[tuple[Step, dict[int, BlockTable]]]:
    """Each of these steps, with the block table of every request that has a slot in it.

    Block numbers are arbitrary, so a long run is numbered afresh from a recent, fixed step.
    """
    if not steps:
        return
    period = min(_MOST_STEPS, _MOST_SEATS // max(1, min(run.scenario.slots, len(run.traffic))))
    free = _FreeBlocks(run.scenario.kv_blocks)
    tables: dict[int, BlockTable] = {}
    for step in replay(run, range(steps[0] - steps[0] % period, steps[-1] + 1)):
        for request in tables.keys() - {seat.request for seat in step.seats}:
            free.release(tables.pop(request))
        for seat in step.seats:
            table = tables.setdefault(seat.request, BlockTable())
            if seat.blocks > table.length:
                tables[seat.request] = free.extend(table, seat.blocks)
        if step.index in steps:
            yield step, dict(tables)


def tables_at(run: Run, step: int) -> tuple[Step, dict[int, BlockTable]]:
    return next(block_tables(run, range(step, step + 1)))
