"""The results that visitors share, within a fixed amount of memory."""

import sys
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from cachetools import LRUCache

from batchlab.core.inputs.traffic import Trace

# About what each takes in memory.
_BYTES_PER_KEY = 2000
_BYTES_PER_SWEEP_ROW = 3000
_BYTES_PER_TRACE_ROW = 120

Key = tuple[Hashable, ...]  # A function and its arguments.


class Results:
    """A key keeps its upload alive, so the upload has an entry too. That entry is used after each
    of its results, and so is counted once and is the last of them to go."""

    def __init__(self, most_bytes: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, Trace | None]] = LRUCache(
            most_bytes, getsizeof=lambda entry: _BYTES_PER_KEY + _bytes_of(entry[0])
        )

    def get(self, key: Key) -> Any:
        result, trace = self._entries.get(key, (None, None))
        self._entries.get(id(trace))
        return result

    def add(self, key: Key, result: Any) -> None:
        scenario = getattr(key[1], "scenario", key[1]) if key[1:] else None
        with suppress(ValueError):  # It is larger than the whole cache.
            if trace := getattr(scenario, "trace", None):
                self._entries[id(trace)] = (trace, None)
            self._entries.setdefault(key, (result, trace))
            self.get(key)


def _bytes_of(value: Any) -> int:
    if isinstance(value, Trace):
        rows = value.rows + len(value.ttft_ns)
        besides = sum(map(_bytes_of, (*value.prefixes, *value.others)))
        return rows * _BYTES_PER_TRACE_ROW + besides
    if isinstance(value, list):
        return len(value) * _BYTES_PER_SWEEP_ROW
    return sys.getsizeof(value) + (sum(map(_bytes_of, value)) if isinstance(value, tuple) else 0)
