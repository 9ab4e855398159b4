"""The results that visitors share, within a fixed amount of memory."""

import sys
from collections import Counter, OrderedDict
from collections.abc import Hashable
from typing import Any

from batchlab.core.inputs.traffic import Trace

# About what each takes in memory.
_BYTES_PER_KEY = 2000
_BYTES_PER_SWEEP_ROW = 3000
_BYTES_PER_TRACE_ROW = 120

Key = tuple[Hashable, ...]  # A function and its arguments.


class Results:
    """When it is full, what was used longest ago goes."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = 0
        self._entries: OrderedDict[Key, tuple[Any, int, Trace | None]] = OrderedDict()
        self._uses: Counter[int] = Counter()  # Of each upload, by its `id`.

    def get(self, key: Key) -> Any:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def add(self, key: Key, result: Any) -> None:
        if key in self._entries:
            return
        size, trace = _BYTES_PER_KEY + _result_bytes(result), _trace_in(key)
        self._entries[key] = (result, size, trace)
        self._bytes += size + self._hold(trace)
        while self._bytes > self._most_bytes:
            _, (_, size, trace) = self._entries.popitem(last=False)
            self._bytes -= size + self._release(trace)

    def _hold(self, trace: Trace | None) -> int:
        """Keys keep their upload alive, so it counts too: once, however many of them share it."""
        self._uses[id(trace)] += 1
        return _trace_bytes(trace) if self._uses[id(trace)] == 1 else 0

    def _release(self, trace: Trace | None) -> int:
        self._uses[id(trace)] -= 1
        if self._uses[id(trace)]:
            return 0
        del self._uses[id(trace)]
        return _trace_bytes(trace)


def _result_bytes(result: Any) -> int:
    if isinstance(result, list):
        return len(result) * _BYTES_PER_SWEEP_ROW
    if isinstance(result, tuple):
        return sys.getsizeof(result) + sum(map(_result_bytes, result))
    return sys.getsizeof(result)


def _trace_bytes(trace: Trace | None) -> int:
    if not trace:
        return 0
    measured = len(trace.ttft_ns) * _BYTES_PER_TRACE_ROW
    return trace.rows * _BYTES_PER_TRACE_ROW + measured + sum(map(sys.getsizeof, trace.prefixes))


def _trace_in(key: Key) -> Trace | None:
    """A job's first argument is a scenario, or a sweep's task that has one, or neither."""
    first = key[1] if key[1:] else None
    return getattr(getattr(first, "scenario", first), "trace", None)
