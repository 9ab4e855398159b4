"""The KV cache's blocks: which are free, and who holds each of the others."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import overload


@dataclass(slots=True)
class Extents:
    """Block ids in order. Those that follow each other are kept as one range, called an extent."""

    _bounds: "array[int]" = field(default_factory=lambda: array("q"))  # Starts and stops in turn.

    def __iter__(self) -> Iterator[range]:
        bounds = iter(self._bounds)
        return map(range, bounds, bounds)

    def add(self, start: int, stop: int) -> None:
        if self._bounds and self._bounds[-1] == start:
            self._bounds[-1] = stop
        else:
            self._bounds.extend((start, stop))


@dataclass(frozen=True)
class BlockTable(Sequence[int]):
    """Block ids in the order of a request's tokens. Kept as ranges, since there may be millions."""

    extents: Iterable[range] = ()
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

    @classmethod
    def of(cls, extents: Iterable[range], length: int) -> "BlockTable":
        """The first `length` blocks of these."""
        kept, wanted = Extents(), length
        for extent in extents:
            if not wanted:
                break
            taken = min(len(extent), wanted)
            kept.add(extent.start, extent.start + taken)
            wanted -= taken
        return cls(kept, length)


class BlockPool:
    """Hands out the lowest free blocks. A block stays where it is until its holder lets go."""

    def __init__(self, blocks: int) -> None:
        self.free = blocks
        self.extents_taken = 0  # A measure of the work done so far.
        # A heap, so that the lowest comes first. Each is one number, a third of a pair's size.
        self._base = blocks + 1
        self._free_extents = [blocks]  # start × base + stop
        self._held: dict[int, Extents] = defaultdict(Extents)

    def allocate(self, holder: int, count: int) -> Extents:
        """Adds `count` free blocks to the holder's, and gives all that it now holds."""
        assert count <= self.free, "The caller must make room first."
        self.free -= count
        extents = self._held[holder]
        while count:
            first, end = divmod(heapq.heappop(self._free_extents), self._base)
            if end - first > count:
                heapq.heappush(self._free_extents, (first + count) * self._base + end)
                end = first + count
            count -= end - first
            extents.add(first, end)
            self.extents_taken += 1
        return extents

    def release(self, holder: int) -> None:
        """Frees all of the holder's blocks."""
        for extent in self._held.pop(holder, ()):
            heapq.heappush(self._free_extents, extent.start * self._base + extent.stop)
            self.free += len(extent)

    def extents(self, holder: int) -> Extents:
        """Not a copy: it grows for as long as the holder's blocks do."""
        return self._held[holder]
