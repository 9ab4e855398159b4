"""Rows of integers: in one flat array while they are few, and compressed once they are many."""

import struct
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from operator import itemgetter, sub
from typing import Any, Generic, NamedTuple, TypeVar, cast

from batchlab.core.errors import TooLargeError

Row = TypeVar("Row", bound=NamedTuple)

MOST_FLAT_CELLS = 5_000_000  # 40 MB, which is more than any table of a page's run takes.
PAGE_ROWS = 4096  # So many rows are compressed together.


class Table(Generic[Row]):
    def __init__(self, row_type: type[Row], has_negatives: bool = True) -> None:
        """Python packs numbers twice as fast if it knows that none is negative."""
        self._row_type = row_type
        self._width = len(row_type._fields)
        self._pages: list[list[bytes]] = []  # The older rows, a column at a time,
        self._page_ends: list[Row] = []  # with the last row of each page.
        self._cells = array("q" if has_negatives else "Q")  # The rows after those.
        # Whole rows, end to end, until the next flush: to pack many at once is much cheaper.
        self.pending: list[int] = []

    def flush(self) -> None:
        if self.pending:
            self.extend(self.pending)
            self.pending.clear()

    def extend(self, cells: list[int]) -> None:
        """Adds whole rows, given end to end."""
        if max(cells[-self._width :]) >= 2**63:  # Only times grow so far, and they ascend.
            raise TooLargeError("This run outlasts the clock's limit of 292 years.")
        self._cells.fromlist(cells)
        if self._pages or len(self._cells) > MOST_FLAT_CELLS:
            self._compress_full_pages()

    def __len__(self) -> int:
        return len(self._pages) * PAGE_ROWS + len(self._cells) // self._width

    def __getitem__(self, index: int) -> Row:
        if (row := index - len(self._pages) * PAGE_ROWS) < 0:
            page, row = divmod(index, PAGE_ROWS)
            return self._row_type._make([_expanded(part)[row] for part in self._pages[page]])
        return self._row_type._make(self._cells[row * self._width : (row + 1) * self._width])

    def __iter__(self) -> Iterator[Row]:
        columns = map(self.column, self._row_type._fields)
        return map(self._row_type._make, zip(*columns, strict=True))

    def column(self, name: str) -> Sequence[int]:
        """A view, not a copy. No row can be added while one exists."""
        place = self._row_type._fields.index(name)
        flat = cast("Sequence[int]", memoryview(self._cells)[place :: self._width])
        return _Column(self._pages, place, flat) if self._pages else flat

    def count_below(self, name: str, value: int) -> int:
        """How many rows have less than this value, in a column that ascends."""
        place = self._row_type._fields.index(name)
        page = bisect_left(self._page_ends, value, key=itemgetter(place)) if self._pages else 0
        if page < len(self._pages):
            return page * PAGE_ROWS + bisect_left(_expanded(self._pages[page][place]), value)
        return page * PAGE_ROWS + bisect_left(memoryview(self._cells)[place :: self._width], value)

    def where(self, name: str, value: int) -> list[Row]:
        """The rows with this value in a column that ascends."""
        rows = range(self.count_below(name, value), self.count_below(name, value + 1))
        return [self[row] for row in rows]

    def _compress_full_pages(self) -> None:
        width, size = self._width, PAGE_ROWS * self._width
        full = len(self._cells) // size * size
        for first in range(0, full, size):
            page = self._cells[first : first + size]
            self._pages.append([_compressed(page[place::width]) for place in range(width)])
            self._page_ends.append(self._row_type._make(page[-width:]))
        del self._cells[:full]


class _Column(Sequence[int]):
    def __init__(self, pages: list[list[bytes]], place: int, flat: Sequence[int]) -> None:
        self._pages, self._place, self._flat = pages, place, flat

    def __len__(self) -> int:
        return len(self._pages) * PAGE_ROWS + len(self._flat)

    def __iter__(self) -> Iterator[int]:
        older = (_cells_of(page[self._place]) for page in self._pages)
        return chain(chain.from_iterable(older), self._flat)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        page, row = divmod(range(len(self))[index], PAGE_ROWS)
        cells = _expanded(self._pages[page][self._place]) if page < len(self._pages) else self._flat
        return cells[row]


def _compressed(cells: Sequence[int]) -> bytes:
    """The differences between neighbours repeat far more than the cells do."""
    return zlib.compress(struct.pack(f"{len(cells)}q", *map(sub, cells, chain([0], cells))), 1)


def _cells_of(compressed: bytes) -> Iterator[int]:
    return accumulate(array("q", zlib.decompress(compressed)))


@lru_cache(maxsize=256)
def _expanded(compressed: bytes) -> Sequence[int]:
    return array("q", _cells_of(compressed))
