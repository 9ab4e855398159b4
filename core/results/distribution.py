"""The exact mean and percentiles of many times."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, repeat
from operator import mul

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.simulator.gaps import Gaps

MOST_BINS = 50_000  # Far more than the ranks asked for, so that each histogram is finer.
BINS_JOINED = 8  # A histogram with too many bins makes one of so many.


@dataclass(frozen=True, slots=True)
class Summary:
    """In milliseconds; None where there is no sample."""

    mean: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None

    def __reduce__(self) -> tuple[type["Summary"], tuple[float | None, ...]]:
        """Workers send thousands, and a dataclass with slots is slow to pickle."""
        return Summary, (self.mean, self.p50, self.p90, self.p99, self.max)


class Distribution(ABC):
    """Its samples are in nanoseconds, and its answers in milliseconds."""

    count: int
    total_ns: float

    @abstractmethod
    def at_ranks(self, ranks: Sequence[int]) -> Sequence[float]:
        """The samples at these places in ascending order, counting from 0."""

    def percentiles_ms(self, percents: Iterable[float]) -> list[float]:
        """Interpolated linearly, as NumPy and vLLM's benchmark do."""
        ranks, shares = _places(self.count, tuple(percents))
        found = iter(self.at_ranks(ranks))
        return [
            (low + (high - low) * share) / NS_PER_MS
            for share, low, high in zip(shares, found, found, strict=True)
        ]

    def summary(self) -> Summary:
        if not self.count:
            return Summary(None, None, None, None, None)
        mean_ms = self.total_ns / self.count / NS_PER_MS
        return Summary(mean_ms, *self.percentiles_ms((50, 90, 99, 100)))


@lru_cache(maxsize=64)
def _places(count: int, percents: tuple[float, ...]) -> tuple[list[int], list[float]]:
    """The ranks on either side of each percentile, and how far it lies from one to the other."""
    places = [(count - 1) * percent / 100 for percent in percents]
    ranks = [min(int(at) + up, count - 1) for at in places for up in (0, 1)]
    return ranks, [at - int(at) for at in places]


class Listed(Distribution):
    def __init__(self, samples_ns: Iterable[float]) -> None:
        self._ascending = sorted(samples_ns, key=float)  # Large integers compare more slowly.
        self.count, self.total_ns = len(self._ascending), sum(self._ascending)

    def at_ranks(self, ranks: Sequence[int]) -> list[float]:
        return list(map(self._ascending.__getitem__, ranks))


class Counted(Distribution):
    def __init__(self, counts: Mapping[int, int]) -> None:
        self._values = sorted(counts)
        times = list(map(counts.__getitem__, self._values))
        self._below = list(accumulate(times, initial=0))
        self.count, self.total_ns = self._below[-1], sum(map(mul, self._values, times))

    def at_ranks(self, ranks: Sequence[int]) -> list[int]:
        return [self._values[bisect_right(self._below, rank) - 1] for rank in ranks]

    def count_below(self, value: int) -> int:
        return self._below[bisect_left(self._values, value)]


class Merged(Distribution):
    """Gaps that are partly counted and partly listed. A rank's length is found by bisection."""

    def __init__(self, gaps: Gaps) -> None:
        self._counted = counted = Counted(gaps.counts)
        self._lists, self._times = zip(*gaps.lists, strict=True)
        self.count = counted.count + sum(map(mul, map(len, self._lists), self._times))
        self.total_ns = counted.total_ns + gaps.listed_ns
        self._longest = max(*gaps.counts, *(each[-1] for each in self._lists))

    def at_ranks(self, ranks: Sequence[int]) -> list[int]:
        @cache
        def count_up_to(length: int) -> int:
            listed = map(bisect_right, self._lists, repeat(length))
            return self._counted.count_below(length + 1) + sum(map(mul, listed, self._times))

        return [bisect_right(range(self._longest), rank, key=count_up_to) for rank in ranks]


class Binned(Distribution):
    """Gaps of too many lengths to hold at once.

    A histogram tells in which bin a rank lies. Then the gaps are gone through again for a finer
    histogram of only the bins that matter, until a bin is one nanosecond wide.
    """

    def __init__(self, gaps: Gaps, starts: Sequence[int] = (0,), width: int = 2**63) -> None:
        """Of only the gaps in the bins that have these starts, which ascend, and this width."""

        def matters(shortest: int, longest: int) -> bool:
            return bisect_right(starts, shortest - width) < bisect_right(starts, longest)

        self._gaps, self._width, self.total_ns = gaps, 1, 0
        self._counts: dict[int, int] = defaultdict(int)  # By the start of the bin.
        for lengths, times in gaps.groups(matters):
            if len(lengths) == 1:
                self._add(lengths, times)
                continue
            for start in starts:
                first, end = bisect_left(lengths, start), bisect_left(lengths, start + width)
                self._add(lengths[first:end], times)
        self._bins = Counted(self._counts)
        self.count = self._bins.count

    def at_ranks(self, ranks: Sequence[int]) -> Sequence[int]:
        bins = self._bins
        starts = bins.at_ranks(ranks)
        if self._width == 1:
            return starts
        finer = Binned(self._gaps, sorted(set(starts)), self._width)
        kept = Counted({start: self._counts[start] for start in starts})
        left_out = [bins.count_below(start) - kept.count_below(start) for start in starts]
        return finer.at_ranks([rank - out for rank, out in zip(ranks, left_out, strict=True)])

    def _add(self, ascending: Sequence[int], times: int) -> None:
        self.total_ns += sum(ascending) * times
        counts, width, first = self._counts, self._width, 0
        while first < len(ascending):
            start = ascending[first] // width * width
            end = bisect_left(ascending, start + width, first)
            counts[start] += (end - first) * times
            first = end
        while len(self._counts) > MOST_BINS:
            self._width *= BINS_JOINED
            finer, self._counts = self._counts, defaultdict(int)
            for start, count in finer.items():
                self._counts[start // self._width * self._width] += count


def of_gaps(gaps: Gaps) -> Distribution:
    if not gaps.are_all_at_hand:
        return Binned(gaps)
    return Merged(gaps) if gaps.lists else Counted(gaps.counts)
