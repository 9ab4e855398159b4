"""Who holds which of the KV cache's blocks. No figure depends on that, so only Inspect asks."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import chain, islice
from typing import Any

from batchlab.core.simulator.requests import RequestState

MOST_EXTENTS = 1_000_000  # Taken in a whole run. Following that many takes a few seconds.


@dataclass
class BlockTable(Sequence[int]):
    """Block ids in the order of a request's tokens. There may be millions, so those that follow
    each other are kept as one range, called an extent."""

    bounds: "array[int]" = field(default_factory=lambda: array("q"))  # Starts and stops in turn.

    @property
    def extents(self) -> Iterator[range]:
        return map(range, self.bounds[::2], self.bounds[1::2])

    def add(self, start: int, stop: int) -> None:
        if self.bounds and self.bounds[-1] == start:
            self.bounds[-1] = stop
        else:
            self.bounds.extend((start, stop))

    def __len__(self) -> int:
        return sum(self.bounds[1::2]) - sum(self.bounds[::2])

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.extents)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            start, stop, stride = index.indices(len(self))
            return tuple(islice(self, start, stop, stride)) if stride > 0 else tuple(self)[index]
        offset = range(len(self))[index]
        for extent in self.extents:
            if offset < len(extent):
                break
            offset -= len(extent)
        return extent[offset]


class NumberedPool:
    """Hands out the lowest free blocks. After `MOST_EXTENTS`, it stops following them."""

    shared = 0  # Only a prefix cache lets several requests hold one block.

    def __init__(self, blocks: int) -> None:
        self.follows_blocks, self._extents_taken = True, 0
        # A heap, so that the lowest comes first. Each is one number, a third of a pair's size.
        self._base = blocks + 1
        self._free_extents = [blocks]  # start × base + stop
        self._tables: dict[int, BlockTable] = defaultdict(BlockTable)

    def grow(self, request: RequestState, blocks: int, tokens: int) -> None:
        """The request takes further blocks, to hold so many tokens in all."""
        while blocks and self.follows_blocks:
            start, stop = divmod(heappop(self._free_extents), self._base)
            if stop - start > blocks:
                heappush(self._free_extents, (start + blocks) * self._base + stop)
                stop = start + blocks
            blocks -= stop - start
            self._tables[request.id].add(start, stop)
            self._extents_taken += 1
            self.follows_blocks = self._extents_taken < MOST_EXTENTS

    def release(self, request: RequestState) -> None:
        if request.id in self._tables:
            for extent in self._tables.pop(request.id).extents:
                heappush(self._free_extents, extent.start * self._base + extent.stop)

    def table(self, request: RequestState) -> BlockTable:
        return BlockTable(self._tables[request.id].bounds[:])
