"""The gaps between two tokens of an answer. A run may have a billion, no two of them alike."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Timing

MOST_COUNTED = 2048  # Different lengths. Among many more, to find one's count is slow.
MOST_LISTED = 3_000_000  # Each takes 8 bytes, but five times that until it is sorted.
LONGEST_LISTED = 1024  # Steps in a row.


class _Single(NamedTuple):
    gap_ns: int
    times: int


class _Ramp(NamedTuple):
    """Steps in a row that only decode, each at least as long as the one before it."""

    decodes: int
    context: int  # These four are as in a `Stretch`.
    growth: int
    steps: int
    slowest_ns: int
    fastest_ns: int


class Gaps:
    """A few lengths are counted, and further gaps are listed. Once there is no room for that
    either, they are kept as rows of tables, where steps in a row take only one."""

    def __init__(self, timing: Timing) -> None:
        self.counts: dict[int, int] = {}
        self.lists: list[tuple[Sequence[int], int]] = []  # Each ascends, and occurs so many times.
        self._unsorted: dict[int, list[int]] = defaultdict(list)  # By those times.
        self.listed_ns = 0  # All that is in the lists, added up.
        self._room, self._is_listing = MOST_LISTED, False
        self._singles, self._ramps = Table(_Single), Table(_Ramp)
        self._timing = timing  # It gives a ramp's steps again.

    @property
    def are_all_at_hand(self) -> bool:
        return not (self._singles or self._ramps)

    def add(self, gap_ns: int, times: int = 1) -> None:
        if self._is_listing:
            self._unsorted[times].append(gap_ns)
        elif gap_ns in self.counts:
            self.counts[gap_ns] += times
        elif len(self.counts) < MOST_COUNTED:
            self.counts[gap_ns] = times
        elif self._room > 0:
            self._is_listing = True
            self._unsorted[times].append(gap_ns)
        else:
            self._singles.extend([gap_ns, times])

    def add_steps(self, steps_ns: list[int], decodes: int, context: int, growth: int) -> None:
        """Of steps in a row that only decode: each is a gap for each request."""
        if steps_ns[0] == steps_ns[-1]:
            self.add(steps_ns[0], decodes * len(steps_ns))
        elif self._room > 0 and len(steps_ns) <= LONGEST_LISTED:
            self._unsorted[decodes] += steps_ns
        else:
            self._ramps.extend([decodes, context, growth, len(steps_ns), steps_ns[-1], steps_ns[0]])

    def flush(self, least: int = 1) -> None:
        """Sorts the lists that have so many gaps. Those of all must be, before they are read."""
        for times in [times for times, gaps in self._unsorted.items() if len(gaps) >= least]:
            gaps, packed = self._unsorted.pop(times), array("Q")
            self._room -= len(gaps)
            self._is_listing &= self._room > 0
            self.listed_ns += times * sum(gaps)
            gaps.sort()
            packed.fromlist(gaps)
            self.lists.append((packed, times))

    def groups(self, matters: Callable[[int, int], bool]) -> Iterator[tuple[Sequence[int], int]]:
        """Ascending lengths, and how often each occurs. A length may be in several groups.

        A group is left out unless its shortest and longest gap pass the test.
        """
        singles = zip(self._singles.column("gap_ns"), self._singles.column("times"), strict=True)
        for source in (self.counts.items(), singles):
            for gap_ns, times in source:
                if matters(gap_ns, gap_ns):
                    yield (gap_ns,), times
        yield from (each for each in self.lists if matters(each[0][0], each[0][-1]))
        for decodes, context, growth, steps, slowest_ns, fastest_ns in self._ramps:
            if matters(fastest_ns, slowest_ns):
                yield self._timing.decode_steps_ns(decodes, context, growth, steps), decodes
