"""A list of objects that are written once and seldom read, kept pickled and compressed."""

import pickle
import zlib
from bisect import bisect_right
from typing import Generic, TypeVar

T = TypeVar("T")

PAGE_BYTES = 64_000  # So many are compressed together.


class Archive(Generic[T]):
    def __init__(self) -> None:
        self._pages: list[bytes] = []
        self._firsts = [0]  # The index at which each page starts, and then that of the latest.
        self._latest: list[bytes] = []
        self._latest_bytes = 0
        self._last_read: dict[int, list[bytes]] = {}  # One page, by its number.

    def append(self, item: T) -> None:
        self._latest.append(pickle.dumps(item))
        self._latest_bytes += len(self._latest[-1])
        if self._latest_bytes > PAGE_BYTES:
            self._pages.append(zlib.compress(pickle.dumps(self._latest), 1))
            self._firsts.append(self._firsts[-1] + len(self._latest))
            self._latest, self._latest_bytes = [], 0

    def __getitem__(self, index: int) -> T:
        page = bisect_right(self._firsts, index) - 1
        item: T = pickle.loads(self._pickles_of(page)[index - self._firsts[page]])
        return item

    def _pickles_of(self, page: int) -> list[bytes]:
        if page == len(self._pages):
            return self._latest
        if page not in self._last_read:
            self._last_read = {page: pickle.loads(zlib.decompress(self._pages[page]))}
        return self._last_read[page]
