"""The gaps between two tokens of an answer. A run may have a billion, no two of them alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Timing

MOST_COUNTED = 200_000  # Different lengths. Each takes about 100 bytes.


class _Single(NamedTuple):
    gap_ns: int
    times: int


class _Ramp(NamedTuple):
    """Steps in a row that only decode, each at least as long as the one before it."""

    decodes: int
    cached: int  # These three are as in a `Stretch`.
    steps: int
    slowest_ns: int
    fastest_ns: int


class Gaps:
    """Counted by length. Those that find no room among the counts are kept as rows of tables."""

    def __init__(self, timing: Timing) -> None:
        self.counts: dict[int, int] = {}
        self._singles, self._ramps = Table(_Single), Table(_Ramp)
        self._timing = timing  # It gives a ramp's steps again.

    @property
    def are_all_counted(self) -> bool:
        return not (self._singles or self._ramps)

    def add(self, gap_ns: int, times: int = 1) -> None:
        counts = self.counts
        if gap_ns in counts:
            counts[gap_ns] += times
        elif len(counts) < MOST_COUNTED:
            counts[gap_ns] = times
        else:
            self._singles.extend((gap_ns, times))

    def add_steps(self, steps_ns: list[int], decodes: int, cached: int) -> None:
        """Of steps in a row that only decode: each is a gap for each request."""
        counts = self.counts
        if steps_ns[0] == steps_ns[-1]:
            self.add(steps_ns[0], decodes * len(steps_ns))
        elif len(counts) < MOST_COUNTED:
            for step_ns in steps_ns:
                counts[step_ns] = counts.get(step_ns, 0) + decodes
        else:
            self._ramps.extend((decodes, cached, len(steps_ns), steps_ns[-1], steps_ns[0]))

    def groups(self, matters: Callable[[int, int], bool]) -> Iterator[tuple[Sequence[int], int]]:
        """Ascending lengths, and how often each occurs. A length may be in several groups.

        A group is left out unless its shortest and longest gap pass the test.
        """
        singles = zip(self._singles.column("gap_ns"), self._singles.column("times"), strict=True)
        for source in (self.counts.items(), singles):
            for gap_ns, times in source:
                if matters(gap_ns, gap_ns):
                    yield (gap_ns,), times
        for decodes, cached, steps, slowest_ns, fastest_ns in self._ramps:
            if matters(fastest_ns, slowest_ns):
                yield self._timing.decode_steps_ns(decodes, cached, steps), decodes
